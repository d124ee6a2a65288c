"""Districts, and the account of their water. Flows are in m³/s, and NaN where unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import IntEnum, StrEnum
from math import nan
from typing import Self

import numpy as np

from monitor.domain.arrays import Ints, Singles


@dataclass(frozen=True, slots=True)
class Particulars:
    """A line of the districts table."""

    name: str
    properties: float = nan
    mains_km: float = nan
    night_use: float = nan


class Basis(StrEnum):
    """How a district came to be known."""

    TABLE = "table"
    MODEL = "model"
    FLOW = "flow"  # one that never stops was taken for its only inlet


@dataclass(frozen=True, slots=True)
class District:
    particulars: Particulars
    basis: Basis
    inlets: tuple[str, ...]
    parts: tuple[str, ...] = ()  # the names that events give to places within it
    problem: str = ""  # why its leakage is unknown, and the remedy
    served: bool = True  # unless a model has no customer in it, as around a tank

    @property
    def name(self) -> str:
        return self.particulars.name


class Figure(IntEnum):
    """Those of one day and district. The numbers are saved."""

    LISTED = 0  # 1 if it was a district on that day
    INFLOW = 1
    NIGHT_FLOW = 2
    LEAKAGE = 3  # the day's mean
    LOWER = 4
    UPPER = 5
    RISE = 6  # of leakage, above the best level that the district has held
    FILLED = 7  # the share of the metered water that was estimated


@dataclass(frozen=True, slots=True)
class Days:
    """Local days, oldest first, counted from the epoch."""

    names: tuple[str, ...]  # of the districts
    day: Ints
    figures: Singles  # days by figures by districts

    @classmethod
    def of(cls, names: tuple[str, ...], days: Sequence[tuple[int, Singles]]) -> Self:
        figures = np.array([each for _, each in days], np.float32).reshape(len(days), len(Figure), len(names))
        return cls(names, np.array([day for day, _ in days], np.int64), figures)


@dataclass(frozen=True, slots=True, eq=False)
class Accounts:
    """One object stands until another day closes, so what is made from it can be cached."""

    districts: tuple[District, ...]
    days: Days
    notes: tuple[str, ...] = ()  # what was assumed or left out


def to_date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(int(day))
