"""Hands each row to the judges: one for each group of meters or, with a model, one for them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np

from monitor.baseline.group import Group
from monitor.baseline.site import Baselines
from monitor.diagnosis.causes.corrections import effect
from monitor.diagnosis.judge import Estimates, Judge
from monitor.diagnosis.quarantine import Quarantine
from monitor.diagnosis.source import Source
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView, Rows
from monitor.domain.saved import Saved, nest, part
from monitor.domain.settings import Settings
from monitor.domain.state import Estimate
from monitor.engine.failures import Failures
from monitor.engine.local_time import to_local
from monitor.engine.modelled import Modelled
from monitor.spatial import ellipsoid_half_widths

_SHARED = ""  # the name of the judge that a model shares with every group


@dataclass(frozen=True, slots=True)
class Judged:
    estimate: Floats
    lower: Floats
    upper: Floats
    score: Floats
    reports: list[Report]


def budget(settings: Settings, meters: int) -> float:
    """The false events a year that each meter brings to its baseline. A model has half of the site's."""
    return settings.ceiling(meters) / (1 if settings.model is None else 2) / meters


class Detector:
    def __init__(
        self,
        meters: Sequence[Meter],
        settings: Settings,
        saved: Saved | None = None,
        modelled: Modelled | None = None,
        each: float | None = None,
    ) -> None:
        """`each` is the `budget`, where these meters are only some of a site's."""
        self._meters, self._settings, self._modelled = meters, settings, modelled
        self._zone, self._each = ZoneInfo(settings.timezone), each or budget(settings, len(meters))
        self._baselines = Baselines(meters, settings, self._each, part(saved, "baseline"))
        judged = part(saved, "diagnosis")
        self._failures, self._judges = Failures(judged), dict[str, Judge]()
        if modelled:
            self._judges[_SHARED] = Judge(meters, settings.timezone, modelled.source, judged)
            self._judges[_SHARED].attach(modelled.source)
        self._attach(
            group for name, group in self._baselines.groups.items() if name not in self._baselines.unfitted
        )
        for judge in self._judges.values():
            judge.adopt(judged.get("causes", []))
            judge.resume(judged)

    def save(self, meters: Ints | None = None) -> Saved:
        """With `meters`, only what their groups have learned."""
        judged, causes = self._failures.save(), []
        for judge in self._judges.values() if meters is None else ():
            judged |= judge.save()
            causes += judged["causes"]
        return nest("baseline", self._baselines.save(meters)) | nest("diagnosis", judged | {"causes": causes})

    def copies(self, meters: Ints) -> Iterator[tuple[Ints, Self]]:
        """For each of these meters' groups: its columns, and a detector with its baseline and causes."""
        for group in self._baselines.groups_of(meters):
            if group.thresholds:
                alone, twin = type(self)(group.meters, self._settings, each=self._each), deepcopy(group)
                twin.columns, twin.rows = (
                    np.arange(len(group.columns)),
                    Quarantine(len(group.columns), group.rows.end),
                )
                alone._baselines.take_over(twin)
                alone._attach([twin])
                alone.adopt(self._judge_of(group).save()["causes"])
                yield group.columns, alone

    @property
    def learned(self) -> float:
        return self._baselines.learned

    @property
    def judging(self) -> bool:
        return self._baselines.warmup.over and not self._baselines.unfitted

    @property
    def standing(self) -> set[str]:
        """The names of the causes that have been reported, and have not cleared."""
        return self._failures.standing.union(*(judge.standing for judge in self._judges.values()))

    @property
    def leads(self) -> dict[str, str]:
        """The meter that each open cause is measured at."""
        causes = (cause for judge in self._judges.values() for cause in judge.causes)
        return {cause.name: self._meters[cause.direction.meters[0]].tag for cause in causes}

    def accept(self, cause: str, now: int) -> list[Report]:
        self._failures.accept(cause)
        return [report for judge in self._judges.values() for report in judge.accept(cause, now)]

    def with_effect(self, report: Report) -> Report:
        causes = (cause for judge in self._judges.values() for cause in judge.causes)
        cause = next((each for each in causes if each.name == report.cause), None)
        if cause is None or self._settings.model is None:
            return report
        model = self._modelled.source if self._modelled else None
        added = effect(cause, np.array([report.time]), np.arange(len(self._meters)), model)[0]
        moved = np.flatnonzero(np.nan_to_num(added, posinf=0.0, neginf=0.0)).tolist()
        return replace(report, effect={self._meters[at].tag: float(added[at]) for at in moved})

    def release(self, meters: Ints) -> list[dict[str, Any]]:
        """Give up the causes at these meters, whose readings now go to another detector."""
        return [cause for judge in self._judges.values() for cause in judge.release(meters)]

    def adopt(self, causes: Sequence[Mapping[str, Any]]) -> None:
        for judge in self._judges.values() if causes else ():
            judge.adopt(causes)
            judge.resume({})

    def views(self) -> tuple[GroupView, ...]:
        return tuple(view for group in self._baselines.groups.values() if (view := group.view()) is not None)

    def judge(self, rows: Rows, on_estimate: Callable[[Estimate], None] | None = None) -> Judged:
        baselines, local, start = self._baselines, to_local(rows.time, self._zone), 0
        estimate, lower, upper = np.full((3, *rows.values.shape), np.nan)
        out = Judged(estimate, lower, upper, np.full(len(local), np.nan), [])
        rewinds = np.append(np.flatnonzero(np.diff(rows.time) <= 0) + 1, len(local))
        while start < len(local):
            end = start + 1 if self._modelled or baselines.unfitted else int(rewinds[rewinds > start][0])
            time, values = rows.time[start:end], rows.values[start:end]
            if self._modelled and not baselines.warmup.over:
                values = self._judges[_SHARED].corrected(time, values)
            learning, fitted = baselines.warm_up(time, local[start:end], values)
            if learning:
                end = start + learning
            else:
                self._attach(fitted)
                arrived = np.isfinite(rows.values[start:end, baselines.unseated])
                self._attach(baselines.welcome(baselines.unseated[arrived[0]]) if arrived[0].any() else ())
                later = np.flatnonzero(np.isfinite(rows.values[start:end, baselines.unseated]).any(axis=1))
                end = start + int(later[0]) if len(later) else end
                fitted = []
            span = slice(start, start := end)
            self._watch(rows, local, span, out, on_estimate)
            if baselines.unfitted and not learning and np.isfinite(rows.values[span]).any():
                fitted = baselines.fit_some()
            self._attach(fitted)
        return out

    def _watch(
        self,
        rows: Rows,
        local: Ints,
        span: slice,
        out: Judged,
        on_estimate: Callable[[Estimate], None] | None,
    ) -> None:
        time, values = rows.time[span], rows.values[span]
        for judge in list(self._judges.values()):
            out.reports.extend(judge.rewind(int(time[0])))
            estimate = self._modelled and self._modelled.fit(int(time[0]), values[0], judge.causes)
            if self._modelled and not estimate:
                continue
            try:
                shown = self._modelled.judged(values) if self._modelled else values
                estimates, reports = judge.watch(time, local[span], shown)
            except (ArithmeticError, ValueError, IndexError) as error:
                estimates, reports = [], self._recover(judge, int(time[-1]), error)
            out.reports.extend(map(self.with_effect, reports))
            for found in estimates:
                self._write(found, span.start + np.searchsorted(time, found.time), out)
            if self._modelled and estimate:
                estimate = self._modelled.isolated(
                    estimate, [*(cause.told for cause in judge.causes), *judge.kept.values()]
                )
                # The model's estimate of a meter stands in where the baseline has none.
                expected, unknown = estimate.meters.expected, np.isnan(out.estimate[span.start])
                for band, value in zip(
                    _bands(out), (expected.estimate, expected.lower, expected.upper), strict=True
                ):
                    band[span.start, unknown] = value[unknown]
                if on_estimate:
                    on_estimate(estimate)
        out.reports.extend(self._failures.over(int(time[-1]), self._source))

    def _write(self, found: Estimates, rows: Ints, out: Judged) -> None:
        if isinstance(group := found.source, Group):
            expected, sd = found.expected, found.sd
            half, cells = ellipsoid_half_widths(sd**2), (rows[:, None], group.columns)
            for band, value in zip(_bands(out), (expected, expected - half, expected + half), strict=True):
                band[cells] = value
            group.score = float(found.score[-1])
        if self._baselines.groups:
            out.score[rows] = np.fmax(out.score[rows], found.score)

    def _recover(self, judge: Judge, now: int, error: Exception) -> list[Report]:
        """A failure costs its judge's latest rows and, if it comes again in a group, that group's history."""
        source = self._source(judge.busy_with)
        if source is None:
            raise error
        reports = judge.withdraw(now)
        if isinstance(source, Group) and self._failures.recent(source.name):
            judge.attach(self._baselines.start_afresh(source.name, source.columns))
        return [*reports, self._failures.add(source, self._meters, now, error)]

    def _source(self, name: str) -> Source | None:
        if self._modelled and name == self._modelled.source.name:
            return self._modelled.source
        return self._baselines.groups.get(name)

    def _judge_of(self, group: Group) -> Judge:
        name = _SHARED if self._modelled else group.name
        if name not in self._judges:
            self._judges[name] = Judge(self._meters, self._settings.timezone)
        return self._judges[name]

    def _attach(self, groups: Iterable[Group]) -> None:
        for group in groups:
            self._judge_of(group).attach(group)


def _bands(judged: Judged) -> tuple[Floats, Floats, Floats]:
    return judged.estimate, judged.lower, judged.upper
