"""An open cause's own series, row by row: whether it has ended, and whether it has changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.diagnosis import tuning
from monitor.diagnosis.causes.cause import Cause, Origin, State
from monitor.diagnosis.causes.corrections import correction
from monitor.diagnosis.courses.change_points import change_point, gathered, odds_of_absence, onset_of_sign
from monitor.diagnosis.courses.shapes import FIXED, PAIRED, Series
from monitor.diagnosis.signs.horizons import SCATTER, SINGLE, Horizons
from monitor.diagnosis.signs.scan import Sign, nearer_zero
from monitor.diagnosis.signs.thresholds import Thresholds
from monitor.diagnosis.source import Correction, Model, Source
from monitor.diagnosis.tuning import END_ODDS, END_ROWS, LEAST_ROWS, STANDS_OUT
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.averages import mean_or_zero
from monitor.domain.findings import Kind
from monitor.domain.meters import FLOWS, Meter
from monitor.domain.saved import places


@dataclass(frozen=True, slots=True)
class Course:
    """Each array has an entry for every row in the source's quarantine."""

    absent: Floats  # the log odds that the cause is, in that row alone
    ending: Floats  # those odds gathered, where 1 is enough to end it
    confirmed: Bools
    change: Floats  # the score of what its shape leaves
    score: Floats  # its own
    sign: Sign | None  # of a change, in the latest row


