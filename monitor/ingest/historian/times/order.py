"""Whether a file's dates have the day or the month first."""

import re

import numpy as np
import polars as pl

from monitor.domain.arrays import Ints
from monitor.domain.errors import InputError
from monitor.domain.times import HOUR
from monitor.ingest.historian.times.dates import ORDERS, Dates
from monitor.ingest.historian.times.stray_stamps import distinct
from monitor.tables import Table

_MOST_STAMPS = 100_000  # past that, only their hours are kept


class UnsettledOrderError(InputError):
    """Day and month could be either way round."""


class DateOrder:
    """The order that reads more stamps or, failing that, in which time runs on clearly more evenly."""

    def __init__(self, heading: str, given: str | None) -> None:
        forms = {"dmy": r"dd\Wmm\Wyy", "mdy": r"mm\Wdd\Wyy"}
        self._hinted = next((order for order in ORDERS if re.search(forms[order], heading.lower())), None)
        self._given = given
        self._read = dict.fromkeys(ORDERS, 0)
        self._seen = dict.fromkeys(ORDERS, np.empty(0, np.int64))  # while they read equally many
        self._grain = 1
        self._assumed: set[str] = set()
        self._doubt: InputError | None = None
        self._denial: InputError | None = None  # of the given order

    @property
    def chosen(self) -> str:
        """Empty if it is no matter."""
        return (self._given or self._shown() or self._hinted or ORDERS[0]) if self._doubt else ""

    @property
    def revised(self) -> bool:
        return bool(self._assumed - {self.chosen})

    def choose(self, piece: Table, cells: pl.Series, readings: dict[str, Dates]) -> Dates:
        """The cells are those of the piece's time columns, one after another."""
        for order in ORDERS:
            self._read[order] += readings[order].clock.count()
        if self._read["dmy"] == self._read["mdy"]:
            self._remember(readings)
        differ = readings["dmy"].clock.ne_missing(readings["mdy"].clock)
        if not differ.any():
            return readings["dmy"]

        def blame(rows: pl.Series, problem: str) -> InputError:
            at = rows.arg_true()[0]
            return piece.error(f"{cells[at]!r} {problem}", at % len(piece.lines))

        remedy = "give --date-order dmy or --date-order mdy"
        self._doubt = self._doubt or blame(differ, f"may have the day or the month first: {remedy}")
        if (
            self._given
            and not self._denial
            and (unread := differ & readings[self._given].clock.is_null()).any()
        ):
            remedy = f"give --date-order {_other(self._given)}"
            self._denial = blame(unread, f"is not a date in the order {self._given}: {remedy}")
        self._assumed.add(chosen := self.chosen)
        return readings[chosen]

    def check(self) -> None:
        """Call at the file's end."""
        if self._given and self._denial and self._read[self._given] < self._read[_other(self._given)]:
            raise self._denial
        if self._doubt and not (self._given or self._shown() or self._hinted):
            raise UnsettledOrderError(*self._doubt.args)

    def _remember(self, readings: dict[str, Dates]) -> None:
        if len(self._seen["dmy"]) > _MOST_STAMPS:
            self._grain = HOUR
        for order in ORDERS:
            clock = np.append(self._seen[order], readings[order].clock.drop_nulls().to_numpy())
            self._seen[order] = distinct(clock // self._grain * self._grain)

    def _shown(self) -> str | None:
        if self._read["dmy"] != self._read["mdy"]:
            return max(ORDERS, key=self._read.__getitem__)
        jumps = {order: _unevenness(np.diff(self._seen[order])) for order in ORDERS}
        # Read the wrong way round, each midnight is a jump of a month.
        return min(ORDERS, key=jumps.__getitem__) if abs(jumps["dmy"] - jumps["mdy"]) > np.log(5) else None


def _other(order: str) -> str:
    return ORDERS[1 - ORDERS.index(order)]


def _unevenness(gaps: Ints) -> float:
    if not len(gaps):
        return 0.0
    return float(np.log(np.maximum(gaps / np.quantile(gaps, 0.5, method="lower"), 1)).sum())
