"""A group or a model whose analysis has failed is an event of its own, until it is being judged again."""

from collections.abc import Callable, Sequence

from monitor.baseline.group import Group
from monitor.diagnosis.source import Source
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.meters import Meter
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

    def add(self, source: Source, site: Sequence[Meter], now: int, error: Exception) -> Report:
        name, lost = source.name, "Its latest rows were not judged"
        if isinstance(source, Group):
            lost = "It is learning afresh" if self.recent(name) else lost
            name, lost = f"the group {name}", f"{lost}; other groups are unaffected"
        self._failed_at[source.name] = now
        summary = f"The analysis of {name} failed ({error!r}). {lost}."
        tags = tuple(site[column].tag for column in source.columns)
        return Report(
            now, _PREFIX + source.name, Finding(Kind.UNOBSERVABLE, now, summary, tags, confidence=1.0)
        )

    def over(self, now: int, source_of: Callable[[str], Source | None]) -> list[Report]:
        """Those that have gone a day without another, and have thresholds."""
        rested = [source_of(name) for name, time in self._failed_at.items() if now - time >= DAY]
        mended = [source.name for source in rested if source and source.thresholds]
        self._failed_at = {name: time for name, time in self._failed_at.items() if name not in mended}
        return [Report(now, _PREFIX + name, None, Resolution.ENDED) for name in mended]
