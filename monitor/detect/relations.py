"""The relations that meters keep in each operating mode, and how far a row is from them.

A row is the meters now, the meters at each lag, the profile's shapes and a constant. The weak directions of the
rows' Gram matrix are the relations. Its inverse weighs each by how tightly it holds, and so gives every meter's
estimate from any set of the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints

BORROWED_ROWS = 30.0  # a mode leans on this many rows' worth of its neighbours
KINSHIP = 0.03  # the weight of a mode that differs by one switch
MOST_LEVERAGE = 8.0
ODD = 1.0
USUAL_HOUR = 1.5
NOVEL = 0.0
CURVATURE = 0.6
RARE = 30.0
_MOST_MODES = 48
_MOST_CACHED = 96


class View(IntEnum):
    """What a meter is compared with."""

    STEP = 0  # the other meters and its own last values
    VIRTUAL = 1  # the other meters alone
    ROUTINE = 2  # the time of the week alone; for a tank, its rate of filling


@dataclass(frozen=True, slots=True)
class Layout:
    meters: int
    lags: int
    floor: Floats  # a variance for each column
    storage: Bools  # meters that add up a flow
    switched: Bools  # meters that define the mode, and so have no routine within it
    least_error: Floats  # that counts at all: a status is right or wrong, never a little off
    wander: Floats  # for each meter, a variance of its level that history is too short to show
    usual: Floats  # each meter's lowest and highest everyday values

    @property
    def blocks(self) -> Ints:
        """Each meter's columns."""
        return np.arange(self.meters)[:, None] + self.meters * np.arange(self.lags + 1)


@dataclass(frozen=True, slots=True)
class Residuals:
    z: Floats  # rows by views by meters, in standard deviations; NaN where the meter is missing
    expected: Floats  # of each meter from the others
    sd: Floats  # of that
    doubt: Floats  # the share of each z's variance that is due to other meters being missing
    distance: Floats  # squared, of each whole row

    @classmethod
    def unknown(cls, rows: int, meters: int) -> "Residuals":
        each, views = (rows, meters), (rows, len(View), meters)
        return cls(
            np.full(views, np.nan),
            np.full(each, np.nan),
            np.full(each, np.nan),
            np.zeros(views),
            np.zeros(rows),
        )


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
    def gather(cls, rows: Floats, states: Bools, mode: Ints) -> "Modes":
        grams = np.zeros((len(states) + 1, rows.shape[1], rows.shape[1]))
        for each in np.unique(mode):
            members = rows[mode == each]
            grams[each] = members.T @ members
        return cls(states, grams)


