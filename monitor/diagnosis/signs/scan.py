"""Watches every probe of one source, over every span of time, for what the known causes leave."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin
from monitor.diagnosis.causes.corrections import booked_doubt, correction
from monitor.diagnosis.courses.change_points import onset_of_sign
from monitor.diagnosis.signs.horizons import Trace
from monitor.diagnosis.source import Breach, Correction, Model, Residuals, Source
from monitor.diagnosis.tuning import LOOSE
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.compiled import compiled
from monitor.domain.saved import Saved

_ALL = -1


@dataclass(frozen=True, slots=True)
class Sign:
    """A test that has failed in the latest row."""

    source: Source
    score: float
    onset: int  # an instant
    meter: int  # among the source's; −1 where the probe is not one meter's
    probe: int = -1
    breach: Breach | None = None
    shared: bool = False  # by several meters, whichever one is left out
    cause: Cause | None = None  # in whose own series it is

    @property
    def column(self) -> int:
        """Its meter among the site's, or −1."""
        return int(self.source.columns[self.meter]) if self.meter >= 0 else -1


@dataclass(frozen=True, slots=True)
class Scanned:
    first: int  # its first row in the quarantine
    residuals: Residuals
    z: Singles  # beyond what the known causes may account for
    statistic: Singles  # tests by rows by probes
    score: Floats  # each row's worst
    start: Trace | None  # before its first row

    def last_row(self) -> "Scanned":
        """A copy, so that the other rows can be freed."""
        residuals = Residuals(*(getattr(self.residuals, each.name)[-1:].copy() for each in fields(Residuals)))
        z, statistic = self.z[-1:].copy(), self.statistic[:, -1:].copy()
        return Scanned(self.first + len(self.score) - 1, residuals, z, statistic, self.score[-1:], None)


