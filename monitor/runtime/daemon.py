"""The daemon: starts the sources, the analysis and the outputs, and stops them in order."""

import asyncio
import contextlib
import logging
import signal

from monitor.config import Site
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed, keep_streaming
from monitor.ingest.sources import build_sources
from monitor.publish.alerts import Alerts
from monitor.publish.board import Board
from monitor.publish.web import listen, serving, url_of
from monitor.runtime.cycles import Cycles
from monitor.runtime.systemd import notify

log = logging.getLogger(__name__)

STALE_SECONDS = 60  # with no finished cycle, after which the results are withdrawn
_LAST_CYCLE_SECONDS = 10


class Daemon:
    def __init__(self, site: Site) -> None:
        config = site.config
        # First, so that a second daemon stops here, before it can displace the first from a broker.
        self._listener = listen(config.http.host, config.http.port)
        self.url = url_of(self._listener)
        self.inbox = Inbox()
        self._sources = {Feed(name, self.inbox): source for name, source in build_sources(site).items()}
        self.board = Board(config.site, list(self._sources), STALE_SECONDS)
        broker = config.alerts.mqtt
        self._alerts = Alerts(broker.url, broker.topic, f"{site.path.resolve()} alerts") if broker else None
        self._cycles = Cycles(
            site.meters, site.settings, config.analysis.every, self.inbox, self.board, self._alerts
        )

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set. A fault in any of our own tasks ends it, for systemd to restart."""
        async with (
            serving(self._listener, self.board, self._alerts),
            self._alerts.running() if self._alerts else contextlib.nullcontext(),
            asyncio.TaskGroup() as tasks,
        ):
            analysis = tasks.create_task(self._cycles.run())
            streams = [tasks.create_task(keep_streaming(s, feed)) for feed, s in self._sources.items()]
            log.info("watching site %s, at %s", self.board.site, self.url)
            notify("READY=1")
            await stop.wait()

            log.info("stopping")
            notify("STOPPING=1")
            for stream in streams:
                stream.cancel()
            self._cycles.finish()
            await asyncio.wait([analysis], timeout=_LAST_CYCLE_SECONDS)
            analysis.cancel()


def stop_on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_until_signalled(site: Site) -> None:
    for note in site.notes:
        log.warning("%s", note, extra={"about": note})
    await Daemon(site).run(stop_on_signal())