class Relations:
    def __init__(self, layout: Layout, modes: Modes, switch_weight: Floats) -> None:
        self.layout, self._modes, self._switch_weight = layout, modes, switch_weight
        self._total = modes.grams.sum(axis=0)
        self._models: dict[bytes | None, _Model] = {}
        self._solved: dict[tuple[bytes | None, bytes], _Solved] = {}

    @property
    def overall(self) -> Floats:
        """The mean products of all rows, with the noise floor."""
        return self._model(None).moments

    def residuals(self, rows: Floats, states: Bools | None) -> Residuals:
        """Without `states`, by the relations that hold across all modes."""
        out = Residuals.unknown(len(rows), self.layout.meters)
        for which, solved, known in self._alike(rows, states):
            out.z[which], out.expected[which], out.sd[which], out.distance[which] = solved.apply(known)
            out.doubt[which] = solved.doubt
        return out

    def draw(self, rows: Floats, states: Bools, noise: Floats) -> Floats:
        """Fill the holes with values as scattered as real ones, so that they teach no false certainty."""
        filled = rows[:, : self.layout.meters].copy()
        for which, solved, known in self._alike(rows, states, keep_own_past=True):
            holes = np.ix_(which, solved.absent)
            filled[holes] = solved.draw(known, noise[holes])
        return filled

    def routine_likeness(self) -> Floats:
        commonest = self._model(self._modes.states[0])
        shared = commonest.routine.T @ commonest.moments @ commonest.routine
        likeness: Floats = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))
        return likeness

    def systematic_share(self) -> Floats:
        """Views by meters: the share of each z's spread that is the noise floor, which averaging does not reduce."""
        commonest = self._model(self._modes.states[0]).whole
        return np.sqrt(self.layout.floor @ commonest.weights**2).reshape(len(View), -1)

    def _alike(
        self, rows: Floats, states: Bools | None, keep_own_past: bool = False
    ) -> Iterator[tuple[Ints, "_Solved", Floats]]:
        """The rows that share a mode and a pattern of holes."""
        missing = np.isnan(rows)
        kind = np.zeros(len(rows), np.int64) if states is None else _codes(states)
        if missing.any():
            if not keep_own_past:
                lagged = self.layout.meters * (self.layout.lags + 1)
                missing[:, :lagged] |= np.tile(missing[:, : self.layout.meters], self.layout.lags + 1)
            rows = np.where(missing, 0.0, rows)
            packed = np.ascontiguousarray(np.packbits(missing, axis=1))
            kind = (
                kind * len(rows) + np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
            )
        order = np.argsort(kind, kind="stable")
        for which in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
            yield (
                which,
                self._solve(None if states is None else states[which[0]], missing[which[0]]),
                rows[which],
            )

    def _solve(self, state: Bools | None, missing: Bools) -> "_Solved":
        model = self._model(state)
        if not missing.any():
            return model.whole
        key = (None if state is None else state.tobytes(), missing.tobytes())
        if key not in self._solved:
            _make_room(self._solved)
            self._solved[key] = _Solved(model, missing)
        return self._solved[key]

    def _model(self, state: Bools | None) -> "_Model":
        key = None if state is None else state.tobytes()
        if key not in self._models:
            _make_room(self._models)
            self._models[key] = self._fit(state)
        return self._models[key]

    def _fit(self, state: Bools | None) -> "_Model":
        if state is None or not len(state):
            return _Model(self.layout, self._total, np.zeros_like(self._total), 1.0)
        grams, distance = self._modes.grams, (self._modes.states != state) @ self._switch_weight
        own = grams[np.flatnonzero(distance == 0)].sum(axis=0)
        kin = np.tensordot(np.append(KINSHIP**distance * (distance > 0), 0) + KINSHIP**3, grams, 1)
        return _Model(self.layout, own, kin * (BORROWED_ROWS / kin[-1, -1]), 1 + RARE / (own[-1, -1] + 1))


class _Model:
    def __init__(self, layout: Layout, own: Floats, borrowed: Floats, rarity: float) -> None:
        self.layout = layout
        self.rows = float(own[-1, -1] + borrowed[-1, -1])
        self.moments = (own + borrowed) / self.rows + np.diag(layout.floor)
        blocks = layout.blocks
        self.moments[blocks[:, :, None], blocks[:, None, :]] += layout.wander[:, None, None]
        self.precision = np.linalg.inv(self.moments)
        fitted = float((self.precision * own).sum()) / self.rows
        self.fitted = max(fitted, 0.5 * len(own))
        self.inflation = rarity * self.rows / max(self.rows - fitted, 1.0)
        self.timing = np.linalg.inv(self.moments[blocks.size :, blocks.size :])
        self.routine = self._routine() / np.sqrt(rarity)

    @cached_property
    def whole(self) -> "_Solved":
        return _Solved(self, np.zeros(len(self.moments), bool))

    def _routine(self) -> Floats:
        blocks, moments = self.layout.blocks, self.moments
        lagged, meter = blocks.size, np.arange(len(blocks))
        by_time = self.timing @ moments[lagged:, :lagged]
        left = moments[blocks[:, :, None], blocks[:, None, :]] - np.einsum(
            "cja,cjb->jab", by_time[:, blocks], moments[lagged:, blocks]
        )
        rate = np.linalg.inv(left)[:, 0]
        plain = np.eye(blocks.shape[1])[0] / np.sqrt(left[:, 0, :1])
        weights = np.zeros((len(moments), len(blocks)))
        weights[blocks, meter[:, None]] = np.where(
            self.layout.storage[:, None], rate / np.sqrt(rate[:, :1]), plain
        )
        weights[lagged:] = -by_time @ weights[:lagged]
        return weights / (1 + (len(moments) - lagged) / self.rows)


