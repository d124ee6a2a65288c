"""The districts' paths."""

import asyncio

from aiohttp import web

from monitor.domain.districts import Accounts
from monitor.publish.charts.numbers import as_json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.districts.balance import HEADER, BalanceLines
from monitor.publish.districts.report import WEEKLY, week_context, week_fields


def routes(status: DaemonStatus) -> list[web.RouteDef]:
    def accounts() -> Accounts:
        if status.snapshot and status.snapshot.accounts and status.current:
            return status.snapshot.accounts
        problem = as_json({"problem": status.problem or "starting"}).decode()
        raise web.HTTPServiceUnavailable(text=problem, content_type="application/json")

    async def week(_: web.Request) -> web.Response:
        given = accounts(), status.events()
        return web.json_response(body=await asyncio.to_thread(lambda: as_json(week_fields(*given))))

    async def balance(_: web.Request) -> web.Response:
        lines = await asyncio.to_thread(BalanceLines().of, accounts().days)
        return web.Response(body=f"{HEADER}\n".encode() + lines, content_type="text/csv", charset="utf-8")

    async def report(_: web.Request) -> web.Response:
        given = accounts(), status.events(), status.zone
        text = await asyncio.to_thread(
            lambda: WEEKLY.render(title=status.site, live=True, **week_context(*given))
        )
        policy = f"{WEEKLY.policy}; frame-ancestors 'none'"
        headers = {"Cache-Control": "no-store", "Content-Security-Policy": policy}
        return web.Response(text=text, content_type="text/html", headers=headers)

    return [web.get("/api/districts", week), web.get("/api/balance.csv", balance), web.get("/weekly", report)]
