"""Lasting changes in the water, such as leaks.

A shift is taken off the readings. Its meters are then watched and learned from again, so a second fault in
them shows, and the baseline never takes the shift for normal.
"""

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.blame import departures
from monitor.baseline.cases import Case, Shift
from monitor.baseline.horizons import LEVEL
from monitor.baseline.layout import VIRTUAL
from monitor.baseline.pace import Pace
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.summaries import water_change
from monitor.baseline.verdict import errors_without, excess
from monitor.domain.arrays import Floats
from monitor.domain.findings import Kind
from monitor.domain.times import WEEK

_STEADY = 2.0  # standard deviations within which one amount must explain a cross-checked meter
_ENDED = 0.6  # of a shift: a fall by this much is its end
_SECOND = 3.0  # standard deviations of a sudden rise that is a second cause
_FOLLOWED, _FADED = 2.0, 3.0  # times the usual wander
_METER_WANDER = 0.003  # of a flow


class Shifts:
    """Keeps the amounts of those of a group's cases that have become shifts."""

    def __init__(self, cases: list[Case], recent: Quarantine, pace: Pace) -> None:
        self._cases, self._recent, self._pace = cases, recent, pace
        self.absorbed = np.zeros(recent.raw.shape[1])  # the new normal, for history to follow

    def total(self, other_than: Kind | None = None) -> Floats:
        total = np.zeros(len(self.absorbed))
        for case, shift in self._open():
            total[case.meters] += shift.amount * (case.kind is not other_than)
        return total

    def settle(self, case: Case, amounts: dict[int, float], baseline: Baseline) -> None:
        """Make the case a shift, unless steady amounts fail to explain it."""
        recent, design, meters = self._recent, baseline.design, list(amounts)
        amount = np.array(list(amounts.values()))
        # More water makes a pump run longer and a tank fall faster. It shifts neither.
        if (design.layout.switched | design.layout.storage)[meters].any() or not amount[0]:
            return
        errors, sd = errors_without(baseline, recent, meters, case.onset)
        unsteady = np.mean(np.nan_to_num((errors - amount) / sd) ** 2, axis=0) > _STEADY**2
        if (unsteady & baseline.cross_checked[meters]).any():
            return
        wander = baseline.calibration.horizons.scale[LEVEL, VIRTUAL, meters[0]] * np.median(sd[:, 0])
        wander = np.hypot(wander, _METER_WANDER * design.centre[meters[0]] * design.inflows[meters[0]])
        recent.trust(case.onset, case.meters)
        recent.add_shift(case.onset, meters, amount)
        case.meters, case.shift = meters, Shift(amount, float(wander), recent.end)

    def behind(self, case: Case, baseline: Baseline) -> Case | None:
        """A shift that eases, ends or creeps on is the same cause. One that suddenly grows has a second."""
        recent, lead = self._recent, case.meters[0]
        earlier = {
            other: shift.amount[other.meters.index(lead)]
            for other, shift in self._open()
            if lead in other.meters
        }
        if not earlier:
            return None
        latest, total = list(earlier)[-1], sum(earlier.values())
        changes = excess(baseline, recent, list(dict.fromkeys([*case.meters, *latest.meters])), case.onset)
        if changes[0] * total < 0:
            # After a lasting fall, a rise that does more than undo it is a leak.
            beyond = (changes[: len(case.meters)] + self.total()[case.meters]) * baseline.design.inflows[
                case.meters
            ]
            if abs(changes[0]) > 2 * abs(total) or (
                case.leak is not None and beyond.max() > 0.5 * abs(total)
            ):
                return None
            return min(earlier, key=lambda other: abs(earlier[other] + changes[0]))
        sudden = baseline.calibration.horizons.spans[case.test] <= self._pace.recent // 3
        return (
            None
            if sudden and abs(departures(baseline, recent, case.meters, case.onset)[lead]) > _SECOND
            else latest
        )

    def resize(self, case: Case, onset: int, baseline: Baseline) -> None:
        """The onset of the change is only roughly known, so the later rows speak for it."""
        self._add(case, self._excess(case, baseline, (onset + self._recent.end) // 2), onset, baseline)

    def follow(self, case: Case, baseline: Baseline) -> None:
        """Small changes are left to the rolling baseline. The rest belong to a meter's latest shift."""
        first = self._recent.end - self._pace.refit
        busy = {meter for other in self._cases if other.shift is None for meter in other.meters}
        own = [meter not in busy and self._latest_with(meter) is case for meter in case.meters]
        change = self._excess(case, baseline, first) * own
        if case.shift is not None and abs(change[0]) > _FOLLOWED * case.shift.wander:
            self._add(case, change, first, baseline)

    def is_over(self, shift: Shift) -> bool:
        """Whether it is gone, or no more than the meter may by now have wandered with the seasons."""
        weeks = (self._recent.end - shift.since) * self._pace.step / WEEK
        return bool(abs(shift.amount[0]) < _FADED * shift.wander * np.sqrt(1 + weeks))

    def dissolve(self, meters: list[int], amounts: Floats) -> None:
        """What a closed case leaves goes to another shift of the same meter, or else becomes the normal."""
        for meter, amount in zip(meters, amounts, strict=True):
            heir = self._latest_with(meter)
            if heir is not None and heir.shift is not None:
                heir.shift.amount[heir.meters.index(meter)] += amount
            else:
                self._recent.add_shift(0, [meter], -amount)
                self.absorbed[meter] += amount

    def _open(self) -> list[tuple[Case, Shift]]:
        return [(case, case.shift) for case in self._cases if case.shift is not None]

    def _latest_with(self, meter: int) -> Case | None:
        return next((case for case, _ in reversed(self._open()) if meter in case.meters), None)

    def _excess(self, case: Case, baseline: Baseline, first: int) -> Floats:
        """Every shift is measured against the same meters, so that two never pull against each other."""
        moved = dict.fromkeys([*case.meters, *(meter for other, _ in self._open() for meter in other.meters)])
        return excess(baseline, self._recent, list(moved), first)[: len(case.meters)]

    def _add(self, case: Case, change: Floats, first: int, baseline: Baseline) -> None:
        """A shift can shrink to nothing, but what goes beyond that is another matter."""
        shift, known = case.shift, case.finding
        if shift is None or known is None:
            return
        if change[0] * shift.amount[0] < -_ENDED * shift.amount[0] ** 2:
            change = -shift.amount
        shift.amount = shift.amount + change
        self._recent.add_shift(first, case.meters, change)
        named = [
            place for place, meter in enumerate(case.meters) if baseline.meters[meter].tag in known.meters
        ]
        amounts = {case.meters[place]: float(shift.amount[place]) for place in named or [0]}
        finding = water_change(baseline, amounts, known.start, case.leak is not None)
        # The size on record is the largest that it reached, not what was left as the repair took hold.
        if finding.kind is known.kind and abs(finding.size or 0) > abs(known.size or 0):
            case.finding = finding
