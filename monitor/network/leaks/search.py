"""Follow the known suspects, and scan what they leave for a new one."""

import numpy as np
from scipy.special import ndtri

from monitor.domain.arrays import Bools, Floats
from monitor.domain.findings import Report
from monitor.domain.saved import Saved, carry, nest, part, places
from monitor.domain.times import DAY, HOUR, WEEK
from monitor.network.epanet.model import Model
from monitor.network.leaks.angles import HORIZONS, Angles, Sums, inflation, measure, swing_misfit
from monitor.network.leaks.baseline import Baseline, Scatter
from monitor.network.leaks.candidate import Suspect, Verdict
from monitor.network.leaks.messages import tell
from monitor.network.leaks.observations import Causes, Look
from monitor.network.leaks.spread import YEAR, Spread

_STARTLING = 4.5  # one look this far out is believed only if the next is too
_HINT = 3.0  # too little to raise a leak, and too much to blame a meter that it would move
_SETTLING = 2 * DAY  # after a suspect is found, before learning goes on
_PLACING = HOUR
_LASTING = 6 * HOUR  # a change that stands for longer is no noise
_LEAKY = (Verdict.LEAK, Verdict.EITHER)
_MOST = 16


class Search:
    def __init__(self, model: Model, causes: Causes, false_events: float) -> None:
        self._model, self._causes, self._false_events = model, causes, false_events
        self._baseline, self._scatter = Baseline(len(causes.gauges)), Scatter(len(causes.gauges))
        self._sums, self._spread = Sums(causes.restraint), Spread(len(causes.names))
        shape = len(HORIZONS), len(causes.names)
        self._rising = np.zeros(shape, dtype=np.int64)  # since when each has stood out; 0 if it does not
        self._startled = False
        self.suspects: list[Suspect] = []

    @property
    def open(self) -> bool:
        return any(each.told for each in self._unaccepted())

    def accept(self, cause: str) -> None:
        """It is followed as a known outflow, so the estimate stays right and others are still found."""
        for each in self.suspects:
            if each.cause == cause:
                each.accepted = abs(each.size)

    def placing(self, time: int) -> bool:
        """Whether a leak is so new, or so newly repaired, that the model may not yet have it right."""
        return any(
            each.verdict() is Verdict.EITHER or (each.told and (each.absent or time - each.found < _PLACING))
            for each in self._unaccepted()
        )

    def excused(self) -> Bools:
        """The gauges whose misfit a leak may be causing."""
        verdicts = [(each.best - self._causes.meters.start, each.verdict()) for each in self._unaccepted()]
        hinted = self._sums.scores()[:, : self._causes.nodes].max() > _HINT
        excused = np.full(len(self._causes.gauges), hinted or any(each in _LEAKY for _, each in verdicts))
        blamed = [at for at, verdict in verdicts if verdict is Verdict.OTHER and 0 <= at < len(excused)]
        excused[blamed] = False
        return excused

    def leaks(self) -> dict[int, float]:
        """The flow at each leaking node."""
        leaks: dict[int, float] = {}
        for each in self.suspects:
            if each.size > 0 and not each.absent and each.verdict() is Verdict.LEAK:
                leaks[each.best] = leaks.get(each.best, 0.0) + each.size
        return leaks

    def judge(self, look: Look, learn: bool) -> list[Report]:
        if np.isnan(look.residual).all():
            return []
        usual, leverage = self._baseline.expect(look)
        by, scatter = inflation(look.span, leverage, self._baseline.looks), self._scatter.covariance(look)
        unread = np.maximum(self._baseline.ignorance - self._baseline.ignorance.min(), 0.0)
        wander = look.wander + np.diag(unread**2 * 100 * (np.diag(look.wander) + look.sigma**2))
        effects = {each: each.effect(look) for each in self.suspects}
        rest = look.residual - usual - sum(effect for effect, _ in effects.values())
        # A young baseline's error multiplies the wander, but is no reason to doubt a swing more.
        wander += np.diag(swing_misfit(rest, scatter, look.wander)) / by[1][0]
        doubts = {each: doubt + np.diag(each.misfit(look)) for each, (_, doubt) in effects.items()}

        def angles(residual: Floats, own: Suspect | None = None, bent: bool = False) -> Angles:
            doubt = sum(doubt for each, doubt in doubts.items() if each is not own)
            misfit = np.diag(own.misfit(look)) if own and bent else 0.0
            return measure(look, residual, scatter, wander + doubt + misfit, by)

        scan = angles(rest)
        self._scatter.learn(look, look.residual - usual)
        if self._is_spike(scan, look.time):
            return []
        young = [each for each in self.suspects if look.time - each.found <= _SETTLING]
        learning, normal = not young and (learn or bool(self.suspects)), self._thresholds(look.span)
        limits = self._spread.limits(normal, self._false_events)
        self._sums.add(scan, look.span)
        scores = np.abs(self._sums.scores())
        if learning:
            self._spread.learn(scores, normal, limits, look.span)
        if new := self._scan(scores, limits, look):  # the others sit this look out: it would lead them astray
            new.follow(angles(rest, new, bent=True), look.span)
            self.suspects.append(new)
        else:
            for each, (effect, _) in effects.items():
                if each in young or not each.told:
                    each.evidence.add(angles(rest + effect, each), look.span)
                each.follow(angles(rest + effect, each, bent=True), look.span)
        if learning and not new:
            self._baseline.learn(look, rest + usual)
        for each in self.suspects:
            each.weigh(limits)
        if any(look.time - each.found > _LASTING and each.stands for each in young):
            self._spread.excuse()
        reports = [
            report for each in self._credible() for report in tell(each, look, self._causes, self._model)
        ]
        self._retire(look.time)
        return reports

    def save(self) -> Saved:
        saved = {
            "causes": np.array(self._causes.names, dtype=str),
            "gauges": np.array(self._causes.gauges, dtype=str),
            "totals": self._sums.totals.copy(),
            "rising": self._rising.copy(),
            "startled": np.array(self._startled),
            "suspects": np.array(len(self.suspects)),
        }
        for at, each in enumerate(self.suspects):
            saved |= nest(str(at), each.save())
        saved |= nest("spread", self._spread.save())
        return saved | nest("baseline", self._baseline.save()) | nest("scatter", self._scatter.save())

    def restore(self, saved: Saved) -> None:
        """Into a fresh search."""
        gauges = places(self._causes.gauges, saved["gauges"].tolist())
        causes = places(self._causes.names, saved["causes"].tolist())
        self._baseline.restore(part(saved, "baseline"), gauges)
        self._scatter.restore(part(saved, "scatter"), gauges)
        self._spread.restore(part(saved, "spread"), causes)
        carry(self._sums.totals, saved["totals"], causes)
        carry(self._rising, saved["rising"], causes)
        self._startled = bool(saved["startled"])
        for at in range(int(saved["suspects"])):
            self.suspects.append(Suspect(self._causes, 0, 0))
            self.suspects[-1].restore(part(saved, str(at)), causes)

    def _credible(self) -> list[Suspect]:
        """One that faded before it was told is not raised, and so may not hold back any other finding."""
        return [each for each in self.suspects if each.told or each.stands]

    def _unaccepted(self) -> list[Suspect]:
        return [each for each in self._credible() if not each.accepted]

    def _is_spike(self, scan: Angles, time: int) -> bool:
        far = scan.along[0] ** 2 > _STARTLING**2 * (scan.length[0] + self._causes.restraint)
        before, self._startled = self._startled, bool(far.any())
        if self._startled and not before:
            self._rising[:, far] = time
        return self._startled and not before

    def _thresholds(self, span: int) -> Floats:
        """The horizons share the ceiling. Signatures are so alike that a gauge parts only about four."""
        tests = len(HORIZONS) * 4 * len(self._causes.gauges) * YEAR / np.maximum(HORIZONS / 4, span)
        thresholds: Floats = -ndtri(np.minimum(self._false_events / tests, 1e-3))
        return thresholds[:, None]

    def _scan(self, scores: Floats, limits: Floats, look: Look) -> Suspect | None:
        self._rising = np.where(scores < 1, 0, np.where(self._rising == 0, look.time, self._rising))
        beyond = scores / limits
        horizon, cause = divmod(int(beyond.argmax()), beyond.shape[1])
        # What a suspect leaves means little until it is explained, or while it is ending.
        unsettled = any(
            each.absent or (each.verdict() is Verdict.UNEXPLAINED and not each.told) for each in self.suspects
        )
        if beyond[horizon, cause] < 1 or unsettled or len(self.suspects) == _MOST:
            return None
        onset, totals = int(self._rising[horizon, cause]), self._sums.totals.copy()
        totals[1] *= 1 - np.exp(-(look.time - onset + look.span) / HORIZONS)[:, None]
        suspect = Suspect(self._causes, onset, look.time)
        suspect.begin(totals, horizon, cause)
        self._baseline.forget_since(onset)
        self._sums.totals[0] = 0.0
        return suspect

    def _retire(self, time: int) -> None:
        """A lasting change that is no leak becomes the new normal."""
        lasting = [
            each
            for each in self.suspects
            if not each.told and time - each.found > (DAY if each.verdict() is Verdict.UNEXPLAINED else WEEK)
        ]
        if lasting:
            self._baseline = Baseline(len(self._causes.gauges))
        if ended := [each for each in self.suspects if each.over or (lasting and not each.told)]:
            self.suspects = [each for each in self.suspects if each not in ended]
            self._sums.totals[0] = 0.0
