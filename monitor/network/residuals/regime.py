"""The covariance and the signatures that serve a stretch of rows in which the hydraulics barely change."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.saved import Saved, moved
from monitor.network.calibration.scales import invert

WANDER = 0.6  # over n rows, the demands' variance counts n to this power times: 0 if white, 1 if fixed
_SAME_CONDITIONS = 72  # rows, over which the regression's error stays the same
_KEPT_CELLS = 2**15  # in one matrix of each of the filters that are kept, as loggers come and go
_WATCHED_OVER = 12  # rows: the probes are whitened for a mean of so many


@dataclass(frozen=True, slots=True)
class Filters:
    """For one set of gauges with readings. Each is applied to residuals that have zeros for the rest."""

    lasting: Floats  # the precision of a mean
    once: Floats  # the covariance of one row
    probes: Floats  # gauges by probes: gives z
    others: Floats  # gauges by gauges: gives each residual's estimate from the rest
    sd: Floats  # of that


@dataclass(frozen=True, slots=True)
class Regime:
    since: int
    scatter: Floats  # the gauges' own covariance
    wander: Floats  # what demands and tank levels give them
    past: Floats  # the mean of that so far, in the rows that the regression has learned from
    leverage: float  # the regression's error, as a multiple of those
    signatures: Singles  # the surveyed candidates by gauges
    state: Singles  # from which the others' are solved; empty if there is none
    levels: Singles  # by candidate: a node's pressure, or a metered valve's setting less any known cause
    solved: dict[int, Floats] = field(default_factory=dict)
    _filters: dict[bytes, Filters] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.signatures.nbytes + self.state.nbytes + 7 * self.scatter.nbytes

    def covariance(self, rows: float) -> Floats:
        """That many times the covariance of a mean of so many rows."""
        error = min(rows, _SAME_CONDITIONS) * self.leverage
        covariance: Floats = self.scatter + self.wander * rows**WANDER
        covariance += error * (self.scatter + 3 * self.wander + self.past)
        return covariance

    def filters(self, seen: Bools, probed: Ints) -> Filters:
        if (key := seen.tobytes()) not in self._filters:
            if len(self._filters) > max(_KEPT_CELLS // self.scatter.size, 2):
                del self._filters[next(iter(self._filters))]
            self._filters[key] = self._make(seen, probed)
        return self._filters[key]

    def save(self) -> Saved:
        numbers = {"since": np.array(self.since), "leverage": np.array(self.leverage)}
        numbers |= {"signatures": self.signatures, "state": self.state, "turned": self.levels}
        return numbers | {"scatter": self.scatter, "wander": self.wander, "past": self.past}

    @classmethod
    def restore(cls, saved: Saved, gauges: Ints, candidates: Ints, same_model: bool) -> Self:
        """A new gauge has no reading in these rows, so any variance will do."""
        scatter, wander, past = (
            moved(moved(saved[name], gauges, 0).T, gauges, 0).T for name in ("scatter", "wander", "past")
        )
        signatures = moved(moved(saved["signatures"].T, candidates, 0).T, gauges, 0)
        since, leverage, state = int(saved["since"]), float(saved["leverage"]), saved["state"]
        state, levels = state if same_model else state[:0], moved(saved["turned"], candidates, np.nan)
        return cls(since, scatter + np.diag(gauges < 0), wander, past, leverage, signatures, state, levels)

    def _make(self, seen: Bools, probed: Ints) -> Filters:
        once = self.covariance(1)
        lasting, precision = _inverse(self.covariance(_WATCHED_OVER), seen), _inverse(once, seen)
        probes = np.hstack([lasting, lasting @ self.signatures[probed].T])
        spread = np.sqrt(((once @ probes) * probes).sum(axis=0).clip(0))
        own = np.where(seen, precision.diagonal(), 1.0)
        others = np.eye(len(seen)) - precision / own
        others[:, ~seen] = precision @ once[:, ~seen]
        left = once.diagonal() - (others * once).sum(axis=0)
        sd = np.sqrt(np.where(seen, 1 / own, np.maximum(left, self.scatter.diagonal())))
        return Filters(lasting, once, probes / np.where(spread > 0, spread, np.nan), others, sd)


def _inverse(covariance: Floats, seen: Bools) -> Floats:
    """Among the gauges that are seen, with zeros for the rest."""
    among, inverse = np.ix_(seen, seen), np.zeros(covariance.shape)
    if seen.any():
        inverse[among] = invert(covariance[among])[0]
    return inverse
