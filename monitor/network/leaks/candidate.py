"""One lasting change in the residuals: what best explains it, how large it is, and whether it has ended."""

from enum import Enum, auto

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Kind
from monitor.domain.saved import Saved, carry
from monitor.domain.times import DAY, HOUR
from monitor.network.leaks.angles import PLACING, Angles, Sums
from monitor.network.leaks.observations import Causes, Look

_PLACE_MEMORY = 2 * DAY
_AS_GOOD, _MODEL_ERROR = 6.0, 0.01  # fits closer than this, plus this share of the best, are alike
_SURE, _FAINT, _GONE = 10.0, 3.0, 4.5  # standard errors
_FIRST_FIT = 30.0
_KEPT = 0.7  # of its first size
_GROWN, _SURELY_GROWN = 1.5, 3.5  # times the size that was accepted; standard errors beyond it
_BENT = 0.08  # of an effect on each gauge, in one look
_WHOLE = ("onset", "found", "told", "absent", "stands", "horizon")
_NUMBERS = (*_WHOLE, "size", "told_size", "leftover", "explained", "accepted")


class Verdict(Enum):
    LEAK = auto()
    EITHER = auto()  # a leak, or a meter or a device
    OTHER = auto()  # a meter, a device, or less outflow than before
    UNEXPLAINED = auto()


