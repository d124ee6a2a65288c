"""The relations that meters keep in each operating mode. A rare or unseen mode leans on those like it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.baseline.layout import Deviations, Layout
from monitor.baseline.mode import Mode
from monitor.baseline.packing import Packing
from monitor.domain.arrays import Bools, Floats, Ints

_BORROWED_ROWS = 30.0  # a mode takes this many rows' worth from its neighbours
_KINSHIP = 0.03  # the weight of a mode that differs by one switch
_RARE = 30.0  # a mode with so few rows has its variances doubled
_MOST_MODES = 48
_MOST_CACHED = 64


@dataclass(frozen=True, slots=True)
class Grams:
    """Sums of products of the rows in each combination of switches."""

    packing: Packing
    states: Bools
    sums: Floats  # one for each state and then, if there were too many, one of the rarest modes together

    @staticmethod
    def commonest(states: Bools) -> tuple[Bools, Ints]:
        """The modes to keep apart, and each row's position among them."""
        _, first, mode, counts = np.unique(
            _codes(states), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        return states[first[order[:_MOST_MODES]]], np.minimum(np.argsort(order), _MOST_MODES)[mode]

    @classmethod
    def gather(cls, packing: Packing, states: Bools, rows: Floats, mode: Ints, which: Ints) -> Self:
        """From only those rows."""
        sums = np.zeros((mode.max() + 1, packing.size))
        for alike in _sorted_by(mode[which]):
            sums[mode[which[alike[0]]]] = packing.products(rows.take(which[alike], axis=0))
        return cls(packing, states, sums)


class Relations:
    def __init__(self, layout: Layout, grams: Grams, switch_weight: Floats) -> None:
        self._layout, self._grams, self._switch_weight = layout, grams, switch_weight
        self._modes: dict[bytes, Mode] = {}

    @cached_property
    def overall(self) -> Floats:
        """The mean products of all rows, with the noise floor."""
        return self._grams.packing.means(self._grams.sums.sum(axis=0))

    def floor_share(self) -> Floats:
        return self._modes_of(self._grams.states[:1])[0].floor_share()

    def residuals(self, rows: Floats, states: Bools) -> Deviations:
        """With no columns of `states`, by the relations across all modes. The routine view is left blank."""
        meters = self._layout.meters
        out, missing = Deviations.blank(len(rows), meters), np.isnan(rows)
        # A missing meter is estimated from the others alone, not from its own past.
        for lagged in range(meters, self._layout.timing.start, meters):
            missing[:, lagged : lagged + meters] |= missing[:, :meters]
        rows, order = _patched(rows, missing)
        for mode, which in self._alike(states, order):
            mode.residuals(rows, missing, which, out)
        return out

    def apply(self, rows: Floats, states: Bools, which: Ints, out: Deviations) -> None:
        """Write the residuals of those rows, which have no holes."""
        missing = np.zeros(rows.shape, bool)
        for mode, alike in self._alike(states, which):
            mode.residuals(rows, missing, alike, out)

    def departures(self, rows: Floats, states: Bools) -> Floats:
        """Each meter's distance from what the time and the mode foretell."""
        departures = rows[:, : self._layout.meters].copy()
        for mode, which in self._alike(states, np.arange(len(rows))):
            departures[which] -= rows[which, self._layout.timing] @ mode.static[0]
        return departures

    def covariances(self, states: Bools) -> list[Floats]:
        """Of those distances, in each of a few rows."""
        return [mode.static[1] for mode in self._modes_of(states)]

    def draw(self, rows: Floats, states: Bools, noise: Floats) -> Floats:
        """Fill the holes with values as scattered as real ones, so that they teach no false certainty."""
        filled, missing = np.empty(noise.shape), np.isnan(rows)
        rows, order = _patched(rows, missing)
        for mode, which in self._alike(states, order):
            filled[which] = mode.drawn(rows, missing, which, noise)
        return filled

    def _alike(self, states: Bools, which: Ints) -> Iterator[tuple[Mode, Ints]]:
        kinds = [which[alike] for alike in _sorted_by(_codes(states[which]))]
        for first in range(0, len(kinds), _MOST_CACHED):
            some = kinds[first : first + _MOST_CACHED]
            yield from zip(self._modes_of(states[[rows[0] for rows in some]]), some, strict=True)

    def _modes_of(self, states: Bools) -> list[Mode]:
        keys = [state.tobytes() for state in states]
        if new := [at for at, key in enumerate(keys) if key not in self._modes]:
            self._modes.update(zip([keys[at] for at in new], self._fit(states[new]), strict=True))
        modes = [self._modes[key] for key in keys]
        while len(self._modes) > _MOST_CACHED:
            del self._modes[next(iter(self._modes))]
        return modes

    def _fit(self, states: Bools) -> Iterator[Mode]:
        """Several at once, so that all the modes' sums are read only once."""
        packing, grams, known = self._grams.packing, self._grams.sums, self._grams.states
        if not states.shape[1]:
            whole = grams.sum(axis=0)
            yield Mode(self._layout, packing, whole, whole, 1.0)
            return
        distance = np.full((len(states), len(grams)), np.inf)
        distance[:, : len(known)] = (known != states[:, None]) @ self._switch_weight
        kinship = _KINSHIP**distance * (distance > 0) + _KINSHIP**3
        shares = (distance == 0) + kinship * (_BORROWED_ROWS / (kinship @ packing.rows(grams)))[:, None]
        for same, gram in zip(distance == 0, shares @ grams, strict=True):
            own = grams[np.argmax(same)] if same.any() else np.zeros_like(gram)
            yield Mode(self._layout, packing, own, gram, 1 + _RARE / (float(packing.rows(own)) + 1))


def _codes(states: Bools) -> Ints:
    codes: Ints = states @ (1 << np.arange(states.shape[1]))
    return codes


def _sorted_by(kind: Ints) -> list[Ints]:
    """The positions of each kind."""
    order = kind.argsort(kind="stable")
    ordered = kind[order]
    ends = [*(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(kind)]
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False) if end > start]


def _patched(rows: Floats, missing: Bools) -> tuple[Floats, Ints]:
    """With zeros in the holes, and an order that brings rows with the same holes together."""
    if not missing.any():
        return rows, np.arange(len(rows))
    return np.where(missing, 0.0, rows), np.lexsort(np.packbits(missing, axis=1).T)
