"""What the periods' residuals do where nothing happens: the model's errors, demand, noise and slow drift.

Each is a term of their covariance, whose scale is learned from the site. The model's errors are the same in
every period, but act through that period's own flows, so they follow the seasons, the pumps and the leaks.
"""

import numpy as np
from scipy.linalg import block_diag

from monitor.domain.arrays import Floats
from monitor.domain.saved import Fields
from monitor.network.ledger.periods import Frame, Window

# The first, least and greatest standard deviation of each term. Drifts are in a day.
_TERMS = {
    "pipes": (1.5, 0.5, 10.0),  # of their priors
    "devices": (3.0, 0.5, 10.0),
    "demands": (0.5, 0.15, 2.0),  # of each node's
    "daily demands": (0.08, 0.005, 1.0),
    "drifting demands": (0.005, 0.003, 0.1),
    "drifting loggers": (0.002, 0.0005, 0.2),  # m
    "drifting flows": (0.002, 0.0005, 0.2),  # of the usual leak
}
# Of all demand and of each district's: from day to day, over a week or so, and as a drift.
_SWINGS = np.array([[0.05, 0.002, 0.5], [0.01, 0.0005, 0.5], [0.001, 0.0004, 0.05]])
_SEASON, _WEEK = 0.01, 7.0  # the least drift in all demand together; days
_HEIGHT, _GAIN, _DEMAND = 1.0, 0.3, 0.5  # lasting errors: m; of the usual leak; of a district's demand
_AVERAGED = 8  # days, beyond which a mean gets no surer
_UNSEEN, _MOSTLY = 1e3, 0.7  # in biases; of a period's days
_BELIEF, _GAUGES_BELIEF = 1.0, 6.0  # the observations that the present scale counts for


class Scales:
    """Variances."""

    def __init__(self, frame: Frame) -> None:
        self.terms = np.array([first for first, _, _ in _TERMS.values()]) ** 2
        self.swings = np.repeat(_SWINGS[:, :1] ** 2, frame.districts.shape[1], axis=1)
        self.swings[-1, 0] = _SEASON**2
        self.gauges = np.full(len(frame.of_head), np.nan)

    @property
    def fields(self) -> Fields:
        return {"terms": self.terms, "swings": self.swings, "gauges": self.gauges}


class Background:
    def __init__(self, window: Window, scales: Scales) -> None:
        frame, periods = window.frame, len(window.periods)
        self._window, self._scales, middles = window, scales, window.middles - window.days[0]
        of_head = frame.of_head
        self._shares = 1 / np.minimum(window.lengths, _AVERAGED)
        if np.isnan(scales.gauges).any():
            scales.gauges[:] = window.stack("noise").mean(axis=0) + frame.least**2

        slopes, walk = window.signatures[:, :, : len(frame.columns)], np.minimum.outer(middles, middles)
        own = slopes[:, :, frame.of_node] * window.stack("usual")[:, None] * frame.per_node
        demands = _gram(own)
        daily = np.diag(self._shares)
        self._terms = [
            _gram(slopes[:, :, frame.of_pipe] * frame.per_pipe),
            _gram(slopes[:, :, ~frame.of_pipe & ~frame.of_node] * frame.per_device),
            demands,
            _in_time(demands, daily),
            _in_time(demands, walk),
            np.kron(walk, np.diag(1.0 * of_head)),
            np.kron(walk, np.diag(~of_head * frame.leak**2)),
        ]
        long = np.maximum(window.lengths / _WEEK, 1.0) ** -0.5
        weekly = np.exp(-np.abs(middles[:, None] - middles) / _WEEK) * np.outer(long, long)
        self._kernels, self._swings = np.array([daily, weekly, walk]), window.stack("swings")
        lasting = np.where(of_head, _HEIGHT, _GAIN * frame.leak) ** 2
        self._fixed = np.kron(np.ones((periods, periods)), np.diag(lasting)) + _gram(_DEMAND * self._swings)
        self._fixed += block_diag(*window.stack("free"))
        self._fixed += np.diag(((window.seen < _MOSTLY) * (_UNSEEN * frame.biases) ** 2).ravel())

    def covariance(self) -> Floats:
        scales, total = self._scales, self._fixed.copy()
        for scale, term in zip(scales.terms, self._terms, strict=True):
            total += scale * term
        # Districts by periods by periods, and then a column for each district and period.
        roots = np.linalg.cholesky(np.einsum("kd,kpq->dpq", scales.swings, self._kernels))
        total += _gram(np.einsum("prd,dpq->prdq", self._swings, roots))
        total[np.diag_indices_from(total)] += self._noise()
        return total

    def learn(self, precision: Floats, weights: Floats) -> None:
        """One of MacKay's steps: each scale is what its term explains, over what it should."""
        scales, swings, (periods, rows) = self._scales, self._swings, self._window.left.shape
        explained = [weights @ term @ weights for term in self._terms]
        _rescale(scales.terms, np.array(explained), np.array([np.vdot(precision, t) for t in self._terms]))
        _, least, most = np.array(list(_TERMS.values())).T
        scales.terms[:] = scales.terms.clip(least**2, most**2)

        along = np.einsum("pr,prd->dp", weights.reshape(periods, rows), swings)
        blocks = precision.reshape(periods, rows, periods, rows).transpose(2, 0, 1, 3)
        lengths = np.einsum("qprd,prd->dpq", blocks @ swings[:, None], swings)
        explained = np.einsum("dp,kpq,dq->kd", along, self._kernels, along)
        _rescale(scales.swings, explained, np.einsum("dpq,kpq->kd", lengths, self._kernels))
        scales.swings[:] = scales.swings.clip(_SWINGS[:, 1:2] ** 2, _SWINGS[:, 2:] ** 2)
        scales.swings[-1, 0] = max(scales.swings[-1, 0], _SEASON**2)

        shares = np.repeat(self._shares, rows)
        explained, due = (
            (shares * np.array([weights**2, precision.diagonal()])).reshape(2, -1, rows).sum(axis=1)
        )
        _rescale(scales.gauges, explained, due, _GAUGES_BELIEF)
        scales.gauges[:] = np.maximum(scales.gauges, self._window.frame.least**2)

    def _noise(self) -> Floats:
        return np.outer(self._shares, self._scales.gauges).ravel()


def _gram(columns: Floats) -> Floats:
    """Of periods by rows by any columns."""
    flat = columns.reshape(columns.shape[0] * columns.shape[1], -1)
    return flat @ flat.T


def _in_time(gram: Floats, kernel: Floats) -> Floats:
    periods = len(kernel)
    blocks = gram.reshape(periods, -1, periods, len(gram) // periods)
    return (blocks * kernel[:, None, :, None]).reshape(gram.shape)


def _rescale(scales: Floats, explained: Floats, due: Floats, belief: float = _BELIEF) -> None:
    scales *= ((scales * explained + belief) / (scales * due + belief)).clip(0.5, 2.0)
