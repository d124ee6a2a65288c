"""The spans that a group works with, all of which follow from its step and the length of its history."""

from dataclasses import dataclass

from monitor.domain.times import DAY, MINUTE, WEEK

_YEAR = 365.25 * DAY
_LEAST_RECENT, _MOST_RECENT = 16, 1024
_LEAST_QUIET = 8
_KEPT, _THRESHOLDS_KEPT = 7 * DAY, 14 * DAY  # at most, unless the window is long


@dataclass(frozen=True, slots=True)
class Pace:
    step: int  # the usual time between usable rows
    window: int  # rows
    false_events: float  # allowed a year, for this group

    @property
    def recent(self) -> int:
        """Rows that can still be kept out of the baseline, should they prove faulty."""
        return max(min(2 * DAY // self.step, self.window // 4, _MOST_RECENT), _LEAST_RECENT)

    @property
    def refit(self) -> int:
        return self.recent // 2

    def relearn(self, settled: bool = False) -> int:
        """Rows between fits. A baseline whose estimates still hold is kept for longer."""
        longer = min(self.window // 4, _KEPT // self.step) if settled else 0
        return max(self.window // 32, self.refit, longer)

    def recalibrate(self, mature: bool = False) -> int:
        """Rows between settings of the thresholds. The tails of whole weeks change only as they turn over."""
        mature &= self.window * self.step >= WEEK
        longer = min(self.window // 2, _THRESHOLDS_KEPT // self.step) if mature else 0
        return max(self.window // 8, self.refit, longer)

    @property
    def quiet(self) -> int:
        """Rows without a sign of a fault that clear it."""
        return max(_LEAST_QUIET, min(30 * MINUTE // self.step, self.recent // 32))

    @property
    def least_frozen(self) -> float:
        """Rows. A link that has died holds its values too, until a keep-alive is missed."""
        return 2 * MINUTE / self.step

    @property
    def confirms(self) -> bool:
        """Whether one odd row should wait for a second. It should not, where that wait would be long."""
        return self.step <= 30 * MINUTE

    @property
    def false_rate(self) -> float:
        """Allowed a row."""
        return min(self.false_events * self.step / _YEAR, 0.01)
