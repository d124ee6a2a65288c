"""The page's paths."""

from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from monitor.publish.charts.document import BAND_SCRIPTS, MAP_SCRIPTS, Document
from monitor.publish.charts.numbers import as_json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.history.api import Query, page_of
from monitor.publish.history.archive import UnavailableError
from monitor.publish.page import event, lists, meters, network
from monitor.publish.page.headline import name_of, verdict
from monitor.publish.page.summary import summary


def _live(name: str, *own: str) -> Document:
    scripts = (f"page/{each}" for each in ("api", "actions", "cards", "event", "network", *own, "main"))
    return Document(f"live/{name}", (*BAND_SCRIPTS, *MAP_SCRIPTS, *scripts), live=True)


_STATUS, _RECORD = _live("page", "events", "districts", "model", "meters", "status"), _live("event", "record")
_HISTORY, _AUDIT = Document("live/history", (), live=True), Document("live/audit", (), live=True)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def routes(status: DaemonStatus) -> list[web.RouteDef]:
    answers: dict[str, Callable[[Query], object]] = {
        "summary": lambda query: summary(status, "days" in query),
        "meters": lambda query: meters.listing(
            status, query.get("find", ""), _page(query), "days" in query, "furthest" in query
        ),
        "map": lambda _: network.drawing(status),
        "field": lambda _: network.colouring(status),
    }
    pages = _Pages(status)
    return [
        web.get("/", pages.status),
        web.get("/events", pages.history),
        web.get("/events/{id}", pages.record),
        web.get("/audit", pages.audit),
        web.get("/page/event", pages.event),
        *(web.get(f"/page/{name}", partial(_answer, each)) for name, each in answers.items()),
    ]


class _Pages:
    def __init__(self, status: DaemonStatus) -> None:
        self._status = status

    async def status(self, _: web.Request) -> web.Response:
        return self._html(_STATUS, verdict=verdict(self._status), events=self._status.events()[:100])

    async def history(self, request: web.Request) -> web.Response:
        return self._html(_HISTORY, **await lists.history(self._status, request.query))

    async def audit(self, request: web.Request) -> web.Response:
        _page(request.query)
        return self._html(_AUDIT, **lists.audit(self._status, request.query))

    async def record(self, request: web.Request) -> web.Response:
        try:
            record = await self._status.record(request.match_info["id"])
        except UnavailableError as error:
            return self._missing(503, str(error))
        if record is None:
            return self._missing(404, "No event with that id is on record.")
        kept = record.event
        return self._html(_RECORD, "../", kept.id, name=name_of(kept), summary=kept.finding.summary)

    async def event(self, request: web.Request) -> web.Response:
        try:
            return _json(await event.whole(self._status, request.query.get("id", "")))
        except UnavailableError as error:
            raise web.HTTPServiceUnavailable(text=f"{error}\n") from None

    def _missing(self, status: int, problem: str) -> web.Response:
        answer = self._html(_HISTORY, "../", **lists.refusal({}, problem))
        answer.set_status(status)
        return answer

    def _html(self, document: Document, root: str = "./", chosen: str = "", **context: Any) -> web.Response:
        """Links are relative, so that a proxy can serve the pages under any path."""
        data = {"root": root, "id": chosen, "done": lists.DONE, "tried": lists.TRIED}
        text = document.render(data, site=self._status.site, zone=self._status.zone, root=root, **context)
        headers = _HEADERS | {"Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'"}
        return web.Response(text=text, content_type="text/html", headers=headers)


async def _answer(answer: Callable[[Query], object], request: web.Request) -> web.Response:
    return _json(answer(request.query))


def _json(data: object) -> web.Response:
    return web.Response(body=as_json(data), content_type="application/json", headers=_HEADERS)


def _page(query: Query) -> int:
    try:
        return page_of(query)
    except ValueError as mistake:
        raise web.HTTPBadRequest(text=f"{mistake}\n") from None
