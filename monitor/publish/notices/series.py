"""Each open event as a Prometheus series, with all that an alert needs to say."""

from collections.abc import Iterable

from prometheus_client.core import Metric

from monitor.domain.findings import Event
from monitor.domain.times import format_instant
from monitor.publish.notices.wording import headline_of, link_to, place_of, size_of
from monitor.publish.series import gauge

_LABELS = ("id", "kind", "severity", "state", "raised", "size", "place", "title", "link")


def event_series(events: Iterable[Event], url: str) -> Metric:
    def labels(event: Event) -> tuple[str, ...]:
        finding = event.finding
        facts = event.id, finding.kind, finding.severity, event.state, format_instant(event.raised)
        return *facts, size_of(finding), place_of(finding), headline_of(event), link_to(event, url)

    return gauge("event_info", "An open event.", _LABELS, ((labels(event), 1) for event in events))
