"""One change that the ledger knows of, and the courses that its size may take."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.ledger.periods import Window

_SMALLEST = 0.3  # of the usual size: a smaller one may yet grow as much
_UNKNOWN, _KNOWN, _FIRST, _PART_DAY = 1.5, 0.3, 0.05, 0.35  # standard deviations, as shares of its size
_WALK = 0.01  # the same, in a day
_RISE, _BEND = (5.0, 60.0), 20.0  # days in which a leak grows to its size, and in which its growth changes


@dataclass(slots=True, eq=False)
class Entry:
    """Sizes are in its column's units, and days are since 1970. Only an outflow at a node is a leak."""

    name: str
    column: int
    onset: float
    found: int
    creeps: bool
    size: float  # lately, or as it ended
    peak: float
    grown: float | None = None  # when one that creeps stopped growing
    end: float | None = None
    over: bool = False  # its end is borne out
    measured: float = 0.0  # its size, if that is known from the judge's rows or from days that have gone
    claimed: float = 0.0  # the size that the judge gave it, if it did
    odds: float = 0.0  # that it is there at all
    best: float = 0.0  # the greatest that those have been
    share: float = 0.0  # of those, that a leak has
    sure: bool = False
    rivals: list[int] = field(default_factory=list)  # the likeliest columns, its own first
    chances: list[float] = field(default_factory=list)
    places: list[int] = field(default_factory=list)  # the columns that it has been put at, the central first
    votes: list[float] = field(default_factory=list)  # their chances, weighed by each day's odds
    times: list[float] = field(default_factory=list)  # at which it had these sizes
    sizes: list[float] = field(default_factory=list)

    @classmethod
    def known(cls, name: str, column: int, onset: float, found: int) -> Self:
        return cls(
            name,
            column,
            onset,
            found,
            False,
            0.0,
            0.0,
            share=1.0,
            rivals=[column],
            chances=[1.0],
            places=[column],
            votes=[1.0],
        )

    def claim(self, size: float, sudden: bool) -> None:
        """The rows measure a burst well, and what grows only roughly."""
        self.claimed = self.size = self.peak = size
        self.measured = size * sudden
        self.times, self.sizes = [self.onset], [size]

    def path(self, window: Window) -> Floats:
        """Its mean size in each period, as last fitted."""
        touched = (window.days + 1 > self.onset) & (window.days < (self.end or np.inf))
        path: Floats = np.interp(window.middles, self.times, self.sizes) * (window.mean(touched) > 0)
        return path

    def prior(self, window: Window) -> tuple[Floats, Floats]:
        """The mean of its size in each period, and columns that give the covariance about it."""
        start, stop = np.maximum(window.days, self.onset), np.minimum(window.days + 1, self.end or np.inf)
        running, size = (stop - start).clip(0), max(self.peak, _SMALLEST)
        share, days = window.mean(running), (start + stop) / 2 - max(self.onset, window.days[0])
        age = window.mean(running * days) / share.clip(1e-9)
        if self.creeps:
            growing = days.clip(max=(self.grown or np.inf) - max(self.onset, window.days[0]))
            grown = window.mean(running * growing) / share.clip(1e-9)
            early, late = np.minimum.outer(grown, grown), np.maximum.outer(grown, grown)
            rise, age = np.clip(grown.max(), *_RISE), (age - grown).clip(0)
            kernel = (early * late + early**2 * (3 * late - early) / 6 / _BEND) / rise**2 + _FIRST**2
        else:
            # Days that have no beginning in them cannot tell its size from the model's errors.
            first = _FIRST if self.onset < window.days[0] else _KNOWN if self.measured else _UNKNOWN
            kernel = np.full((len(age),) * 2, first**2)
        kernel += _WALK**2 * np.minimum.outer(age, age)
        # It began or ended partway through a day.
        edges = np.isin(window.days, np.floor([self.end or -1, -1 if self.creeps else self.onset]))
        kernel = kernel * np.outer(share, share) + np.diag((_PART_DAY * window.mean(edges)) ** 2)
        values, vectors = np.linalg.eigh(kernel)
        kept = values > 1e-5 * values[-1]
        return self.measured * share, size * (vectors[:, kept] * np.sqrt(values[kept]))[:, ::-1]