class Scan:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.trace: Trace | None = None
        self.latest: Scanned | None = None
        self._heard_from: dict[int, int] = {}  # a probe's rows before this instant have been dealt with

    def look(self, causes: Sequence[Cause], model: Model | None, first: int = 0) -> Scanned | None:
        """At the rows from `first` on. From the first row of all, the running means start again."""
        source, thresholds = self.source, self.source.thresholds
        self.latest = None
        if thresholds is None or first >= len(source.rows):
            return None
        correct, time = correction(causes, source.columns, model), source.rows.time[first:]
        found = source.residuals(correct, first)
        z = found.z.copy()
        if water := [cause for cause in causes if cause.direction.origin is not Origin.METER]:
            since = max(source.rows.row(min(cause.onset for cause in water)), first)
            rest = correction([cause for cause in causes if cause not in water], source.columns, model)
            z[since - first :] = self._beyond(z[since - first :], correct, rest, water, since)
        if (doubt := booked_doubt(source.columns, model)) is not None:
            meter = thresholds.probes.meter
            moved = np.nan_to_num(doubt / found.sd)[:, meter] * (meter >= 0)
            z[:] = nearer_zero(z, moved)
        for probe, since in self._heard_from.items():
            z[time < since, slice(None) if probe == _ALL else probe] = np.nan
        # A model chooses its probes at its first estimate, and the rows before that said nothing.
        start = self.trace if first and self.trace and self.trace.means.shape[-1] == z.shape[1] else None
        traces = thresholds.horizons.follow(z, found.doubt, start)
        score = np.maximum(_worst(traces.statistic, thresholds.per_limit), found.breach.max(axis=1))
        self.latest, self.trace = Scanned(first, found, z, traces.statistic, score, start), traces.end
        return self.latest

    def _beyond(
        self, z: Singles, correct: Correction, rest: Correction, water: Sequence[Cause], first: int
    ) -> Singles | Floats:
        """A change in the water is subtracted only roughly. `rest` takes off all the other causes.

        Where it moves a probe, it may as well have ended or doubled, and its own series tells which.
        """
        source = self.source
        time, readings = source.rows.time[first:], source.rows.readings[first:]
        if not len(time) or np.array_equal(correct(time, readings), rest(time, readings), equal_nan=True):
            return z
        moved = np.abs(np.nan_to_num(source.residuals(rest, first).z - z))
        # Nor is its effect on the other meters as steady as its size.
        led = np.isin(source.columns, [cause.direction.meters[0] for cause in water])

        def weaker(time: Ints, readings: Floats) -> Floats:
            return (values := correct(time, readings)) + LOOSE * ~led * (rest(time, readings) - values)

        moved += np.abs(np.nan_to_num(source.residuals(weaker, first).z - z))
        assert source.thresholds is not None
        moved[_may_rise(source, water) & (z * source.habits.outward[source.thresholds.probes.meter] > 0)] = (
            0.0
        )
        return nearer_zero(z, moved)

    def look_again(self, causes: Sequence[Cause], model: Model | None) -> None:
        """At all the rows. Only a sign needs the earlier ones, which on a large site would take gigabytes."""
        if (scanned := self.look(causes, model)) and scanned.score[-1] < 1:
            self.latest = scanned.last_row()

    def stop_at(self, rows: int) -> None:
        """Only so many rows of the quarantine have been taken after all."""
        latest, thresholds = self.latest, self.source.thresholds
        if latest and thresholds and 0 < (taken := rows - latest.first) < len(latest.score):
            z, doubt = latest.z[:taken], latest.residuals.doubt[:taken]
            self.trace = thresholds.horizons.follow(z, doubt, latest.start).end

    def sign(self, causes: Sequence[Cause], model: Model | None) -> Sign | None:
        """The worst in the latest row, from a look at all the rows."""
        source, latest, thresholds = self.source, self.latest, self.source.thresholds
        if latest is None or thresholds is None or latest.score[-1] < 1:
            return None
        time, breach = source.rows.time, latest.residuals.breach[-1]
        scores = thresholds.scores(latest.statistic[:, -1:])[:, 0]
        if scores.max() < 1:
            meter = int(np.argmax(breach))
            broken = source.breach(correction(causes, source.columns, model), meter)
            return Sign(source, float(breach[meter]), int(time[max(broken.onset, 0)]), meter, breach=broken)
        test, probe = (int(index) for index in np.unravel_index(np.argmax(scores), scores.shape))
        rows = int(thresholds.probes.episode[probe])
        onset = (
            len(time) - rows
            if rows
            else onset_of_sign(
                latest.statistic[:, :, probe],
                latest.z[:, probe],
                test,
                thresholds.horizons_of(np.array([probe])),
            )
        )
        meter = int(thresholds.probes.meter[probe])
        return Sign(source, float(scores.max()), int(time[max(onset, 0)]), meter, probe, shared=rows > 0)

    def dismiss(self, probe: int | None, now: int) -> None:
        """What this probe, or else every one, has shown so far belongs to a known cause."""
        oldest = self.source.rows.time[:1].sum()
        self._heard_from = {each: since for each, since in self._heard_from.items() if since > oldest}
        self._heard_from[_ALL if probe is None else probe] = now + 1

    def save(self) -> Saved:
        trace = {} if self.trace is None else {"means": self.trace.means, "seen": self.trace.seen}
        return trace | {"heard_from": [[probe, since] for probe, since in self._heard_from.items()]}

    def restore(self, saved: Saved) -> bool:
        """Whether it could be. Otherwise the rows must be looked at again."""
        thresholds = self.source.thresholds
        if "means" not in saved or thresholds is None or saved["means"].shape != thresholds.rising.shape:
            return False
        self.trace, self._heard_from = Trace(saved["means"], saved["seen"]), dict(saved["heard_from"])
        return True


def nearer_zero(values: Floats | Singles, by: Floats | Singles) -> Floats:
    return np.asarray(np.copysign(np.maximum(np.abs(values) - by, 0), values))


def _may_rise(source: Source, causes: Sequence[Cause]) -> Bools:
    """The probes of inflows whose causes have been measured for days, so that more water there is news."""
    assert source.thresholds is not None
    probes, first = source.thresholds.probes, source.rows.time[0]
    young = [meter for each in causes if each.shape.since >= first for meter in each.direction.meters]
    return probes.weather & probes.inflow & ~np.isin(source.columns[probes.meter], young)


@compiled
def _worst(statistic: Singles, per_limit: Singles) -> Floats:
    tests, rows, probes = statistic.shape
    score, worst = np.empty(rows), np.empty(probes, np.float32)
    for row in range(rows):
        worst[:] = 0.0
        for test in range(tests):
            for each in range(probes):
                value = statistic[test, row, each]
                worst[each] = max(
                    worst[each], value * per_limit[0, test, each], -value * per_limit[1, test, each]
                )
        score[row] = worst.max()
    return score
