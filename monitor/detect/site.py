"""Learns the whole site's history, then hands each group of meters its share of every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from monitor.detect.group import Group
from monitor.detect.grouping import find_groups
from monitor.detect.pace import Pace
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView, Rows
from monitor.domain.settings import Settings
from monitor.domain.times import HOUR, MINUTE, SECOND, to_datetime
from monitor.spatial import ellipsoid_half_widths
from monitor.window.rolling import RollingMatrix

LEAST_ROWS = 12  # of learning, whatever was asked for
_BATCH_ROWS = 512
_ZONE_STEP = 30 * MINUTE  # clocks change on the hour or the half


@dataclass(frozen=True, slots=True)
class Judged:
    estimate: Floats
    lower: Floats
    upper: Floats
    score: Floats
    reports: list[Report]


class Detector:
    def __init__(self, meters: Sequence[Meter], settings: Settings) -> None:
        self._meters, self._settings, self._zone = meters, settings, ZoneInfo(settings.timezone)
        self._groups: list[tuple[Group, Ints]] = []
        self._history = RollingMatrix.empty(len(meters))
        self._waiting: list[tuple[Ints, Floats]] = []  # local times and values
        self._rows = self._covered = self._last_time = self._last_gap = 0
        self._first_time: int | None = None

    @property
    def learned(self) -> float:
        settings = self._settings
        if self._groups or self._first_time is None:
            return float(bool(self._groups))
        wanted = settings.learn if settings.learn_until is None else settings.learn_until - self._first_time
        return min(self._covered / max(wanted, 1), self._rows / LEAST_ROWS, 0.999)

    def views(self) -> tuple[GroupView, ...]:
        return tuple(view for group, _ in self._groups if (view := group.view()) is not None)

    def judge(self, rows: Rows) -> Judged:
        local = self._local(rows.time)
        first = 0 if self._groups else self._learn(rows, local)
        estimate, sd = np.full(rows.values.shape, np.nan), np.full(rows.values.shape, np.nan)
        score, reports = np.full(len(local), np.nan), []
        for group, columns in self._groups if first < len(local) else []:
            watched = group.watch(rows.time[first:], local[first:], rows.values[first:, columns])
            estimate[first:, columns], sd[first:, columns] = watched.expected, watched.sd
            score[first:] = np.fmax(score[first:], watched.score)
            reports += watched.reports
        half = ellipsoid_half_widths(sd**2)
        return Judged(estimate, estimate - half, estimate + half, score, reports)

    def _local(self, time: Ints) -> Ints:
        periods, period = np.unique(time // _ZONE_STEP, return_inverse=True)
        offsets = [
            to_datetime(each * _ZONE_STEP).astimezone(self._zone).utcoffset() for each in periods.tolist()
        ]
        seconds = np.array([offset.total_seconds() if offset else 0 for offset in offsets], np.int64)
        return time + seconds[period] * SECOND

    def _learn(self, rows: Rows, local: Ints) -> int:
        """Take the rows that belong to learning, and say how many of the batch that was."""
        settings, usable = self._settings, np.flatnonzero(np.isfinite(rows.values).any(axis=1))
        if not len(usable):
            return len(local)
        time = rows.time[usable]
        if self._first_time is None:
            self._first_time, self._last_time = int(time[0]), int(time[0]) - settings.step
        gaps = np.diff(time, prepend=self._last_time)
        # Meters slower than the step cover the time between their rows. An outage covers none.
        rhythm = np.minimum(gaps, np.concatenate([[self._last_gap], gaps[:-1]]))
        covered = self._covered + np.cumsum(np.where(rhythm > HOUR, 0, rhythm).clip(settings.step))
        enough = self._rows + np.arange(1, len(time) + 1) >= LEAST_ROWS
        if settings.learn_until is None:
            ends = np.flatnonzero(enough & (covered >= settings.learn)) + 1
        else:
            ends = np.flatnonzero(
                (self._rows + np.arange(len(time)) >= LEAST_ROWS) & (time > settings.learn_until)
            )
        count = int(ends[0]) if len(ends) else len(time)
        if count:
            self._waiting.append((local[usable[:count]], rows.values[usable[:count]]))
            self._rows, self._covered = self._rows + count, int(covered[count - 1])
            self._last_time, self._last_gap = int(time[count - 1]), int(gaps[count - 1])
        if len(ends) or sum(len(part[0]) for part in self._waiting) >= _BATCH_ROWS:
            self._store()
        if len(ends):
            self._form_groups()
        return int(usable[count]) if count < len(usable) else len(local)

    def _store(self) -> None:
        if self._waiting:
            local, values = (np.concatenate(column) for column in zip(*self._waiting, strict=True))
            number, follows = self._rows + np.arange(-len(local), 0), np.ones(len(local), bool)
            new = RollingMatrix(number, local, follows, values.astype(np.float32), np.isfinite(values))
            self._history = self._history.extended(new)
            self._waiting.clear()

    def _form_groups(self) -> None:
        settings = self._settings
        for name, columns in find_groups(self._meters, self._history).items():
            history, step = self._history.of_group(columns, settings.step)
            window = 2 * self._covered if settings.window is None else settings.window
            pace = Pace(
                step,
                max(window // step, LEAST_ROWS),
                settings.false_events * len(columns) / len(self._meters),
            )
            meters = [self._meters[column] for column in columns]
            self._groups.append((Group(name, meters, history, pace), columns))
            self._groups[-1][0].learn()
        self._history = RollingMatrix.empty(0)
