"""The relations that meters keep in each operating mode. A rare or unseen mode leans on those like it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from monitor.detect.conditional import Conditional, Model
from monitor.detect.layout import RELATIONS, Layout, Residuals
from monitor.domain.arrays import Bools, Floats, Ints

_BORROWED_ROWS = 30.0  # a mode takes this many rows' worth from its neighbours
_KINSHIP = 0.03  # the weight of a mode that differs by one switch
_RARE = 30.0  # a mode with so few rows has its variances doubled
_MOST_MODES = 48
_MOST_CACHED = 96


@dataclass(frozen=True, slots=True)
class Modes:
    """Sums of products of the rows in each combination of switches."""

    states: Bools
    grams: Floats  # one more than there are states: the last is of the rarest modes together

    @staticmethod
    def commonest(states: Bools) -> tuple[Bools, Ints]:
        """The modes to keep apart, and each row's position among them."""
        _, first, mode, counts = np.unique(
            _codes(states), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        return states[first[order[:_MOST_MODES]]], np.minimum(np.argsort(order), _MOST_MODES)[mode]

    @classmethod
    def gather(cls, rows: Floats, states: Bools, mode: Ints) -> Self:
        """Rows whose mode is negative are left out."""
        grams = np.zeros((len(states) + 1, rows.shape[1], rows.shape[1]))
        for each in np.unique(mode[mode >= 0]):
            members = rows[mode == each]
            grams[each] = members.T @ members
        return cls(states, grams)


class Relations:
    def __init__(self, layout: Layout, modes: Modes, switch_weight: Floats) -> None:
        self._layout, self._modes, self._switch_weight = layout, modes, switch_weight
        self._models: dict[bytes | None, Model] = {}
        self._conditionals: dict[tuple[bytes | None, bytes], Conditional] = {}

    @property
    def overall(self) -> Floats:
        """The mean products of all rows, with the noise floor."""
        return self._model(None).moments

    def floor_share(self) -> Floats:
        return self._model(self._modes.states[0]).whole.floor_share()

    def residuals(self, rows: Floats, states: Bools | None) -> Residuals:
        """Without `states`, by the relations that hold across all modes."""
        missing = np.isnan(rows)
        # A missing meter is estimated from the others alone, not from its own past.
        missing[:, : self._layout.timing.start] |= np.tile(
            missing[:, : self._layout.meters], self._layout.lags + 1
        )
        out = Residuals.unknown(len(rows), self._layout.meters)
        for which, conditional, known in self._alike(rows, states, missing):
            found = conditional.apply(known)
            out.z[which, RELATIONS], out.expected[which], out.sd[which], out.distance[which] = found
            out.doubt[which, RELATIONS] = conditional.doubt
        return out

    def draw(self, rows: Floats, states: Bools, noise: Floats) -> Floats:
        """Fill the holes with values as scattered as real ones, so that they teach no false certainty."""
        filled = rows[:, : self._layout.meters].copy()
        for which, conditional, known in self._alike(rows, states, np.isnan(rows)):
            holes = np.ix_(which, conditional.absent)
            filled[holes] = conditional.draw(known, noise[holes])
        return filled

    def _alike(
        self, rows: Floats, states: Bools | None, missing: Bools
    ) -> Iterator[tuple[Ints, Conditional, Floats]]:
        """The rows that share a mode and a pattern of holes."""
        kind = np.zeros(len(rows), np.int64) if states is None else _codes(states)
        if missing.any():
            rows, packed = np.where(missing, 0.0, rows), np.ascontiguousarray(np.packbits(missing, axis=1))
            kind = (
                kind * len(rows) + np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
            )
        order = np.argsort(kind, kind="stable")
        for which in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1) if len(rows) else []:
            state = None if states is None else states[which[0]]
            yield which, self._conditional(state, missing[which[0]]), rows[which]

    def _conditional(self, state: Bools | None, missing: Bools) -> Conditional:
        if not missing.any():
            return self._model(state).whole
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
            return Model(self._layout, grams.sum(axis=0), np.zeros_like(grams[0]), 1.0)
        distance = (self._modes.states != state) @ self._switch_weight
        own = grams[np.flatnonzero(distance == 0)].sum(axis=0)
        kin = np.tensordot(np.append(_KINSHIP**distance * (distance > 0), 0) + _KINSHIP**3, grams, 1)
        return Model(self._layout, own, kin * (_BORROWED_ROWS / kin[-1, -1]), 1 + _RARE / (own[-1, -1] + 1))


def _codes(states: Bools) -> Ints:
    codes: Ints = states @ (1 << np.arange(states.shape[1]))
    return codes


def _make_room(cache: dict[Any, Any]) -> None:
    if len(cache) >= _MOST_CACHED:
        del cache[next(iter(cache))]
