"""A group whose analysis has failed is an event of its own, until it is being judged again."""

from collections.abc import Mapping

from monitor.baseline.group import Group
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.saved import Saved
from monitor.domain.times import DAY

_PREFIX = "failure of "


class Failures:
    def __init__(self, saved: Saved) -> None:
        self._failed_at: dict[str, int] = dict(saved.get("failures", []))

    def save(self) -> Saved:
        return {"failures": [[name, time] for name, time in self._failed_at.items()]}

    @property
    def standing(self) -> set[str]:
        return {_PREFIX + name for name in self._failed_at}

    def recent(self, group: str) -> bool:
        return group in self._failed_at

    def accept(self, cause: str) -> None:
        self._failed_at.pop(cause.removeprefix(_PREFIX), None)

    def add(self, group: Group, now: int, error: Exception) -> Report:
        lost = "It is learning afresh" if self.recent(group.name) else "Its latest rows were not judged"
        self._failed_at[group.name] = now
        summary = (
            f"The analysis of the group {group.name} failed ({error!r}). {lost}; other groups are unaffected."
        )
        tags = tuple(meter.tag for meter in group.meters)
        return Report(
            now, _PREFIX + group.name, Finding(Kind.UNOBSERVABLE, now, summary, tags, confidence=1.0)
        )

    def over(self, now: int, groups: Mapping[str, Group]) -> list[Report]:
        """Those that have gone a day without another, and have a baseline."""
        names = [name for name, time in self._failed_at.items() if now - time >= DAY and name in groups]
        mended = [name for name in names if groups[name].thresholds]
        self._failed_at = {name: time for name, time in self._failed_at.items() if name not in mended}
        return [Report(now, _PREFIX + name, None, Resolution.ENDED) for name in mended]