class Follower:
    """It reads each row once, with every other of the `causes` taken off it, until it is told to `forget`."""

    def __init__(
        self,
        cause: Cause,
        source: Source,
        model: Model | None,
        meters: Sequence[Meter],
        causes: Sequence[Cause],
    ) -> None:
        self.cause, self.source, self._model, self._causes = cause, source, model, causes
        self.own: Ints = places(cause.direction.meters, source.columns.tolist())
        self.all_per_si = np.array([meters[column].shown_per_si for column in source.columns])
        self._per_si = np.ones(1) if cause.direction.place else self.all_per_si[self.own]
        self._probe = source.probe_of(int(self.own[0]), len(self.own) == 1)
        self._meters = meters
        self._read: dict[str, Floats] = {}

    def forget(self) -> None:
        self._read.clear()

    @property
    def checked(self) -> bool:
        habits, lead = self.source.habits, self.own[0]
        return bool(habits.checked[lead] or (habits.smooth[lead] and self.cause.onset == self.cause.raised))

    @property
    def neighbours(self) -> Bools:
        """Among the source's meters, the other districts' inlets, if its first is an inlet.

        A model has its own account of where water goes.
        """
        source, lead = self.source, self.own[0]
        inlets = np.zeros(len(source.columns), bool)
        if not self._model:
            inlets[source.candidates.lead] = True
            inlets &= [self._meters[column].quantity in FLOWS for column in source.columns]
        if not inlets[lead]:
            return np.zeros_like(inlets)
        own = self._meters[source.columns[lead]].into
        others = (
            [self._meters[column].into != own for column in source.columns]
            if own
            else ~source.habits.beside[lead]
        )
        inlets &= others
        inlets[lead] = False
        return inlets

    @property
    def is_between_districts(self) -> bool:
        return len(self.own) == 2 and bool(self.neighbours[self.own[1]])

    @property
    def is_young(self) -> bool:
        """Whether none of its rows has been learned from yet."""
        return bool(self.cause.onset >= self.source.rows.time[0])

    @property
    def is_ending(self) -> bool:
        return bool(self.course().ending[-1] >= 1 / END_ROWS)

    @property
    def horizons(self) -> Horizons:
        return self._thresholds.horizons_of(np.array([self._probe]))

    @property
    def series(self) -> Series:
        actual, expected, sd = self._rows("series", self._series).transpose(1, 0, 2)
        if self.cause.shared:  # its meters wander together, so it is measured from where they stood
            onset = self.source.rows.row(self.cause.onset)
            expected = expected + mean_or_zero((actual - expected)[max(onset - 2 * LEAST_ROWS, 0) : onset])
        return Series(self.source.rows.time, actual, expected, sd, self._per_si)

    @property
    def breached(self) -> Bools:
        if self.cause.breach is None:
            return np.zeros(len(self.source.rows), bool)
        scores = self._rows("breached", lambda first: self.source.breaches(self._left_in())[first:, self.own])
        return np.asarray(scores.max(axis=1) > 0.5)

    def course(self) -> Course:
        cause, series, thresholds = self.cause, self.series, self._thresholds
        shape, time, probe = cause.shape, series.time, np.array([self._probe])
        foretold = shape.errors(series)[:, :1]
        wobble = tuning.WOBBLE * np.abs(foretold) * (cause.direction.origin is not Origin.METER)
        left = nearer_zero(series.error[:, :1] - foretold, wobble) / shape.noise(series)[:, :1]
        left[time < shape.since] = np.nan
        left = (left / np.sqrt(max(shape.misfit[0], 1.0))).astype(np.float32)
        statistic = self.horizons.follow(left, np.zeros_like(left)).statistic
        scores = thresholds.scores(statistic, probe)[:, :, 0] * (
            shape.kind not in (*FIXED, Kind.INCONSISTENT)
        )
        change, absent, later = scores.max(axis=0), self.absence(), time >= self._since
        most = END_ODDS + np.log1p(np.maximum(time - cause.onset, 0) / self.source.pace.step)
        # The end is a change like any other, so where the same test shows one towards nothing, it is plain.
        rows = 1 if cause.state is State.SUSPECTED else END_ROWS + (shape.kind is Kind.INCONSISTENT) - 0.5
        absent = np.where((change >= 1) & (absent > 0), np.inf, absent).clip(-most, most / rows)
        ending = gathered(absent * later) / most
        slight = cause.peak < tuning.FAINT and 0 < cause.raised - cause.onset < tuning.BURST_SPAN
        confirmed = gathered(-absent * (time > cause.raised)) > tuning.CONFIRMING * slight
        change, sign = change * (ending == 0) * (cause.state is not State.SUSPECTED), None
        if change[-1] >= 1:
            test = int(np.argmax(scores[:, -1]))
            onset = max(
                int(time[onset_of_sign(statistic[:, :, 0], left[:, 0], test, self.horizons)]), shape.since
            )
            sign = Sign(self.source, float(change[-1]), onset, int(self.own[0]), cause=cause)
        score = np.nan_to_num(np.abs(series.error / series.sd)[:, 0]) / thresholds.rising[SINGLE, self._probe]
        return Course(absent, ending, confirmed, change, score, sign)

    def absence(self) -> Floats:
        """For each row, the log odds that the cause is absent."""
        cause, series, probe = self.cause, self.series, self._probe
        shape, read = cause.shape, np.isfinite(series.actual[:, 0])
        if shape.kind in FIXED:
            return np.where(series.actual[:, 0] == shape.factor, -np.inf, np.where(read, np.inf, 0.0))
        error, foretold, sd = map(cause.direction.apart, (series.error, shape.errors(series), series.sd))
        z, signal = error / sd, foretold / sd
        misfit = np.maximum(shape.misfit, 1.0) * (shape.noise(series) / series.sd) ** 2
        if shape.kind in (
            Kind.SCALE,
            Kind.REVERSED,
        ):  # a pump's meter cannot show a gain while the pump rests
            z = np.where(np.abs(series.expected) > STANDS_OUT * series.sd, z, np.nan)
        during = (series.time >= shape.since) & read
        columns: Bools = np.arange(len(self._per_si)) < (
            2 if shape.kind in PAIRED else cause.direction.inlets
        )
        if shape.kind is Kind.INCONSISTENT:
            columns = np.sqrt(mean_or_zero(signal[during] ** 2) + shape.misfit) > np.hypot(
                STANDS_OUT, tuning.FITS**0.5
            )
        quiet = END_ROWS if self.source is self._model else self.source.pace.quiet
        heeded = END_ODDS / quiet * read * (cause.breach is not None)
        heeded = np.where(self.breached, -np.inf, heeded)
        if not columns.any():  # its meters read as they should, and only the test that raised it shows it
            if cause.breach is not None:
                return heeded
            probe = cause.probe if 0 <= cause.probe < len(self._thresholds.probes.meter) else probe
            z = self._rows("probe", lambda first: self._probed(probe, first))
            shown = np.nan_to_num(z[during & (series.time <= cause.raised)])
            signal = np.full(z.shape, shown.mean() if len(shown) else STANDS_OUT)
            misfit, columns = np.full(z.shape, shown.var() if len(shown) else 1.0), np.ones(1, bool)
        z, signal, misfit = (each[:, columns] for each in (z, signal, misfit))
        size = np.sqrt(mean_or_zero(signal[during] ** 2 + np.maximum(misfit[during] - 1, 0)).max())
        return odds_of_absence(z, signal, misfit) / self._memory(float(size), probe) + heeded

    def has_waned(self, meter: int, since: int) -> bool:
        """Whether this meter, among the site's, has shown less of it and nothing more than that."""
        series, direction = self.series.since(since), self.cause.direction
        at = 0 if direction.place or direction.origin is Origin.LEAK else direction.meters.index(meter)
        shown, foretold = mean_or_zero(series.error)[at], mean_or_zero(self.cause.shape.errors(series))[at]
        return bool(abs(shown) < tuning.WANING * abs(foretold))

    def end(self) -> int:
        absent, rows = self.course().absent, self.source.rows
        first = min(rows.row(self._since), len(absent) - 1)
        return int(rows.time[first + change_point(absent[first:] + 1e-3)])

    def left_by_its_end(self) -> float:
        series, direction = self.series.since(self.end()), self.cause.direction
        z = direction.apart(series.error) / direction.apart(series.sd)
        return float(mean_or_zero(z**2)[: direction.inlets].mean())

    def visibility(self, size: float) -> float:
        """The best score that a cause of this many standard deviations would reach."""
        return float(size / np.delete(self._thresholds.rising[:, self._probe], SCATTER).min())

    @property
    def _since(self) -> int:
        """When it can first have ended. Its latest shape says nothing of the rows before that shape."""
        return max(self.cause.raised + 1, self.cause.shape.since)

    @property
    def _thresholds(self) -> Thresholds:
        assert self.source.thresholds is not None
        return self.source.thresholds

    def _memory(self, size: float, probe: int) -> float:
        """The rows that count as one, over the span in which a cause of this size is plain."""
        horizons, limits = self._thresholds.horizons, self._thresholds.rising[:, probe].copy()
        limits[SCATTER], limits[SINGLE if self._thresholds.probes.episode[probe] else -1] = np.inf, 0.0
        test = int(np.argmax(size >= tuning.MARGIN * limits))
        return float(max((horizons.spans[test] - 0.5) * min(horizons.scale[test, probe], 1.0) ** 2, 1.0))

    def _rows(self, name: str, read: Callable[[int], Floats]) -> Floats:
        count, known = len(self.source.rows), self._read.get(name)
        if known is None or len(known) < count:
            known = self._read[name] = read(0) if known is None else np.concatenate([known, read(len(known))])
        return known[:count]

    def _left_in(self, aside: Sequence[int] = ()) -> Correction:
        others = [each for each in self._causes if each.name != self.cause.name]
        return correction(others, self.source.columns, self._model, self.cause.direction.meters, aside)

    def _probed(self, probe: int, first: int) -> Floats:
        return self.source.residuals(self._left_in(), first).z[:, [probe]].astype(float)

    def _series(self, first: int) -> Floats:
        """Rows by actual, expected and sd, by meters."""
        direction, rows = self.cause.direction, self.source.rows
        if self._model and direction.place:
            size, sd, self._probe = self._model.outflow(self._left_in(), direction.place, first)
            return np.stack([size, 0 * sd, sd], axis=1)
        found = self.source.residuals(self._left_in(direction.meters), first)
        actual = rows.readings[first:]
        expected = found.expected + (actual - self._left_in()(rows.time[first:], actual))
        series = np.stack([actual, expected, found.sd], axis=1)[:, :, self.own]
        series[:, :, 0] = series[:, :, : direction.inlets].sum(axis=2)
        return series
