"""A model's residuals: its gauges' readings, less the model as drawn and less its lasting error.

Inside, a gauge is in the model's own terms: a head or a flow.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.diagnosis.pace import Pace
from monitor.diagnosis.quarantine import Quarantine
from monitor.diagnosis.signs.thresholds import Probes, Thresholds
from monitor.diagnosis.source import (
    Booked,
    Books,
    Breach,
    Candidates,
    Correction,
    Habits,
    Location,
    Observation,
    Residuals,
)
from monitor.diagnosis.tuning import END_ROWS, LEAST_ROWS, MISFIT, SYSTEMATIC
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.findings import Finding
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.domain.times import DAY, MINUTE
from monitor.network.residuals.limits import by_history, by_priors
from monitor.network.residuals.places import Places, most_unlike
from monitor.network.residuals.regime import Filters, Regime
from monitor.network.residuals.regression import LastingError, Scatter
from monitor.network.residuals.trials import odds_of_ends, with_links
from monitor.window.rolling import RollingMatrix

NAME = "the model"
_REGIME = 30 * MINUTE  # at most, between surveys
_MOST_BYTES = 2**25  # of regimes; beyond that, older rows make do with later ones
_WAIT = 6  # rows are learned from once they are older than this part of all so far
_BLOCKS = 6  # into which the time since an onset is cut
_SHUT = 1e-6  # m³/s: a link that passes less has no lasting error, and shows nothing of its usual one
_FAINTEST = 0.01  # χ²: a shut link that does less to a row is not sized by it
_ANY_WAY = 10.0  # m
_STARVED = 15.0  # m of pressure, under which a leak dwindles without being repaired
_PARTS = ("most_error", "drawn", "nominal", "stated", "expected", "screened")
_NONE = np.empty(0, bool)
_NO_CANDIDATES = Candidates((), _NONE, np.empty(0, np.int64), np.empty(0), np.empty(0), _NONE)


@dataclass(frozen=True, slots=True)
class Gauges:
    keys: Sequence[str]  # in saved states
    columns: Ints
    scale: Floats  # a meter's value is (the gauge's − datum) × scale
    datum: Floats


@dataclass(frozen=True, slots=True)
class Survey:
    """How the gauges respond, around one row's state."""

    wander: Floats  # the covariance that demands and tank levels give them
    swing: Floats  # the variance that comes of all demand rising and falling together
    signatures: Singles  # the surveyed candidates by gauges
    state: Singles  # as `Links` packs it
    pressure: Floats = field(default_factory=lambda: np.empty(0))  # at the first candidates, the nodes


@dataclass(frozen=True, slots=True)
class Prediction:
    """What an estimator says of one row, with an entry for each gauge."""

    drawn: Floats  # by the model with nothing learned and no cause in it
    nominal: Floats  # the same, from nothing that the gauges have read
    stated: Floats  # its noise
    error: Floats  # that keeps it out of the fit, or 0
    mode: bytes  # it changes with the pumps and valves
    survey: Callable[[], Survey]
    found: Mapping[int, float] = field(default_factory=dict)  # the size of each candidate that the fit holds
    effect: Floats | float = 0.0  # of those together
    turned: Mapping[int, float] = field(
        default_factory=dict
    )  # how far `drawn` has followed each metered valve
    booked: Floats | float = 0.0  # what the ledger's leaks would add to `drawn`
    most_error: Floats | float = np.nan  # that the fit leaves possible in its meter, in that meter's terms


