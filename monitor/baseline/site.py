"""Learns the whole site's history, then hands each group of meters its share of every row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from monitor.baseline.group import Group
from monitor.baseline.grouping import belongs, find_groups, seat
from monitor.baseline.pace import Pace
from monitor.baseline.saving import identities, restore_group, save_group
from monitor.baseline.warmup import LEAST_ROWS, NEARLY, Warmup
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView, Rows
from monitor.domain.saved import Saved, nest
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, MINUTE, SECOND, to_datetime
from monitor.spatial import ellipsoid_half_widths
from monitor.window.rolling import RollingMatrix

_ZONE_STEP = 30 * MINUTE  # clocks change on the hour or the half
FITS_A_ROW = 16  # first fits, so that a large site's analysis is never held up for long


@dataclass(frozen=True, slots=True)
class Judged:
    estimate: Floats
    lower: Floats
    upper: Floats
    score: Floats
    reports: list[Report]


class Detector:
    def __init__(self, meters: Sequence[Meter], settings: Settings, saved: Saved | None = None) -> None:
        """What was learned at another step does not apply."""
        self._meters, self._settings, self._zone = meters, settings, ZoneInfo(settings.timezone)
        saved = saved if saved and saved["step"] == settings.step else {}
        parts = _by_part(saved)
        self._warmup = Warmup(meters, settings, parts["schooling"])
        self._groups: dict[str, Group] = {}
        self._columns: dict[str, Ints] = {}
        self._unseated = np.arange(len(meters))  # a meter joins a group with its first reading
        if saved:
            self._restore([parts[f"group{number}"] for number in range(saved["groups"])])
        # These wait for their first fit, and see no rows until then.
        self._unfitted: list[str] = [name for name in saved.get("unfitted", []) if name in self._groups]

    def save(self, meters: Ints | None = None) -> Saved:
        """With `meters`, only their groups."""
        names = list(self._groups) if meters is None else self._groups_of(meters)
        saved = {
            "step": self._settings.step,
            "groups": len(names),
            "unfitted": list(self._unfitted),
            **nest("schooling", self._warmup.save()),
        }
        for number, name in enumerate(names):
            saved |= nest(f"group{number}", save_group(self._groups[name]))
        return saved

    def copies(self, meters: Ints) -> Iterator[tuple[Ints, Self]]:
        """Each of these meters' groups in turn: its columns, and a detector with a copy of it alone."""
        for name in self._groups_of(meters):
            alone = copy(self)
            alone._meters, alone._groups = self._members(name), {name: deepcopy(self._groups[name])}
            alone._set_columns({name: np.arange(len(alone._meters))})
            alone._unfitted = [name] if name in self._unfitted else []
            yield self._columns[name], alone

    @property
    def learned(self) -> float:
        return NEARLY if self._unfitted else self._warmup.progress

    @property
    def causes(self) -> set[str]:
        return {case.cause for group in self._groups.values() for case in group.docket.cases if case.told}

    def accept(self, cause: str) -> list[Report]:
        """Make an open cause the new normal. Gives the report that withdraws it, if it was one of these."""
        return [report for group in self._groups.values() for report in group.accept(cause)]

    def views(self) -> tuple[GroupView, ...]:
        return tuple(view for group in self._groups.values() if (view := group.view()) is not None)

    def judge(self, rows: Rows) -> Judged:
        local, start = self._local(rows.time), 0
        if not self._warmup.over:
            start = self._warmup.take(rows.time, local, rows.values)
            if self._warmup.over:
                self._form_groups(self._warmup.hand_over())
                self._fit_some()
        estimate, sd = np.full(rows.values.shape, np.nan), np.full(rows.values.shape, np.nan)
        score, reports = np.full(len(local), np.nan), []
        while start < len(local):
            if (newcomers := np.isfinite(rows.values[start, self._unseated])).any():
                self._welcome(self._unseated[newcomers])
            end = start + 1 if self._unfitted else len(local)
            arrivals = np.flatnonzero(np.isfinite(rows.values[start:end, self._unseated]).any(axis=1))
            span = slice(start, start := start + int(arrivals[0]) if len(arrivals) else end)
            for name, columns in self._columns.items():
                if name in self._unfitted:
                    continue
                watched = self._groups[name].watch(rows.time[span], local[span], rows.values[span, columns])
                estimate[span, columns], sd[span, columns] = watched.expected, watched.sd
                score[span] = np.fmax(score[span], watched.score)
                reports += watched.reports
            if self._unfitted and np.isfinite(rows.values[span]).any():
                self._fit_some()
        half = ellipsoid_half_widths(sd**2)
        return Judged(estimate, estimate - half, estimate + half, score, reports)

    def _local(self, time: Ints) -> Ints:
        """The zone is slow to ask: once a day will do, but for a day on which the clocks change."""
        days, day = np.unique(time // DAY, return_inverse=True)
        offset, later = (self._offsets((days + ahead) * DAY)[day] for ahead in (0, 1))
        changing = offset != later
        periods, period = np.unique(time[changing] // _ZONE_STEP, return_inverse=True)
        offset[changing] = self._offsets(periods * _ZONE_STEP)[period]
        return time + offset

    def _offsets(self, times: Ints) -> Ints:
        offsets = (to_datetime(time).astimezone(self._zone).utcoffset() for time in times.tolist())
        return np.array([offset.total_seconds() * SECOND if offset else 0 for offset in offsets], np.int64)

    def _form_groups(self, history: RollingMatrix) -> None:
        self._set_columns(find_groups(self._meters, history))
        for name, columns in self._columns.items():
            own, step = history.of_group(columns, self._settings.step)
            self._groups[name] = Group(name, self._members(name), own, self._pace(name, step))
        self._unfitted = list(self._groups)

    def _fit_some(self) -> None:
        for name in self._unfitted[:FITS_A_ROW]:
            self._groups[name].learn()
            self._groups[name].stagger(list(self._groups).index(name))
        del self._unfitted[:FITS_A_ROW]

    def _restore(self, groups: list[Saved]) -> None:
        known = {identity: column for column, identity in enumerate(identities(self._meters))}
        columns = {}
        for saved in groups:
            members = (known[identity] for identity in saved["meters"] if identity in known)
            if staying := [column for column in members if belongs(self._meters[column], saved["name"])]:
                columns[saved["name"]] = np.array(staying)
        self._set_columns(columns)
        for saved in groups:
            if (name := saved["name"]) in columns:
                self._groups[name] = restore_group(
                    saved, self._members(name), self._pace(name, saved["step"])
                )

    def _welcome(self, newcomers: Ints) -> None:
        """They learn from now on, and are judged once they have the history. The others carry on."""
        columns, joined = dict(self._columns), {}
        for column in newcomers.tolist():
            name = seat(self._meters[column], {name: len(members) for name, members in columns.items()})
            joined[name] = columns[name] = np.append(columns.get(name, np.empty(0, np.int64)), column)
        self._set_columns(columns)
        for name in joined:
            if (group := self._groups.get(name)) is not None:
                group = restore_group(
                    save_group(group), self._members(name), self._pace(name, group.pace.step)
                )
            else:
                pace = self._pace(name, self._settings.step)
                group = Group(name, self._members(name), RollingMatrix.empty(len(columns[name])), pace)
            self._groups[name] = group

    def _set_columns(self, columns: dict[str, Ints]) -> None:
        self._columns = columns
        self._unseated = np.setdiff1d(np.arange(len(self._meters)), np.concatenate([[], *columns.values()]))

    def _groups_of(self, meters: Ints) -> list[str]:
        wanted = np.zeros(len(self._meters), bool)
        wanted[meters] = True
        return [name for name, columns in self._columns.items() if wanted[columns].any()]

    def _members(self, name: str) -> list[Meter]:
        return [self._meters[column] for column in self._columns[name]]

    def _pace(self, name: str, step: int) -> Pace:
        settings, seated = self._settings, len(self._meters) - len(self._unseated)
        ceiling = settings.false_events / (1 if settings.model is None else 2)  # a model has the other half
        window = 2 * self._warmup.covered if settings.window is None else settings.window
        return Pace(step, max(window // step, LEAST_ROWS), ceiling * len(self._columns[name]) / seated)


def _by_part(saved: Saved) -> dict[str, Saved]:
    """In one pass, as there may be hundreds."""
    parts: dict[str, Saved] = defaultdict(dict)
    for key, value in saved.items():
        name, _, rest = key.partition("/")
        parts[name][rest] = value
    return parts
