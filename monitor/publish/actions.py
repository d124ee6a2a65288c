"""The routes by which operators act on events, declare maintenance and state links, and their lists."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Self

from aiohttp import web
from pydantic import AfterValidator, AwareDatetime, Field, StrictBool, ValidationError, model_validator

from monitor.config.values import Duration, Section
from monitor.domain.actions import NOT_ON_EVENTS, ON_LINKS, Action, Outcome, Verb
from monitor.domain.findings import FOUND, Event, Kind, Resolution
from monitor.domain.times import DAY, SECOND, to_instant
from monitor.domain.typed_times import parse_start
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.fields import audit_fields, event_fields, statement_fields, window_fields
from monitor.publish.history.archive import UnavailableError

Act = Callable[[Action], Awaitable[Outcome | None]]
_LONGEST = 30 * DAY  # so that nothing is silenced and then forgotten
_LONGEST_ID = 64


def _bounded(duration: int) -> int:
    if not SECOND <= duration <= _LONGEST:
        raise ValueError("give a time from 1s to 30d")
    return duration


class _Signed(Section):
    by: str = Field(default="", max_length=64)
    note: str = Field(default="", max_length=500)

    def details(self) -> dict[str, Any]:
        return {"by": self.by, "note": self.note}


class _Timed(_Signed):
    duration: Annotated[Duration, AfterValidator(_bounded)] = Field(alias="for")

    def details(self) -> dict[str, Any]:
        return super().details() | {"duration": self.duration}


class _Accept(_Signed):
    """The event as its operator was shown it."""

    kind: Kind | None = None
    meters: list[str] = Field(default_factory=list)
    size: float | None = Field(default=None, allow_inf_nan=False)

    def details(self) -> dict[str, Any]:
        return super().details() | {"kind": self.kind, "meters": tuple(self.meters), "size": self.size}


def _found(outcome: str) -> str:
    if outcome not in FOUND:
        raise ValueError(f"give one of {', '.join(FOUND)}")
    return outcome


class _Found(_Signed):
    outcome: Annotated[str, AfterValidator(_found)]

    def details(self) -> dict[str, Any]:
        return super().details() | {"found": Resolution(self.outcome)}


class _Dated(_Signed):
    start: AwareDatetime | None = None
    typed: str = Field(default="", alias="from", max_length=64)  # the start, by the site's clock

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.start and self.typed:
            raise ValueError("give either `start` or `from`")
        if self.start and not 1970 < self.start.year < 9000:
            raise ValueError("`start` is too far off")
        return self

    def details(self) -> dict[str, Any]:
        return super().details() | {"start": self.start and to_instant(self.start)}


class _Window(_Timed, _Dated):
    meters: list[str] = Field(default_factory=list)
    site: StrictBool = False

    @model_validator(mode="after")
    def _one_scope(self) -> Self:
        """An empty list is more likely a slip than a wish to silence everything."""
        if bool(self.meters) == self.site:
            raise ValueError('give either `meters`, or `"site": true` for all of them')
        return self

    def details(self) -> dict[str, Any]:
        return super().details() | {"meters": tuple(self.meters)}


_BODIES: dict[Verb, type[_Signed]] = {
    Verb.SHELVE: _Timed,
    Verb.ACCEPT: _Accept,
    Verb.FOUND: _Found,
    Verb.MAINTAIN: _Window,
    **dict.fromkeys(ON_LINKS, _Dated),
}


class Actions:
    def __init__(self, status: DaemonStatus, act: Act | None) -> None:
        self._status, self._act = status, act

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/audit", self._audit),
            web.get("/api/maintenance", self._windows),
            web.post("/api/maintenance", self._post),
            web.post("/api/maintenance/{id:[^/]+}/{verb:end}", self._post),
            web.get("/api/links", self._links),
            web.post("/api/links/{id:[^/]+}/{verb:shut|open|release}", self._post),
            web.post("/api/events/{id:[^/]+}/{verb:ack|shelve|unshelve|accept|unaccept|found}", self._post),
        ]

    async def _audit(self, _: web.Request) -> web.Response:
        outcomes = list(self._status.ledger.audit)[::-1]  # a full trail would hold up a scrape
        return web.json_response(await asyncio.to_thread(lambda: list(map(audit_fields, outcomes))))

    async def _windows(self, _: web.Request) -> web.Response:
        if (snapshot := self._status.snapshot) is None:
            return _problem(503, self._status.problem or "starting")
        windows = [
            window_fields(each) | {"active": snapshot.is_under_way(each)} for each in snapshot.maintenance
        ]
        return web.json_response(windows, status=503 if self._status.problem else 200)

    async def _links(self, _: web.Request) -> web.Response:
        if (snapshot := self._status.snapshot) is None:
            return _problem(503, self._status.problem or "starting")
        stated = [statement_fields(each) for each in (snapshot.network.stated if snapshot.network else ())]
        return web.json_response(stated, status=503 if self._status.problem else 200)

    async def _post(self, request: web.Request) -> web.Response:
        verb, target = Verb(request.match_info.get("verb", Verb.MAINTAIN)), request.match_info.get("id", "")
        try:
            body = _BODIES.get(verb, _Signed).model_validate_json(await request.read() or b"{}")
            details = body.details() | self._typed_start(body)
        except ValidationError as failure:
            return _problem(400, _first_mistake(failure))
        except ValueError as mistake:
            return _problem(400, str(mistake))
        except web.HTTPRequestEntityTooLarge:
            return _problem(413, "the body is larger than 1 MiB")
        if (refusal := await self._absent(verb, target)) is not None:
            return refusal
        if self._act is None:
            return _problem(403, "this listener takes no actions")
        via = f"http {request.remote}" if request.remote else "command line"
        outcome = await self._act(Action(verb, target[:_LONGEST_ID], via=via, **details))
        if outcome is None:
            return _problem(202, "it is queued, but the analysis has not got to it yet: see the audit trail")
        event = outcome.event
        if event is None and verb is Verb.FOUND:
            with contextlib.suppress(UnavailableError):
                event = await self._cleared(target)
        answer = audit_fields(outcome) | {
            "event": event and event_fields(event),
            "stored": not self._status.health.journal.problem,
        }
        return web.json_response(answer, status=409 if outcome.problem else 200)

    def _typed_start(self, body: _Signed) -> dict[str, Any]:
        if not isinstance(body, _Dated) or not body.typed:
            return {}
        snapshot, zone = self._status.snapshot, self._status.zone
        now = (snapshot and snapshot.now) or int(time.time() * SECOND)
        # A link's bare time of day is today's, even if that has passed.
        return {
            "start": parse_start(
                body.typed, zone, now, body.duration if isinstance(body, _Window) else 2 * DAY
            )
        }

    async def _cleared(self, target: str) -> Event | None:
        record = await self._status.record(target)
        return record.event if record else None

    async def _absent(self, verb: Verb, target: str) -> web.Response | None:
        if verb in NOT_ON_EVENTS or target in self._status.ledger.open:
            return None
        try:
            event = await self._cleared(target)
        except UnavailableError as error:
            return _problem(503, str(error))
        if event is None:
            return _problem(
                404, f"there is no event {target[:_LONGEST_ID]!r}: take the id from the list of events"
            )
        if verb is Verb.FOUND or (verb is Verb.UNACCEPT and event.accepted):
            return None
        return _problem(409, f"event {target} has already cleared")


def _first_mistake(failure: ValidationError) -> str:
    mistake = failure.errors(include_input=False)[0]
    problem = mistake["msg"].removeprefix("Value error, ")[:300]
    return f"`{mistake['loc'][0]}`: {problem}" if mistake["loc"] else problem


def _problem(status: int, problem: str) -> web.Response:
    return web.json_response({"problem": problem}, status=status)