class Suspect:
    def __init__(self, causes: Causes, onset: int, found: int) -> None:
        self._causes, self.onset, self.found = causes, onset, found
        self.sums = Sums(causes.restraint)
        # As the scan would see it. `sums` allow for `misfit`, in which even a gross burst can look faint.
        self.evidence = Sums(causes.restraint)
        self.stands = True  # the evidence is still enough to raise it
        self.first_sizes, self.horizon = np.zeros(len(causes.names)), PLACING  # and where to check them
        self.place = np.zeros((2, len(causes.names)))  # along and length, weighted by the size at the time
        self.best, self.size = 0, 0.0
        self.absent = 0  # looks in a row that show it gone
        self.leftover = self.explained = 0.0  # of a look's χ² lately, beyond what noise would give
        self.told, self.told_size, self.told_as = 0, 0.0, ""  # the latest report, if any
        self.accepted = 0.0  # the size at which an operator took it for a known outflow

    @property
    def cause(self) -> str:
        return f"network:leak:{self.found}"

    @property
    def over(self) -> bool:
        return self.absent >= 3

    def begin(self, totals: Floats, horizon: int, cause: int) -> None:
        """From the sums that raised it, less the time before its onset."""
        self.evidence.totals[:], self.horizon = totals, max(horizon, PLACING)
        self.first_sizes = totals[0, horizon] / (totals[1, horizon] + self._causes.restraint)
        fit = totals[0, horizon, cause] ** 2 / (totals[1, horizon, cause] + self._causes.restraint[cause])
        totals = totals * min(_FIRST_FIT / fit, 1.0)  # they were whitened with no regard to `misfit`
        self.sums.totals[:, : horizon + 1], self.best = totals[:, : horizon + 1], cause
        self.size = float(self.sums.sizes(cause)[0][horizon])
        self.place[:] = totals[:2, horizon]
        self._rank()

    def follow(self, angles: Angles, span: int) -> None:
        """`angles` are of the residual less every other suspect's part."""
        self.sums.add(angles, span)
        self.place *= np.exp(-span / _PLACE_MEMORY)
        self.place += np.array([angles.along[PLACING], angles.length[PLACING]])
        explained = float((angles.along[0] ** 2 / (angles.length[0] + self._causes.restraint))[self.best])
        rate = 1 - np.exp(-span / HOUR) if self.explained else 1.0
        self.explained += rate * (explained - self.explained)
        self.leftover += rate * (angles.energy - explained - 2 * angles.gauges - self.leftover)

        held, before = self.size, self.best
        sizes, errors = self.sums.sizes(before)
        left = sizes * np.sign(held)
        dropped = (left < abs(held) / 3) & (abs(held) - left > _GONE * errors)
        faded = (left < _FAINT * errors).all() and left[-1] < 1.5 * errors[-1] < 0.75 * abs(held)
        self.absent = self.absent + 1 if dropped.any() or faded else 0
        if not self.absent:
            self._rank()

    def weigh(self, limits: Floats) -> None:
        """It also stands if it has kept its size, as a score falls too when the baseline is less sure."""
        size, first = self.evidence.sizes(self.best)[0][self.horizon], self.first_sizes[self.best]
        kept = size * first > _KEPT * first**2
        self.stands = bool(kept or (np.abs(self.evidence.scores()) >= limits).any())

    def reopen_if_grown(self, time: int) -> bool:
        """The longer horizons then start again from the one that shows it, as they lag."""
        sizes, errors = self.sums.sizes(self.best)
        grown = (sizes > _GROWN * self.accepted) & (sizes - self.accepted > _SURELY_GROWN * errors)
        if grown.any():
            at = int(np.flatnonzero(grown)[-1])
            self.sums.totals[:, at:] = self.sums.totals[:, at, None]
            self.size, self.accepted, self.told, self.onset = float(sizes[at]), 0.0, 0, time
        return bool(grown.any())

    def fits(self) -> Floats:
        """The χ² that each cause explains: the squared cosine of its angle, times the residual's length."""
        fits: Floats = self.place[0] ** 2 / (self.place[1] + self._causes.restraint)
        # The nodes along a dead end tie. Round-off must not reorder them, or the finding is revised for ever.
        return fits.astype(np.float32).astype(float)

    def alike(self) -> Ints:
        """The causes that cannot be told from the best, likeliest first."""
        fits = self.fits()
        alike = np.flatnonzero(fits >= (1 - _MODEL_ERROR) * fits.max() - _AS_GOOD)
        return alike[np.argsort(-fits[alike], kind="stable")]

    def verdict(self) -> Verdict:
        alike = self.alike()
        leaks = (alike < self._causes.nodes) & (self.place[0, alike] > 0)
        if self.leftover > self.explained / 2:
            return Verdict.UNEXPLAINED
        if leaks.all() or (leaks[0] and self.told and self.told_as.startswith(Kind.LEAK)):
            return Verdict.LEAK
        return Verdict.EITHER if leaks.any() else Verdict.OTHER

    def misfit(self, look: Look) -> Floats:
        """The variance of its effect on each gauge: a large leak bends the model, whose pipes are inexact."""
        variance: Floats = (_BENT * self.size * look.signatures.rows[self.best]) ** 2
        return variance

    def effect(self, look: Look) -> tuple[Floats, Floats]:
        """What it does to the gauges, and the covariance of that: its size may change, and its place."""
        effect, alike = self.size * look.signatures.rows[self.best], self.alike()
        sizes = self.place[0, alike] / (self.place[1, alike] + self._causes.restraint[alike])
        spread = look.signatures.rows[alike] * (sizes * self.size / (sizes[0] or 1.0))[:, None]
        doubt = spread.T @ spread / len(alike)
        if self._causes.is_meter(self.best):  # a wrong meter may do anything next
            doubt += 1e4 * np.diag(look.signatures.rows[self.best] * look.sigma**2)
        return effect, doubt

    def save(self) -> Saved:
        names = {"best": np.array(self._causes.names[self.best]), "told_as": np.array(self.told_as)}
        arrays = {"totals": self.sums.totals.copy(), "place": self.place.copy()}
        arrays |= {"evidence": self.evidence.totals.copy(), "first_sizes": self.first_sizes.copy()}
        return {name: np.array(getattr(self, name)) for name in _NUMBERS} | names | arrays

    def restore(self, saved: Saved, was_at: Ints) -> None:
        for name in (*_NUMBERS, "told_as"):
            setattr(self, name, saved[name].item())
        carry(self.sums.totals, saved["totals"], was_at)
        carry(self.evidence.totals, saved["evidence"], was_at)
        carry(self.first_sizes, saved["first_sizes"], was_at)
        carry(self.place, saved["place"], was_at)
        if (best := saved["best"].item()) in self._causes.names:
            self.best = self._causes.names.index(best)
        else:
            self.size = 0.0

    def _rank(self) -> None:
        """The size is that of the surest horizon, or of a shorter one that is sure enough or differs."""
        before, self.best = self.best, int(self.fits().argmax())
        sizes, errors = self.sums.sizes(self.best)
        sureness = np.abs(sizes) / errors
        at = int(sureness.argmax())
        for shorter in range(at - 1, -1, -1):
            if sureness[shorter] > _SURE or abs(sizes[shorter] - sizes[at]) > _GONE * errors[shorter]:
                at = shorter
        if sureness[at] > _FAINT or self.best != before:
            self.size = float(sizes[at])
