"""The relations that meters keep in each operating mode. A rare or unseen mode leans on those like it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from monitor.detect.conditional import Conditional, Model, moments
from monitor.detect.layout import Layout, Residuals
from monitor.domain.arrays import Bools, Floats, Ints

_BORROWED_ROWS = 30.0  # a mode takes this many rows' worth from its neighbours
_KINSHIP = 0.03  # the weight of a mode that differs by one switch
_RARE = 30.0  # a mode with so few rows has its variances doubled
_MOST_MODES = 48
_MOST_CACHED = 32


@dataclass(frozen=True, slots=True)
class Modes:
    """Sums of products of the rows in each combination of switches."""

    states: Bools
    grams: Floats  # one for each state and then, if there were too many, one of the rarest modes together

    @staticmethod
    def commonest(states: Bools) -> tuple[Bools, Ints]:
        """The modes to keep apart, and each row's position among them."""
        _, first, mode, counts = np.unique(
            _codes(states), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        return states[first[order[:_MOST_MODES]]], np.minimum(np.argsort(order), _MOST_MODES)[mode]

    @classmethod
    def gather(cls, states: Bools, rows: Floats, mode: Ints, which: Ints) -> Self:
        """From only those rows."""
        grams = np.zeros((mode.max() + 1, rows.shape[1], rows.shape[1]))
        for alike in _sorted_by(mode[which]):
            members = rows.take(which[alike], axis=0)
            np.matmul(members.T, members, out=grams[mode[which[alike[0]]]])
        return cls(states, grams)


class Relations:
    def __init__(self, layout: Layout, modes: Modes, switch_weight: Floats) -> None:
        self._layout, self._modes, self._switch_weight = layout, modes, switch_weight
        self._models: dict[bytes | None, Model] = {}
        self._conditionals: dict[tuple[bytes | None, bytes], Conditional] = {}

    @property
    def overall(self) -> Floats:
        """The mean products of all rows, with the noise floor."""
        return moments(self._layout, self._modes.grams.sum(axis=0))

    def floor_share(self) -> Floats:
        return self._model(self._modes.states[0]).floor_share()

    def residuals(self, rows: Floats, states: Bools | None) -> Residuals:
        """Without `states`, by the relations that hold across all modes. The routine view is left blank."""
        out, missing = Residuals.blank(len(rows), self._layout.meters), np.isnan(rows)
        # A missing meter is estimated from the others alone, not from its own past.
        for lagged in self._layout.blocks[1:, 0]:
            missing[:, lagged : lagged + self._layout.meters] |= missing[:, : self._layout.meters]
        for which, conditional in self._alike(states, missing):
            conditional.apply(rows.take(which, axis=0), which, out)
        return out

    def apply(self, rows: Floats, states: Bools, which: Ints, out: Residuals) -> None:
        """Write the residuals of those rows, which have no holes."""
        for alike in _sorted_by(_codes(states[which])):
            conditional = self._conditional(states[which[alike[0]]], np.zeros(rows.shape[1], bool))
            conditional.apply(rows.take(which[alike], axis=0), which[alike], out)

    def draw(self, rows: Floats, states: Bools, noise: Floats) -> Floats:
        """Fill the holes with values as scattered as real ones, so that they teach no false certainty."""
        filled = rows[:, : self._layout.meters].copy()
        for which, conditional in self._alike(states, np.isnan(rows)):
            if len(conditional.absent):
                holes = np.ix_(which, conditional.absent)
                filled[holes] = conditional.draw(rows[which], noise[holes])
        return filled

    def _alike(self, states: Bools | None, missing: Bools) -> Iterator[tuple[Ints, Conditional]]:
        """The rows that share a mode and a pattern of holes."""
        kind = np.zeros(len(missing), np.int64) if states is None else _codes(states) * (len(missing) + 1)
        if missing.any():
            holed = np.flatnonzero(missing.any(axis=1))
            packed = np.packbits(missing[holed], axis=1)
            kind[holed] += 1 + np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        for which in _sorted_by(kind):
            yield which, self._conditional(None if states is None else states[which[0]], missing[which[0]])

    def _conditional(self, state: Bools | None, missing: Bools) -> Conditional:
        key = (None if state is None else state.tobytes(), missing.tobytes())
        if key not in self._conditionals:
            _make_room(self._conditionals)
            self._conditionals[key] = Conditional(self._model(state), missing)
        return self._conditionals[key]

    def _model(self, state: Bools | None) -> Model:
        key = state.tobytes() if state is not None and len(state) else None
        if key not in self._models:
            _make_room(self._models)
            self._models[key] = self._fit(state)
        return self._models[key]

    def _fit(self, state: Bools | None) -> Model:
        grams = self._modes.grams
        if state is None or not len(state):
            whole = grams.sum(axis=0)
            return Model(self._layout, whole, whole, 1.0)
        distance = np.full(len(grams), np.inf)
        distance[: len(self._modes.states)] = (self._modes.states != state) @ self._switch_weight
        kinship, same = _KINSHIP**distance * (distance > 0) + _KINSHIP**3, np.flatnonzero(distance == 0)
        shares = (distance == 0) + kinship * (_BORROWED_ROWS / (kinship @ grams[:, -1, -1]))
        gram = (shares @ grams.reshape(len(grams), -1)).reshape(grams[0].shape)
        own = grams[same[0]] if len(same) else np.zeros_like(gram)
        return Model(self._layout, own, gram, 1 + _RARE / (own[-1, -1] + 1))


def _codes(states: Bools) -> Ints:
    codes: Ints = states @ (1 << np.arange(states.shape[1]))
    return codes


def _sorted_by(kind: Ints) -> list[Ints]:
    """The positions of each kind."""
    order = kind.argsort(kind="stable")
    ordered = kind[order]
    ends = [*(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(kind)]
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False) if end > start]


def _make_room(cache: dict[Any, Any]) -> None:
    if len(cache) >= _MOST_CACHED:
        del cache[next(iter(cache))]