class ModelSource:
    name = NAME

    def __init__(self, gauges: Gauges, where: Places | None, pace: Pace, books: Books | None) -> None:
        self.books = books
        self._gauges, self._places, self.columns, self.pace = gauges, where, gauges.columns, pace
        self.candidates = where.candidates if where else _NO_CANDIDATES
        self._surveyed = where.surveyed if where else 0
        self._index = {place: at for at, place in enumerate(self.candidates.places)}
        count = len(gauges.keys)
        self.rows = Quarantine(count)
        self.conditions: Mapping[str, Finding] = {}
        self._error, self._scatter = LastingError(count), Scatter(count)
        self._said = np.empty((0, len(_PARTS), count))  # for each row. `screened` counts rows out of the fit
        self._regimes: list[Regime] = []
        self._mode, self._probed = b"", np.empty(0, np.int64)
        self._history = RollingMatrix.empty(count)  # of the probes' z
        self.thresholds = by_priors(self._probes(), self.pace)
        self._spread = 1.0  # of the residuals, as a share of what the regimes allow for
        self._tolerated = np.zeros(count)  # errors that have become the normal
        self._learned = self._rolled_at = self._calibrated_at = 0  # rows' numbers

    @property
    def room(self) -> int:
        return self._rolled_at + self._wait(self._rolled_at) - self.rows.end

    @property
    def can_answer(self) -> bool:
        return bool(len(self.rows) and self._regimes)

    @property
    def habits(self) -> Habits:
        """A model knows only the order of size of a reading, and how long each has lately stood still."""
        expected, run = (self._part("expected") - self._gauges.datum) * self._gauges.scale, self.rows.run
        most = np.nan_to_num(np.abs(expected)).max(axis=0, initial=0.0)
        earlier = np.arange(len(run))[:, None] < len(run) - 1 - run[-1:].sum(axis=0)
        lively = ((run == 0) & earlier).sum(axis=0) > np.maximum(earlier.sum(axis=0) / 2, 2 * LEAST_ROWS)
        longest = np.where(lively, 2 * ((run * earlier).max(axis=0, initial=0) + LEAST_ROWS), np.inf)
        longest = np.maximum(longest, self.pace.least_frozen)
        return replace(Habits.unknown(len(self.columns)), low=-most, high=most, longest_run=longest)

    def expect(self, time: int, prediction: Prediction | None) -> None:
        """Before the judge is given this row. There is no prediction where the estimate was withdrawn."""
        said = np.full((1, *self._said.shape[1:]), np.nan)
        self._said = self._said[: len(self.rows)]
        if prediction is not None:
            amiss = "network:mismatch" in self.conditions or bool(prediction.error.any())
            beyond = self._beyond_their_ranges(prediction)
            nominal = prediction.nominal - self._straight(beyond)
            usual, leverage = self._error.expect(nominal, amiss)
            usual *= np.abs(prediction.drawn) > _SHUT
            error, before = prediction.error, np.nan_to_num(self._said[-1:, -1]).sum(axis=0)
            screened = (before + 1) * (np.abs(error - self._tolerated) > np.abs(error) / 2) * (error != 0)
            # Once it has been tried, the scan answers for a gauge that has been seen sound.
            screened *= (self._error.ignorance > 0.5) | (not self._calibrated_at)
            latest = self._regimes[-1] if self._regimes else None
            fresh = latest and 0 < time - latest.since < _REGIME and prediction.mode == self._mode
            if not (latest and fresh and leverage < 2 * latest.leverage + 1 / _WAIT < 4 * leverage + 1):
                self._survey(time, prediction, leverage)
            # A cause bends the model, so its effect is exchanged for its signature, which the judge removes.
            drawn = prediction.drawn + prediction.effect - self._straight({**prediction.found, **beyond})
            said[0, 0] = prediction.most_error
            said[0, 1:] = drawn, nominal, prediction.stated, drawn + usual, screened
        self._said = np.concatenate([self._said, said])

    def residuals(self, correct: Correction, first: int) -> Residuals:
        residuals, breaches = self._residuals(correct, first), self.breaches(correct, first)
        z = np.full((len(residuals), len(self.columns) + len(self._probed)), np.nan, np.float32)
        doubt, (estimate, sd) = np.zeros_like(z), np.full((2, *residuals.shape), np.nan)
        known = np.where(np.isnan(residuals), 0.0, residuals)
        for rows, regime, filters in self._alike(residuals, first):
            z[rows], estimate[rows] = known[rows] @ filters.probes, known[rows] @ filters.others
            sd[rows] = filters.sd
            # History has tried the regression among rows like its own, and never beyond them.
            doubt[rows] = max(regime.leverage - 1, 0) / (regime.leverage + 1)
        expected = (self._part("expected")[first:] + estimate - self._gauges.datum) * self._gauges.scale
        z, sd = (z / self._spread).clip(-1e9, 1e9), sd * self._spread * np.abs(self._gauges.scale)
        return Residuals(z, doubt, expected, sd, breaches)

    def breaches(self, correct: Correction, first: int = 0) -> Floats:
        """A gauge that the estimator keeps leaving out of its fit is wrong, even if it always has been."""
        if (left_out := self._part("screened")[first:] >= self._confirming).any():
            left_out &= np.isfinite(correct(self.rows.time[first:], self.rows.readings[first:]))
        return left_out.astype(float)

    def breach(self, correct: Correction, meter: int) -> Breach:
        return Breach(len(self.rows) - int(self._part("screened")[-1, meter]))

    def outflow(self, correct: Correction, place: str, first: int) -> tuple[Floats, Floats, int]:
        residuals, at = self._residuals(correct, first), self._index[place]
        (size, sd), probe = np.full((2, len(residuals), 1), np.nan), 0
        least = _FAINTEST if self.candidates.whole[at] else self.candidates.restraint[at]
        for rows, regime, filters in self._alike(residuals, first):
            weights = filters.lasting @ (signature := self._signature(regime, at))
            length = weights @ signature
            weights /= length if length > least else np.nan
            size[rows, 0] = np.nan_to_num(residuals[rows]) @ weights
            # A row that the signature fits ill says less of its size.
            left = np.nan_to_num(residuals[rows] - size[rows] * signature)
            misfit = (left @ filters.lasting * left).sum(axis=1, keepdims=True) / len(signature)
            sd[rows] = np.sqrt(weights @ filters.once @ weights * np.maximum(misfit, self._spread**2))
            if self.candidates.outflow[at] and regime.levels[at] < _STARVED:
                sd[rows] *= _STARVED / max(float(regime.levels[at]), 0.1)
            probe = int(np.argmax(np.abs(np.nan_to_num(signature @ filters.probes))))
        return size, np.hypot(sd, MISFIT * size), probe

    def shown(self, expected: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return expected, sd

    def observe(self, correct: Correction, onset: int) -> list[Observation]:
        residuals, of_row = self._residuals(correct, onset), self._regime_of(self.rows.time[onset:])
        blocks = np.array_split(np.arange(len(residuals)), min(_BLOCKS, len(residuals)))
        # Links are solved for one regime of each block, so where one fits, only those rows are compared.
        samples = [rows[of_row[rows] == of_row[rows[len(rows) // 2]]] for rows in blocks]
        states = [self._regimes[of_row[rows[0]]].state for rows in samples]
        tried = []
        if self._places and all(map(len, states)):
            tried = with_links(
                self._places, self._observations(residuals, of_row, samples), states, self._gauges.scale
            )
        return tried or self._observations(residuals, of_row, blocks)

    def level(self, correct: Correction, since: int) -> Observation:
        first = min(self.rows.row(since), len(self.rows) - 1)
        residuals, of_row = self._residuals(correct, first), self._regime_of(self.rows.time[first:])
        return self._observations(residuals, of_row, [np.arange(len(residuals))])[0]

    def most_error(self, meter: int, time: Ints) -> Floats:
        most = np.full(len(time), np.nan)
        _, asked, rows = np.intersect1d(time, self.rows.time, return_indices=True)
        for at in np.flatnonzero(self.columns == meter):
            most[asked] = self._part("most_error")[rows, at]
        return most

    def repairs(self, correct: Correction, since: int, leaks: Sequence[Booked]) -> Floats:
        level = self.level(correct, since)
        if not np.isfinite(level.residual).any():
            return np.zeros(len(leaks))
        return odds_of_ends(
            level, np.array([each.size * level.signatures[self._index[each.place]] for each in leaks])
        )

    def signature(self, place: str, time: Ints) -> Floats:
        if not self._regimes:
            return np.zeros((len(time), len(self.columns)))
        which, of_row = np.unique(self._regime_of(time), return_inverse=True)
        rows = np.reshape(
            [self._signature(self._regimes[at], self._index[place]) for at in which], (-1, len(self.columns))
        )
        return np.asarray(rows[of_row] * self._gauges.scale)

    def locate(self, odds: Floats, alike: Bools) -> Location:
        return self._places.locate(odds, alike) if self._places else Location()

    def probe_of(self, meter: int, alone: bool) -> int:
        return meter

    def roll(self, correct: Correction, level: Floats | None) -> bool:
        rows, self._rolled_at = self.rows, self.rows.end
        ripe = slice(max(self._learned - rows.first, 0), len(rows) - self._wait(rows.end))
        if ripe.start >= ripe.stop:
            return False
        residuals = self._residuals(correct, ripe.start)[: ripe.stop - ripe.start]
        _, drawn, nominal, stated, expected, screened = self._said[ripe].transpose(1, 0, 2)
        known, span = np.isfinite(residuals).any(axis=1), len(residuals) * self.pace.step
        z = self.residuals(correct, ripe.start).z[: len(residuals)] * np.float32(self._spread)
        number = rows.first + np.arange(ripe.start, ripe.stop)
        self._history = self._history.extended(
            RollingMatrix(number, number, number > 0, z, np.isfinite(z)), self.pace.window
        )
        if known.any():
            idle = np.abs(drawn) <= _SHUT
            residuals = np.where((screened > 0) | idle, np.nan, residuals)
            errors = residuals + expected - drawn
            self._error.learn(nominal[known], errors[known], idle[known], stated[known][-1], span)
            # A flow meter on a still pipe shows a clean zero, which says nothing of its noise.
            self._scatter.learn(
                np.where(rows.readings[ripe] == 0, np.nan, residuals)[known], stated[known], span
            )
        self._learned = rows.first + ripe.stop
        self._drop(slice(min(max(len(rows) - self.pace.recent, 0), ripe.stop), None))
        due = self._calibrated_at + min(
            max(self._calibrated_at // 2, self.pace.refit), self.pace.recalibrate()
        )
        if self._learned >= due:
            self._calibrate()
        return self._calibrated_at == self._learned

    def absorb(self, amounts: Floats, onset: int) -> None:
        amounts = amounts / self._gauges.scale
        self._error.shift(amounts)
        self._tolerated = self._tolerated + amounts
        self._learned, self._mode = self.rows.end, b""  # the rows so far were expected to be otherwise
        self._said[:, -1] = 0.0
        self._said[self.rows.row(onset) :, -2] += amounts

    def save(self) -> Saved:
        """As arrays alone. Its thresholds follow from its history."""
        saved = {
            "gauges": np.array(self._gauges.keys, dtype=str),
            "places": np.array(self.candidates.places, dtype=str),
            "probed": self._probed,
            "mode": np.frombuffer(self._mode, np.uint8),
            "tolerated": self._tolerated,
            "spread": self._spread,
            "learned": self._learned,
            "rolled_at": self._rolled_at,
            "calibrated_at": self._calibrated_at,
            "regimes": len(self._regimes),
            **{name: self._part(name).copy() for name in _PARTS},
            **nest("error", self._error.save()),
            **nest("scatter", self._scatter.save()),
            **nest("quarantine", self.rows.save()),
            **nest("history", self._history.save()),
            **nest("fitted", self.thresholds.save()),
        }
        for number, regime in enumerate(self._regimes):
            saved |= nest(f"regime{number}", regime.save())
        return {key: np.asarray(value) for key, value in saved.items()}

    def restore(self, saved: Saved) -> None:
        """Into a fresh source."""
        gauges = places(self._gauges.keys, saved["gauges"].tolist())
        self._error.restore(part(saved, "error"), gauges)
        self._scatter.restore(part(saved, "scatter"), gauges)
        if "regimes" not in saved or not int(saved["regimes"]):
            return
        before, candidates = (
            saved["places"].tolist(),
            places(self.candidates.places, saved["places"].tolist()),
        )
        same_model = before == list(self.candidates.places)
        self._regimes = [
            Regime.restore(part(saved, f"regime{at}"), gauges, candidates[: self._surveyed], same_model)
            for at in range(int(saved["regimes"]))
        ]
        self._said = np.stack([moved(saved[name], gauges, np.nan) for name in _PARTS], axis=1)
        self.rows.restore(part(saved, "quarantine"), gauges)
        self._mode = saved["mode"].tobytes() * bool((gauges >= 0).all())
        self._tolerated, self._learned = moved(saved["tolerated"], gauges, 0.0), int(saved["learned"])
        self._rolled_at = max(
            int(saved["rolled_at"]), self.rows.end - self._wait(int(saved["rolled_at"])) + 1
        )
        self._calibrated_at, self._spread = int(saved["calibrated_at"]), float(saved["spread"])
        probed = places([before[at] for at in saved["probed"]], self.candidates.places)
        self._probed, was_at = (
            probed[probed >= 0],
            np.r_[gauges, len(saved["gauges"]) + np.flatnonzero(probed >= 0)],
        )
        self._history, fitted = RollingMatrix.restore(part(saved, "history"), was_at), part(saved, "fitted")
        self.thresholds = by_priors(self._probes(), self.pace)
        if (gauges >= 0).all() and np.array_equal(fitted.get("spans", ()), self.thresholds.horizons.spans):
            self.thresholds = Thresholds.restore(self._probes(), fitted, was_at)
        elif self._calibrated_at:
            self._calibrate()

    @property
    def _confirming(self) -> float:
        """The rows for which a gauge must be out of the fit: time enough to tell a leak from it."""
        return max(END_ROWS, _REGIME / 2 / self.pace.step)

    def _wait(self, rows: int) -> int:
        """A change that is found within so many rows is not learned."""
        return int(np.clip(max(rows, self._error.rows) // _WAIT, 1, self.pace.refit)) if rows else 1

    def _part(self, name: str) -> Floats:
        return self._said[: len(self.rows), _PARTS.index(name)]

    def _residuals(self, correct: Correction, first: int) -> Floats:
        values = correct(self.rows.time[first:], self.rows.readings[first:])
        residuals: Floats = values / self._gauges.scale + self._gauges.datum - self._part("expected")[first:]
        return residuals.clip(-1e9, 1e9)

    def _regime_of(self, time: Ints) -> Ints:
        return np.maximum(
            np.searchsorted([regime.since for regime in self._regimes], time, side="right") - 1, 0
        )

    def _alike(self, residuals: Floats, first: int) -> Iterator[tuple[slice, Regime, Filters]]:
        """Runs of rows with one regime, and readings of the same gauges."""
        of_row, seen = self._regime_of(self.rows.time[first:]), np.isfinite(residuals)
        turns = np.flatnonzero((of_row[1:] != of_row[:-1]) | (seen[1:] != seen[:-1]).any(axis=1)) + 1
        for start, end in zip([0, *turns], [*turns, len(seen)], strict=True) if self._regimes else ():
            regime = self._regimes[of_row[start]]
            yield slice(start, end), regime, regime.filters(seen[start], self._probed)

    def _observations(self, residuals: Floats, of_row: Ints, blocks: Sequence[Ints]) -> list[Observation]:
        scale, span, observations = self._gauges.scale, min(sum(map(len, blocks)), DAY / self.pace.step), []
        for rows in blocks:
            which, counts = np.unique(of_row[rows], return_counts=True)
            shares = [(self._regimes[at], count / len(rows)) for at, count in zip(which, counts, strict=True)]
            covariance = sum(regime.covariance(span) * share for regime, share in shares) / len(rows)
            signatures = sum(regime.signatures * np.float32(share) for regime, share in shares)
            seen = np.isfinite(residuals[rows]).sum(axis=0)
            mean = np.nansum(residuals[rows], axis=0) / np.where(2 * seen > len(rows), seen, np.nan)
            observations.append(
                Observation(
                    mean * scale, covariance * np.outer(scale, scale) * self._spread**2, signatures * scale
                )
            )
        return observations

    def _range(self, valve: int) -> tuple[float, float]:
        """Of a metered valve's setting lately, less any known cause."""
        lately = np.array([each.levels[valve] for each in self._regimes[:-_WAIT]])
        lately = lately[~np.isnan(lately)]
        known = len(lately) * max(self.pace.step, _REGIME) >= DAY
        return (float(lately.min()), float(lately.max())) if known else (-np.inf, np.inf)

    def _beyond_their_ranges(self, prediction: Prediction) -> dict[int, float]:
        """Only this much of each valve's turn is left in the residuals, as no signature is exact."""
        return {
            at: size - float(np.clip(size - prediction.found.get(at, 0.0), *self._range(at)))
            for at, size in prediction.turned.items()
        }

    def _straight(self, sizes: Mapping[int, float]) -> Floats | float:
        return sum(
            size * self._signature(regime, at) for regime in self._regimes[-1:] for at, size in sizes.items()
        )

    def _signature(self, regime: Regime, at: int) -> Floats:
        if at < self._surveyed:
            return np.array(regime.signatures[at], float)
        if at not in regime.solved and self._places and len(regime.state):
            link = int(self._places.switched[at - self._surveyed])
            regime.solved[at] = self._places.links.effects(regime.state, [link])[0]
        return regime.solved.get(at, np.zeros(len(self.columns)))

    def _survey(self, time: int, prediction: Prediction, leverage: float) -> None:
        survey, stated = prediction.survey(), prediction.stated
        unread, signatures = (
            np.maximum(self._error.ignorance - self._error.ignorance.min(), 0.0),
            survey.signatures,
        )
        # Real demand does not swing in the model's proportions, and a new gauge has an error of its own.
        own = MISFIT**2 * survey.swing + 100 * unread**2 * (survey.swing + stated**2)
        own += (self.books.doubt / self._gauges.scale) ** 2 if self.books else 0.0
        past = self._regimes[-1].past if self._regimes else survey.wander
        past = past + (survey.wander - past) / (len(self._regimes) + 1)
        # A metered valve may stray as far again as it has lately, and until a day has shown that, any way.
        levels, wander = np.full(len(signatures), np.nan, np.float32), survey.wander + np.diag(own)
        levels[: len(survey.pressure)] = survey.pressure
        for at, size in prediction.turned.items():
            low, high = self._range(at)
            strayed = min((high - low) / 2, _ANY_WAY) * signatures[at].astype(float)
            wander += np.outer(strayed, strayed)
            levels[at] = size - prediction.found.get(at, 0.0)
        covariances = self._scatter.covariance(stated), wander, past
        regime = Regime(time, *covariances, leverage, signatures, survey.state, levels)
        first = not self._regimes and not len(self._history)
        earlier = [each for each in self._regimes if each.since < time]
        self._regimes, self._mode = [*earlier, regime][-max(_MOST_BYTES // regime.size, 1) :], prediction.mode
        if first:
            self._probed = most_unlike(signatures, replace(regime, leverage=0.0).covariance(_WAIT))
            self._history = RollingMatrix.empty(len(self.columns) + len(self._probed))
            self.thresholds = by_priors(self._probes(), self.pace)

    def _drop(self, kept: slice) -> None:
        self._said = self._said[: len(self.rows)][kept]
        self.rows.keep(kept)
        del self._regimes[: int(self._regime_of(self.rows.time[:1]).sum())]

    def _probes(self) -> Probes:
        meter = np.r_[np.arange(len(self.columns)), np.full(len(self._probed), -1)]
        none = np.zeros(len(meter))
        # No mean is surer than the regression that it is measured from.
        floor = none + self._error.rows**-0.5 / SYSTEMATIC
        return Probes(
            meter, (meter < 0).astype(np.int64), none > 0, none > 0, none.astype(np.int64), floor, none
        )

    def _calibrate(self) -> None:
        self._calibrated_at = self._learned
        self.thresholds, self._spread = by_history(self._history, self._probes(), self.pace)
