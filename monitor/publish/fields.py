"""Events, maintenance windows and the audit trail, as files, messages and the API all show them."""

from typing import Any

from monitor.domain.actions import Outcome, Statement, Window
from monitor.domain.findings import Event, Finding
from monitor.domain.times import format_duration, format_instant


def event_fields(event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        **_finding_fields(event.finding),
        "raised": format_instant(event.raised),
        "cleared": _instant(event.cleared),
        "outcome": event.outcome and event.outcome.value,
        "lost_m3": None if event.lost is None else round(event.lost, 1),
        "state": event.state.value,
        "acknowledged": event.acknowledged,
        "shelved_until": _instant(event.shelved_until),
        "accepted": event.accepted,
        "undo_until": _instant(event.undo_until),
        "includes": [_finding_fields(finding) for finding in event.includes],
    }


def window_fields(window: Window) -> dict[str, Any]:
    times = {"start": format_instant(window.start), "end": format_instant(window.end)}
    return {"id": window.id, **times, "meters": list(window.meters), "by": window.by, "note": window.note}


def statement_fields(statement: Statement) -> dict[str, Any]:
    said = {"link": statement.link, "status": statement.verb.value, "start": format_instant(statement.start)}
    return said | {"by": statement.by, "note": statement.note}


def audit_fields(outcome: Outcome) -> dict[str, Any]:
    action = outcome.action
    return {
        "time": format_instant(action.time),
        "action": action.verb.value,
        "target": action.target,
        "by": action.by,
        "via": action.via,
        "note": action.note,
        "for": format_duration(action.duration) if action.duration else None,
        "meters": list(action.meters),
        "outcome": action.found and action.found.value,
        "summary": outcome.summary,
        "window": outcome.window and window_fields(outcome.window),
        "problem": outcome.problem,
    }


def _finding_fields(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind.value,
        "start": format_instant(finding.start),
        "meters": list(finding.meters),
        "element": ";".join(finding.elements),
        "size": None if finding.size is None else float(f"{finding.size:.4g}"),
        "unit": finding.unit,
        "summary": finding.summary,
        "district": finding.district,
        "severity": finding.severity.value,
        "confidence": None if finding.confidence is None else round(finding.confidence, 2),
        "end": _instant(finding.end),
        "growth": finding.growth and float(f"{finding.growth:.3g}"),
    }


def _instant(instant: int | None) -> str | None:
    return None if instant is None else format_instant(instant)
