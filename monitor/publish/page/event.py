"""An event as the page shows it: in a list, or whole."""

from monitor.domain.findings import Event, State
from monitor.publish.charts.findings import marks_of, subject_of, title_of
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.fields import event_fields
from monitor.publish.history.api import life_fields
from monitor.publish.page.headline import is_urgent, name_of
from monitor.publish.page.meters import present

_MARKED = 100  # suspects of one event, on the map


def listed(event: Event) -> Json:
    marks = marks_of(event)
    return {
        "id": event.id,
        "state": event.state,
        "badge": "accepted" if event.accepted else event.state.value,
        "tone": tone_of(event),
        "name": name_of(event),
        "title": title_of(event),
        "subject": subject_of(event),
        "marks": marks | {"suspects": marks["suspects"][:_MARKED]},
    }


def tone_of(event: Event) -> str:
    if event.state in (State.CLEARED, State.SHELVED):
        return "quiet"
    return "alarm" if is_urgent(event) else "warning"


async def whole(status: DaemonStatus, name: str) -> Json | None:
    if (record := await status.record(name)) is None:
        return None
    event, now = record.event, status.snapshot.now if status.snapshot else None
    is_open = event.cleared is None
    return (
        event_fields(event)
        | status.place_of(event)
        | listed(event)
        | life_fields(record)
        | {
            "element": event.finding.elements,
            "troubled": event.troubled,
            "includes": [finding.summary for finding in event.includes],
            "late": bool(status.snapshot and set(status.snapshot.late) & set(event.finding.meters[:1])),
            "can_undo": bool(event.undo_until and now is not None and now < event.undo_until),
            "evidence": [
                card | (present(status, card["tag"]) if is_open else {}) for card in record.evidence
            ],
        }
    )