class _Solved:
    """One mode's model with some columns missing."""

    def __init__(self, model: _Model, missing: Bools) -> None:
        layout, precision = model.layout, model.precision
        meters, blocks = layout.meters, layout.blocks
        self._blocks, self._rows, self._inflation = blocks, model.rows, model.inflation
        self._timing, self._typical = model.timing, model.fitted
        self._least_error, self._usual = layout.least_error, layout.usual
        gone = np.flatnonzero(missing)
        self.absent = gone[gone < meters]
        scatter = np.linalg.inv(precision[np.ix_(gone, gone)])
        guess = -precision[:, gone] @ scatter
        self._guess, self._scatter = (
            guess[:, : len(self.absent)],
            scatter[: len(self.absent), : len(self.absent)],
        )
        if len(gone):
            precision = precision + guess @ precision[gone]
            precision[gone], precision[:, gone] = 0.0, 0.0
            precision[gone, gone] = 1.0
        self._precision, self._routine = precision, model.routine
        self._own = np.linalg.inv(precision[blocks[:, :, None], blocks[:, None, :]])
        self.variance = np.stack([1 / precision.diagonal()[:meters], self._own[:, 0, 0], np.ones(meters)])
        self._untested = np.stack([missing[:meters]] * len(View))
        self._untested[View.ROUTINE] |= layout.switched | (layout.storage & missing[blocks].any(axis=1))
        self.variance[View.VIRTUAL, self.absent] = self._scatter.diagonal()
        self.doubt = np.maximum(1 - model.whole.variance / self.variance, 0.0) if len(gone) else 0.0

    @property
    def weights(self) -> Floats:
        """Columns by views and meters: a row times these is its z."""
        step = self._precision[:, : len(self._blocks)]
        virtual = np.einsum("cjb,jb->cj", self._precision[:, self._blocks], self._own[:, 0])
        return np.hstack([step * self.variance[0] ** 0.5, virtual / self.variance[1] ** 0.5, self._routine])

    def apply(self, rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        meters, span = self._blocks.shape
        pull = rows @ self._precision
        distance = np.einsum("ij,ij->i", pull, rows)
        own_pull = pull[:, : meters * span].reshape(-1, span, meters).transpose(2, 0, 1)
        own_error = own_pull @ self._own
        step, error = pull[:, :meters] * np.sqrt(self.variance[View.STEP]), own_error[:, :, 0].T
        # An estimate is less sure where the others are far from what the baseline has seen.
        step_spread = self._spread(distance[:, None] - step**2)
        sd = self._spread(distance[:, None] - np.einsum("jna,jna->nj", own_error, own_pull))
        sd *= np.sqrt(self.variance[View.VIRTUAL])
        expected = rows[:, :meters] - error
        expected[:, self.absent] = rows @ self._guess
        # Head loss is not linear in flow, so the relations are less sure beyond the everyday range.
        bend = CURVATURE * np.maximum(np.maximum(self._usual[0] - expected, expected - self._usual[1]), 0)
        sd = np.hypot(sd, bend)
        step_spread = np.hypot(step_spread, bend / np.sqrt(self.variance[View.VIRTUAL]))
        # A pump that keeps its hours ties the time of day into its mode's relations. At another hour they are a guess.
        shapes = rows[:, meters * span :]
        odd_hour = np.einsum("ij,ij->i", shapes @ self._timing, shapes)[:, None] / len(self._timing) - USUAL_HOUR
        odd_hour = np.sqrt(1 + np.clip(ODD * odd_hour, 0, MOST_LEVERAGE))
        sd, step_spread = sd * odd_hour, step_spread * odd_hour
        z = np.stack([step / step_spread, error / sd, rows @ self._routine / odd_hour], axis=1)
        z *= (np.abs(error) >= self._least_error)[:, None]
        z[:, self._untested] = np.nan
        return z, expected, sd, distance

    def draw(self, rows: Floats, noise: Floats) -> Floats:
        return rows @ self._guess + noise @ np.linalg.cholesky(self._scatter).T

    def _spread(self, distance: Floats) -> Floats:
        spread: Floats = np.sqrt(self._inflation * (1 + np.clip(distance / self._rows + NOVEL * np.maximum(distance - 1.3 * self._typical, 0), 0, MOST_LEVERAGE)))
        return spread


def _codes(states: Bools) -> Ints:
    codes: Ints = states @ (1 << np.arange(states.shape[1]))
    return codes


def _make_room(cache: dict[Any, Any]) -> None:
    if len(cache) >= _MOST_CACHED:
        del cache[next(iter(cache))]
