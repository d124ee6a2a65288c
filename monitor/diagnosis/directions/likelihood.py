"""Which direction a change lies in: one likelihood ratio, (gᵀΣ⁻¹r)² / gᵀΣ⁻¹g, for every signature g.

That is the paper's angular metric. A hypothesis is an error in one meter, or one of a source's candidates
taken upwards or downwards. They compete with a change in no known direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.diagnosis import tuning
from monitor.diagnosis.source import Candidates, Observation
from monitor.diagnosis.tuning import AT_ONCE_PRICE, BORNE_OUT, LOOSE, MISFIT
from monitor.domain.arrays import Bools, Floats, Ints

_MOST_AT_ONCE = 3
_SHORTLIST = 8  # learned signatures that are worth the cost of allowing for their misfit


@dataclass(frozen=True, slots=True)
class Weighed:
    """Log odds for each meter, then each candidate upwards, then each downwards."""

    odds: Floats
    unexplained: float
    beside: list[int]  # the meters that went wrong at the same time
    moved: Floats  # each meter's change, in standard deviations


@dataclass(frozen=True)
class _Whitened:
    """An observation in information form, which a hypothesis can be taken out of."""

    residual: Floats
    precision: Floats
    signatures: Floats  # with the meters' own axes first
    dof: int

    @classmethod
    def of(cls, observation: Observation) -> Self:
        seen, residual = np.isfinite(observation.residual), np.nan_to_num(observation.residual)
        covariance = (observation.covariance + np.diag((MISFIT * residual) ** 2))[np.ix_(seen, seen)]
        unit = np.outer(*[covariance.diagonal() ** -0.5] * 2)
        precision = np.zeros((len(seen), len(seen)))
        precision[np.ix_(seen, seen)] = np.linalg.inv(covariance * unit) * unit
        return cls(
            residual, precision, np.vstack([np.eye(len(seen)), observation.signatures]), int(seen.sum())
        )

    @property
    def energy(self) -> float:
        return float(self.residual @ self.precision @ self.residual)

    @cached_property
    def angles(self) -> tuple[Floats, Floats]:
        """gᵀΣ⁻¹r and gᵀΣ⁻¹g."""
        pulled = self.signatures @ self.precision
        return pulled @ self.residual, np.einsum("ij,ij->i", pulled, self.signatures).clip(0)

    def without(self, row: int, lead: int, restraint: float) -> Self:
        """With a cause of that signature allowed for, at its apparent size."""
        shared, inner = _allowance(self.residual, self.precision, self.signatures[row], lead, restraint)
        return replace(self, precision=self.precision - shared @ np.linalg.solve(inner, shared.T))


def size_along(signature: Floats, observation: Observation) -> float:
    """gᵀΣ⁻¹r / gᵀΣ⁻¹g, or NaN if none of its meters was read."""
    whitened = _Whitened.of(observation)
    pulled = whitened.precision @ signature
    return float(pulled @ whitened.residual / length) if (length := pulled @ signature) > 0 else np.nan


def _allowance(
    residual: Floats, precision: Floats, signature: Floats, lead: int, restraint: float
) -> tuple[Floats, Floats]:
    """Σ⁻¹S and I + SᵀΣ⁻¹S, where SSᵀ is what a cause adds to Σ. Of one observation, or of a stack of them."""
    pulled, scatter = np.matvec(precision, signature), signature[..., None]
    size = np.abs(np.vecdot(pulled, residual)) / (np.abs(np.vecdot(pulled, signature)) + restraint + 1e-300)
    if lead >= 0:  # a learned signature is sure only of the meter that it is measured at
        size = np.maximum(size, np.abs(residual / np.where(signature, signature, 1.0))[..., lead])
        looseness = LOOSE * np.eye(residual.shape[-1])
        looseness[:, lead] = 1.0
        scatter = scatter * looseness[:, np.atleast_2d(signature).any(axis=0) | looseness[lead].astype(bool)]
    scatter = scatter * size[..., None, None]
    shared = precision @ scatter
    return shared, np.eye(scatter.shape[-1]) + scatter.mT @ shared


class Hypotheses:
    def __init__(self, observations: Sequence[Observation], candidates: Candidates) -> None:
        self._whole = [_Whitened.of(each) for each in observations]
        self.meters = meters = len(observations[0].residual)
        count = len(candidates.lead)
        self.row = np.r_[np.arange(meters + count), meters + np.arange(count)]  # of each one's signature
        self._way = np.repeat([0, 1, -1], [meters, count, count])
        self._lead = np.r_[np.full(meters, -1), candidates.lead]
        self._restraint = np.r_[np.zeros(meters), candidates.restraint]
        self._exact = any(candidates.places)  # the signatures are a model's
        self._whole_at = np.flatnonzero(np.r_[np.zeros(meters, bool), candidates.whole][self.row])
        # A baseline has learned the leaks that were there before it, and each will be repaired.
        falling = candidates.price + tuning.RARE_PRICE * self._exact * (candidates.outflow | candidates.whole)
        self._price = np.r_[np.full(meters, np.log(meters) + tuning.METER_PRICE), candidates.price, falling]
        self._spread = np.array([np.sqrt(each.covariance.diagonal()) for each in observations])
        # A leak must agree with the balance: pressures alone do not make one, where its inlet is metered.
        last, lead = observations[-1], self._lead[self.row]
        way = self._way * np.sign(self._whole[-1].signatures[self.row, lead])
        self._borne = np.where(lead >= 0, way * (last.residual / self._spread[-1])[lead], np.inf)

    def weigh(self, favoured: Bools) -> Weighed:
        """For the favoured change, or else the plainest, with any others that came with it allowed for."""
        rest, chosen, total = self._whole, list[int](), 0.0
        bonus = tuning.FAVOUR * favoured
        while len(chosen) < _MOST_AT_ONCE:
            odds = self._odds(rest, favoured) - AT_ONCE_PRICE * bool(chosen)
            for row in self.row[chosen] if self._exact else ():
                # Two places with like signatures are one cause, whose signature is inexact.
                odds[
                    (self._likeness(row)[self.row] > LOOSE) & (np.minimum(self.row, row) >= self.meters)
                ] = -np.inf
            best = int(np.argmax(odds + bonus))
            if chosen and odds[best] + bonus[best] < 0:
                break
            rest, total = self._without(rest, [best]), total + odds[best] + bonus[best]
            chosen.append(best)
        subject = next((each for each in chosen if favoured[each]), chosen[0])
        others = self._without(self._whole, [each for each in chosen if each != subject])
        odds = self._odds(others, favoured) + bonus
        beyond = _swollen(self._whole, np.inf) - tuning.RARE_PRICE - total - _swollen(rest, tuning.UNDERRATED)
        changes = np.array([each.residual for each in self._whole]) / self._spread
        moved = changes[np.abs(changes).argmax(axis=0), np.arange(self.meters)]
        return Weighed(
            odds,
            float(odds[subject] + beyond),
            [each for each in chosen if subject != each < self.meters],
            moved,
        )

    def twins(self, meter: int, among: Bools) -> list[int]:
        """The rows among these whose signatures look the same as an error in this meter."""
        alike = self._likeness(meter) > 1 - MISFIT**2
        return [at for at in np.flatnonzero(alike & among).tolist() if at != meter]

    def echo(self, meter: int) -> float:
        """How far the other meters alone say that this one's true value moved, in standard deviations.

        It is 0 if that is too small a part of what the meter read to be the same change.
        """
        last = self._whole[-1]
        own, precision = last.residual[meter], last.precision[meter]
        if not precision[meter]:
            return 0.0
        theirs = own - precision @ last.residual / precision[meter]
        variance = self._spread[-1, meter] ** 2 + (MISFIT * own) ** 2 - 1 / precision[meter]
        return float(theirs / np.sqrt(max(variance, 1e-300)) * (abs(theirs) > tuning.WOBBLE * abs(own)))

    def _likeness(self, row: int) -> Floats:
        """The squared cosine of each signature's angle to this one."""
        last = self._whole[-1]
        along, lengths = last.signatures @ (last.precision @ last.signatures[row]), last.angles[1]
        return np.asarray(along**2 / (lengths * lengths[row] + 1e-300))

    def _odds(self, whitened: Sequence[_Whitened], favoured: Bools) -> Floats:
        along, length = np.stack([each.angles for each in whitened], axis=1)[..., self.row]
        length = length + self._restraint[self.row] + 1e-300
        odds, drift = self._gain(along, length), (along * self._way / np.sqrt(length)).sum(axis=0)
        if self._exact:  # one size may serve throughout, which tells two pumps apart when only one has rested
            spare = (len(whitened) - 1) * self._restraint[self.row]
            odds = np.maximum(odds, self._gain(along.sum(axis=0)[None], length.sum(axis=0)[None] - spare))
        learned = np.flatnonzero((self._lead[self.row] >= 0) & (drift > 0))
        # A leak may act just as more demand does, or lie where it breaks the pressures' relations.
        if len(shortlist := learned[np.lexsort([-odds[learned], ~favoured[learned]])][:_SHORTLIST]):
            odds[shortlist] = np.maximum(odds[shortlist], self._loosely(whitened, self.row[shortlist]))
        return np.where(self._borne > BORNE_OUT * ~favoured, odds - self._price, -np.inf)

    def _loosely(self, whitened: Sequence[_Whitened], rows: Ints) -> list[float]:
        """The odds for a cause of each of these signatures, were it only roughly so."""
        residual = np.array([each.residual for each in whitened])
        precision, odds = np.array([each.precision for each in whitened]), []
        for row, signature in zip(
            rows, np.stack([each.signatures[rows] for each in whitened], 1), strict=True
        ):
            shared, inner = _allowance(residual, precision, signature, self._lead[row], self._restraint[row])
            along = residual[:, None] @ shared
            odds.append(
                ((along @ np.linalg.solve(inner, along.mT)).sum() - np.linalg.slogdet(inner)[1].sum()) / 2
            )
        return odds

    def _gain(self, along: Floats, length: Floats) -> Floats:
        """With a size for each row. One that is fitted costs the digits that it takes to state."""
        ratio = np.where((along * self._way < 0) | (length < 1e-200), 0.0, along**2 / length)
        gain, at = ratio**2 / (1 + ratio) - np.log1p(ratio), self._whole_at
        firm, length = self._restraint[self.row[at]], length[:, at]
        gain[:, at] = (along[:, at] + firm * self._way[at]) ** 2 / length - firm - np.log(length / firm)
        return np.asarray(gain.sum(axis=0) / 2)

    def _without(self, whitened: Sequence[_Whitened], hypotheses: list[int]) -> list[_Whitened]:
        rest = list(whitened)
        for row in self.row[hypotheses]:
            rest = [each.without(row, self._lead[row], self._restraint[row]) for each in rest]
        return rest


def _swollen(whitened: Sequence[_Whitened], most: float) -> float:
    """The odds that the residuals are larger than usual in every direction, by up to this factor."""
    energy, dof = np.array([(each.energy, max(each.dof, 1)) for each in whitened]).T
    factor = np.clip(energy / dof, 1.0, most)
    return float(np.sum(energy - energy / factor - dof * np.log(factor)) / 2)
