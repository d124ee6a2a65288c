"""Two ways to choose new meters: the paper's, and the greatest fall in variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.layouts import Instant, Layouts
from monitor.network.observability import dominant
from monitor.spatial import spectrum

_EXCHANGE_PASSES = 3


class _View:
    """One instant, with the heads reduced to the directions that hold nearly all of their variance."""

    def __init__(self, instant: Instant, basis: Floats, candidates: Ints) -> None:
        self._instant, self._candidates = instant, candidates
        full = instant.with_heads(basis)
        self._heads = basis.T @ (full[: len(basis)] * instant.counted[:, None])
        self._basis, self._cross = basis * instant.counted[:, None], full[candidates]
        self._squares = np.einsum("ij,ij->i", self._cross, self._cross)
        self._overlaps: dict[int, tuple[Floats, Floats]] = {}

    def given(self, chosen: Sequence[int]) -> "_Given":
        instant = self._instant
        columns = instant.columns(chosen)
        for state, column in zip(chosen, columns.T, strict=True):
            if state not in self._overlaps:
                reduced = column[: len(self._basis)] @ self._basis
                self._overlaps[state] = reduced, self._cross @ reduced
        whitener = instant.whitener(chosen, columns)
        reduced, overlap = (
            whitener.T
            @ np.array([self._overlaps[state][part] for state in chosen]).reshape(len(chosen), size)
            for part, size in enumerate(self._cross.shape[::-1])
        )
        shared = whitener.T @ columns[self._candidates].T
        left = np.maximum(instant.variance[self._candidates] - (shared**2).sum(axis=0), 0.0)
        squares = self._squares + (shared * (reduced @ reduced.T @ shared - 2 * overlap)).sum(axis=0)
        spread = left + instant.noise[self._candidates]
        return _Given(
            self._heads - reduced.T @ reduced,
            squares / spread,
            lambda direction: (self._cross @ direction - (reduced @ direction) @ shared) ** 2 / spread,
        )


@dataclass(frozen=True, slots=True)
class _Given:
    """What is left once some meters are in place. The last two have an entry a candidate."""

    heads: Floats  # their covariance
    gain: Floats  # the fall in their summed variance
    along: Callable[
        [Floats], Floats
    ]  # the variance that it explains along a direction: cos² of its angle, scaled


class Rules:
    def __init__(self, layouts: Layouts, candidates: Ints, count: int) -> None:
        instants, nodes = layouts.instants, len(layouts.instants[0].counted)

        def summed(weights: Floats) -> Floats:
            total: Floats = np.sum(
                [each.with_heads(weights)[:nodes] * each.counted[:, None] for each in instants], axis=0
            )
            return total

        basis = dominant(summed, nodes, 96 + 3 * count, 3)[1]
        self._views = [_View(instant, basis, candidates) for instant in instants]
        self._layouts, self._candidates, self._count = layouts, candidates, count

    def by_direction(self) -> list[int]:
        """The paper's rule: find the least observed direction, add the meter nearest to it, and repeat."""
        chosen: list[int] = []
        for _ in range(self._count):
            left = [view.given(chosen) for view in self._views]
            weakest = spectrum(np.sum([each.heads for each in left], axis=0)).directions[:, -1]
            chosen.append(self._best(np.sum([each.along(weakest) for each in left], axis=0), chosen))
        return chosen

    def by_variance(self) -> list[int]:
        """Add the meter that lowers the variance most, repeat, then swap any that has become poor."""
        chosen: list[int] = []
        for _ in range(self._count):
            chosen.append(self._best(self._gains(chosen), chosen))
        for _ in range(_EXCHANGE_PASSES):
            before, rms = list(chosen), self._layouts.curve(chosen)[-1]
            for state in before:
                rest = [other for other in chosen if other != state]
                swapped = [*rest, self._best(self._gains(rest), rest)]
                if swapped[-1] != state and (lower := self._layouts.curve(swapped)[-1]) < rms:
                    chosen, rms = swapped, lower
            if chosen == before:
                break
        ranked: list[int] = []
        for _ in chosen:
            ranked.append(
                self._best(np.where(np.isin(self._candidates, chosen), self._gains(ranked), -np.inf), ranked)
            )
        return ranked

    def _gains(self, chosen: Sequence[int]) -> Floats:
        gains: Floats = np.sum([view.given(chosen).gain for view in self._views], axis=0)
        return gains

    def _best(self, scores: Floats, chosen: Sequence[int]) -> int:
        return int(self._candidates[np.argmax(np.where(np.isin(self._candidates, chosen), -np.inf, scores))])
