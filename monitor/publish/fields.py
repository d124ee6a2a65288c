"""An event as files, messages and the API all show it."""

from typing import Any

from monitor.domain.findings import Event
from monitor.domain.times import format_instant


def event_fields(event: Event) -> dict[str, Any]:
    finding = event.finding
    return {
        "id": event.id,
        "kind": finding.kind.value,
        "start": format_instant(finding.start),
        "raised": format_instant(event.raised),
        "cleared": None if event.cleared is None else format_instant(event.cleared),
        "meters": list(finding.meters),
        "element": ";".join(finding.elements),
        "size": None if finding.size is None else float(f"{finding.size:.4g}"),
        "unit": finding.unit,
        "summary": finding.summary,
        "state": event.state.value,
    }
