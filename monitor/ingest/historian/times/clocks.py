"""What a clock showed, as instants."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from monitor.domain.arrays import Ints
from monitor.domain.times import DAY
from monitor.ingest.historian.times.dates import Dates

UNSTAMPED = np.iinfo(np.int64).min
IMPOSSIBLE = UNSTAMPED + 1  # the clocks jumped over this time in spring
_EITHER_HOUR: tuple[Literal["earliest", "latest"], ...] = ("earliest", "latest")


@dataclass(frozen=True, slots=True)
class Times:
    """The two differ only in the hour that comes twice in autumn."""

    early: Ints
    late: Ints


def to_utc(dates: Dates, timezone: int | str) -> Times:
    """The zone is a fixed offset or a name."""
    fixed = timezone if isinstance(timezone, int) else 0
    time = (dates.clock - dates.offset.fill_null(fixed)).fill_null(UNSTAMPED).to_numpy()
    if isinstance(timezone, int) or timezone == "UTC" or not dates.offset.has_nulls():
        return Times(time, time)
    rows = np.flatnonzero((time != UNSTAMPED) & dates.offset.is_null().to_numpy())
    clock, early = time[rows], time.copy()
    # On most days the zone has one offset, which is far quicker to subtract than to look up for each row.
    day = clock // DAY
    starts = np.flatnonzero(np.diff(day, prepend=day[:1] - 1))
    ends, counts = (
        np.stack([day[starts] * DAY, (day[starts] + 1) * DAY - 1]),
        np.diff(starts, append=len(day)),
    )
    offsets = (ends - _look_up(ends.ravel(), timezone).reshape(2, *ends.shape)).reshape(4, len(starts))
    early[rows] = clock - offsets[0].repeat(counts)
    if (steady := (offsets == offsets[0]).all(axis=0)).all():
        return Times(early, early)
    late, changing = early.copy(), rows[~steady.repeat(counts)]
    early[changing], late[changing] = _look_up(time[changing], timezone)
    return Times(early, late)


def _look_up(clock: Ints, timezone: str) -> Ints:
    local = pl.first().cast(pl.Datetime("us")).dt
    both = pl.DataFrame({"clock": clock}).select(
        local.replace_time_zone(timezone, ambiguous=which, non_existent="null").cast(pl.Int64).alias(which)
        for which in _EITHER_HOUR
    )
    return both.fill_null(IMPOSSIBLE).to_numpy().T
