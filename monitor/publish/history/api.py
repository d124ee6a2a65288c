"""The records as programs read them, and the search that the API and the page share."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from aiohttp import web

from monitor.domain.findings import Event, Kind, Resolution, Severity
from monitor.domain.times import format_instant, to_instant
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.fields import audit_fields, event_fields
from monitor.publish.history.archive import UnavailableError
from monitor.store.records import Record, Search

PAGEFUL = 100
CHOICES: dict[str, type[StrEnum]] = {"kind": Kind, "severity": Severity, "outcome": Resolution}
_LONGEST = 200  # letters of a search
_REVISED = ("kind", "severity", "size", "unit", "summary", "state")
Query = Mapping[str, str]


def routes(status: DaemonStatus) -> list[web.RouteDef]:
    async def history(request: web.Request) -> web.Response:
        try:
            count, events = await found(status, request.query)
        except ValueError as mistake:
            return web.json_response({"problem": str(mistake)}, status=400)
        except UnavailableError as error:
            return web.json_response({"problem": str(error)}, status=503)
        return web.json_response({"count": count, "events": [event_fields(event) for event in events]})

    async def record(request: web.Request) -> web.Response:
        try:
            kept = await status.record(request.match_info["id"])
        except UnavailableError as error:
            return web.json_response({"problem": str(error)}, status=503)
        if kept is None:
            return web.json_response({"problem": "there is no such event on record"}, status=404)
        return web.json_response(event_fields(kept.event) | status.place_of(kept.event) | life_fields(kept))

    return [web.get("/api/history", history), web.get("/api/events/{id}", record)]


async def found(status: DaemonStatus, query: Query) -> tuple[int, list[Event]]:
    """How many events match, and a pageful of them. Raises ValueError at a mistake in the query."""
    words = query.get("find", "")
    if len(words) > _LONGEST:
        raise ValueError(f"`find` takes up to {_LONGEST} letters")
    for name, choices in CHOICES.items():
        if query.get(name) and query[name] not in list(choices):
            raise ValueError(f"`{name}` must be one of {', '.join(choices)}")
    search = Search(
        words,
        **{name: query.get(name, "").strip() or None for name in (*CHOICES, "meter")},
        since=_midnight(query, "from", status.zone, 0),
        until=_midnight(query, "to", status.zone, 1),
    )
    count, events = await status.archive.search(search, page_of(query) * PAGEFUL, PAGEFUL)
    standing = {event.id: event for event in status.events() if event.cleared is None}  # with today's losses
    return count, [standing.get(event.id, event) for event in events]


def page_of(query: Query) -> int:
    """Pages count from 0."""
    try:
        return max(int(query.get("page") or 0), 0)
    except ValueError:
        raise ValueError("`page` must be a whole number") from None


def life_fields(record: Record) -> dict[str, Any]:
    """What was said of an event and done about it, oldest first."""
    revisions: list[dict[str, Any]] = []
    said = None
    for change in record.changes:
        fields = event_fields(change)
        before, said = said, {name: fields[name] for name in _REVISED}
        if said != before:
            # One from before the records began has no time of its own.
            when = next(each for each in (change.changed, change.cleared, change.raised) if each is not None)
            revisions.append({"time": format_instant(when), **said})
    actions = [audit_fields(outcome) for outcome in record.actions]
    return {"revisions": revisions, "actions": actions, "not_kept": record.dropped}


def _midnight(query: Query, name: str, zone: str, days_on: int) -> int | None:
    if not query.get(name):
        return None
    try:
        day = date.fromisoformat(query[name]) + timedelta(days=days_on)
    except (ValueError, OverflowError):
        raise ValueError(f"`{name}` must be a date, such as 2025-03-01") from None
    return to_instant(datetime.combine(day, time(), ZoneInfo(zone)))
