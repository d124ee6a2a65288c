"""Makes a replay's readings arrive as the daemon would get them, where loggers upload once a day."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Bools
from monitor.domain.errors import InputError
from monitor.domain.inputs import Input, Readings, Tick
from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.domain.times import to_datetime, to_instant
from monitor.domain.wording import name_some
from monitor.ingest.historian.history import SOURCE
from monitor.window.samples import Grid, Samples

Schedule = Mapping[time, Bools]  # the meters that upload at each local time of day
_STEP_ROWS = 200


def read_schedule(options: Iterable[str], meters: Sequence[Meter]) -> Schedule:
    """Each option is METERS@TIME, where METERS is a tag, a pattern of tags, a quantity or a group."""
    schedule: dict[time, Bools] = {}
    for option in options:
        name, _, clock = option.rpartition("@")
        try:
            at = datetime.strptime(clock if name else "", "%H:%M").time()
        except ValueError:
            raise InputError(
                f"--upload: {option!r} is not METERS@TIME: write it like pressure@06:00"
            ) from None
        named = np.array([name in (m.tag, m.quantity, m.group) or fnmatchcase(m.tag, name) for m in meters])
        if not named.any():
            tags = name_some([meter.tag for meter in meters])
            raise InputError(f"--upload: {name!r} is no meter's tag, quantity or group: the tags are {tags}")
        schedule[at] = named | schedule.get(at, False)
    return schedule


class Uploads:
    """Gives the inputs of each of the engine's steps, which must run by the wall clock."""

    def __init__(self, schedule: Schedule, settings: Settings) -> None:
        self._schedule, self._grid, self._zone = schedule, Grid.of(settings), ZoneInfo(settings.timezone)
        self._logged: Bools = np.any(list(schedule.values()), axis=0)
        self._held: list[Samples] = []
        self._due: dict[time, int] = {}  # when each upload is next made

    def steps(self, batches: Iterable[Readings]) -> Iterator[list[Input]]:
        """The batches are in order of time. What the loggers hold at the end goes in their next upload."""
        step: list[Input] = []
        for now, samples in self._by_row(batches):
            self._due = self._due or {at: self._next(at, now) for at in self._schedule}
            if min(self._due.values()) < now or len(step) >= 2 * _STEP_ROWS:
                yield step
                step = []
            while min(self._due.values()) < now:
                yield self._upload()
            logged = self._logged[samples.meter]
            self._held.append(samples[logged])
            step += [Tick(now), _readings(samples[~logged])]
        yield step
        while any(map(len, self._held)):
            yield self._upload()

    def _by_row(self, batches: Iterable[Readings]) -> Iterator[tuple[int, Samples]]:
        for batch in batches:
            samples, rows = Samples(batch.meter, batch.time, batch.value), self._grid.row(batch.time)
            for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows)) + 1) if len(rows) else ():
                yield int(self._grid.time(rows[own[0]])), samples[own]

    def _upload(self) -> list[Input]:
        at, now = min(self._due.items(), key=lambda each: each[1])
        self._due[at] = self._next(at, now + 1)
        held = Samples.join(self._held)
        theirs = self._schedule[at][held.meter]
        self._held = [held[~theirs]]
        return [Tick(now), _readings(held[theirs])]

    def _next(self, at: time, earliest: int) -> int:
        today = to_datetime(earliest).astimezone(self._zone).date()
        times = (to_instant(datetime.combine(today + timedelta(days), at, self._zone)) for days in (0, 1))
        return next(each for each in times if each >= earliest)


def _readings(samples: Samples) -> Readings:
    return Readings(SOURCE, samples.meter, samples.time, samples.value)
