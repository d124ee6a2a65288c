"""The page's paths."""

from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from monitor.publish.charts.document import BAND_SCRIPTS, MAP_SCRIPTS, Document
from monitor.publish.charts.numbers import as_json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.page import meters, network
from monitor.publish.page.headline import verdict
from monitor.publish.page.summary import summary

_OWN = ("api", "actions", "status", "events", "meters", "network", "main")
_PAGE = Document("page", (*BAND_SCRIPTS, *MAP_SCRIPTS, *(f"page/{name}" for name in _OWN)), live=True)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
Query = Mapping[str, str]


def routes(status: DaemonStatus) -> list[web.RouteDef]:
    headers = _HEADERS | {"Content-Security-Policy": f"{_PAGE.policy}; frame-ancestors 'none'"}

    async def page(_: web.Request) -> web.Response:
        text = _PAGE.render(site=status.site, verdict=verdict(status), events=status.events()[:100])
        return web.Response(text=text, content_type="text/html", headers=headers)

    answers: dict[str, Callable[[Query], object]] = {
        "summary": lambda query: summary(status, "days" in query),
        "meters": lambda query: meters.listing(
            status, query.get("find", ""), _count(query, "page"), "days" in query, "furthest" in query
        ),
        "evidence": lambda query: meters.evidence(status, query.get("id", "")),
        "map": lambda _: network.drawing(status),
        "field": lambda _: network.colouring(status),
    }
    return [web.get("/", page), *(web.get(f"/page/{name}", _in_json(each)) for name, each in answers.items())]


def _in_json(answer: Callable[[Query], object]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        body = as_json(answer(request.query))
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)

    return handle


def _count(query: Query, name: str) -> int:
    try:
        return max(int(query.get(name, "0")), 0)
    except ValueError:
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number\n") from None
