"""The sizes of the errors, learned from the misfit that they must explain: type II maximum likelihood.

The misfit is a sum of terms. Each has a variance, times a scale for its kind, times a tail of its own that
lets one logger or one valve be far out while the rest are not: Student's t.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from monitor.domain.arrays import Bools, Floats, Ints

_BELIEF = 2.0  # the observations that a kind's expected scale counts for
_FREEDOM = 3.0  # of the tails


@dataclass(frozen=True, slots=True)
class Terms:
    """In order: sums of many small errors, then errors with a column each, then each reading's own."""

    grams: list[Floats]
    columns: Floats
    variance: Floats
    kind: Ints
    owner: Ints  # of its tail, or −1
    most: Floats  # the variance that its tail may reach

    def covariance(self, variance: Floats) -> Floats:
        of_grams, of_columns, own = self.split(variance)
        scaled = self.columns * np.sqrt(of_columns)
        covariance: Floats = scaled @ scaled.T
        for gram, scale in zip(self.grams, of_grams, strict=True):
            covariance += scale * gram
        covariance.flat[:: len(own) + 1] += own + 1e-12 * covariance.diagonal()
        return covariance

    def split(self, values: Floats) -> list[Floats]:
        return np.split(values, [len(self.grams), len(self.grams) + self.columns.shape[1]])


@dataclass(frozen=True, slots=True)
class Scales:
    expected: Floats  # of each kind
    kinds: Floats
    tails: Floats  # of each owner; the last is 1, for terms with none

    def of(self, terms: Terms) -> Floats:
        variance: Floats = terms.variance * self.kinds[terms.kind] * self.tails[terms.owner]
        return variance

    @property
    def price(self) -> float:
        """Twice minus the log of their own chance."""
        tails = _tail_price(self.tails).sum()
        return float(_BELIEF / 2 * (np.log(self.kinds / self.expected) ** 2).sum() + tails)


def surprise(covariance: Floats, misfit: Floats) -> float:
    """−2 log likelihood."""
    factor = cholesky(covariance.T, lower=True, check_finite=False)
    white = lapack.dtrtrs(factor, misfit, lower=1)[0]
    return float(white @ white + 2 * np.log(factor.diagonal()).sum())


def invert(covariance: Floats) -> tuple[Floats, float]:
    """And the log of its determinant."""
    factor = cholesky(covariance.T, lower=True, check_finite=False)
    looseness = float(2 * np.log(factor.diagonal()).sum())
    half = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    np.fill_diagonal(half, half.diagonal() / 2)
    return half.T + half, looseness


def rescale(terms: Terms, misfit: Floats, scales: Scales, learned: Bools, most: Floats) -> Scales:
    """One of MacKay's steps: each scale is what its terms explain, over how much of them the readings see."""
    variance = scales.of(terms)
    precision = invert(terms.covariance(variance))[0]
    weights, columns = precision @ misfit, terms.columns
    explained = (
        variance
        * np.r_[[weights @ gram @ weights for gram in terms.grams], (weights @ columns) ** 2, weights**2]
    )
    seen = (
        variance
        * np.r_[
            [np.vdot(precision, gram) for gram in terms.grams],
            (precision @ columns * columns).sum(axis=0),
            precision.diagonal(),
        ]
    )
    tailed = (terms.owner >= 0) & learned[terms.kind]
    own, own_seen = (
        np.bincount(terms.owner[tailed], each[tailed], len(scales.tails)) for each in (explained, seen)
    )
    tails = (scales.tails * own + _FREEDOM) / (own_seen + _FREEDOM)
    _leap(terms.owner[tailed], explained[tailed], seen[tailed], scales.tails, tails)
    np.minimum.at(
        tails, terms.owner[tailed], (terms.most / terms.variance / scales.kinds[terms.kind])[tailed]
    )
    tails = np.maximum(tails, 1.0)
    explained *= (scales.tails / tails)[terms.owner]
    found, count = (np.bincount(terms.kind, each, len(learned)) for each in (explained, seen.clip(0)))
    likeliest = scales.kinds * (found.clip(0) + 0.1) / (count + 0.1)
    kinds = np.exp((count * np.log(likeliest) + _BELIEF * np.log(scales.expected)) / (count + _BELIEF))
    return Scales(scales.expected, np.where(learned, kinds.clip(1.0, most), 1.0), tails)


def _tail_price(tails: Floats) -> Floats:
    price: Floats = _FREEDOM * (np.log(tails) + 1 / tails - 1)
    return price


def _leap(owner: Ints, explained: Floats, seen: Floats, before: Floats, tails: Floats) -> None:
    """Steps never widen a term that is too narrow to be seen, so the one that would gain most leaps."""
    alone = np.flatnonzero((np.bincount(owner)[owner] == 1) & (seen > 1e-9) & (seen < 0.5))
    owner, seen = owner[alone], seen[alone]
    chi2 = (explained[alone] / seen).clip(1.0)
    wider = before[owner] * (1 + (chi2 - 1) / seen)
    gains = chi2 - 1 - np.log(chi2) - _tail_price(wider) + _tail_price(before[owner])
    if gains.max(initial=0.0) > 0:
        tails[owner[np.argmax(gains)]] = wider[np.argmax(gains)]
