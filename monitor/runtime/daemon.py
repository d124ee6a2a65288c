"""The daemon: starts the sources, the analysis and the outputs, reloads them, and stops them in order."""

import asyncio
import contextlib
import gc
import logging
import signal
import time
from collections.abc import AsyncIterator
from typing import NoReturn

from monitor.config import Site, load_config
from monitor.domain.errors import ConfigError, DiskError, InputError
from monitor.domain.times import SECOND
from monitor.ingest.inbox import Inbox
from monitor.ingest.sources import build_sources
from monitor.publish.access import Access, Gate
from monitor.publish.alerts import Alerts
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.notices.notifier import Notifier
from monitor.publish.web import listen, public_url, serving, url_of
from monitor.runtime.cycles import Cycles
from monitor.runtime.operator_actions import OperatorActions
from monitor.runtime.recorder import Recorder
from monitor.runtime.streams import Streams
from monitor.runtime.systemd import notify
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer
from monitor.runtime.worker.checkpoints import Checkpoints
from monitor.store.folder import locked
from monitor.store.journal import Journal
from monitor.store.keys import control_socket, kept_token
from monitor.store.ledger import Ledger

log = logging.getLogger(__name__)

STALE_SECONDS = 60  # with no finished cycle, after which the results are withdrawn
_LAST_CYCLE_SECONDS = 20


class Daemon:
    def __init__(self, site: Site) -> None:
        self._site, config = site, site.config
        self.reload = asyncio.Event()  # set it to have the config read again
        self.inbox = Inbox()
        with contextlib.ExitStack() as held:
            # First, so that a second daemon stops here, before it can displace the first from a broker.
            held.enter_context(locked(config.state_dir))
            self._listener = held.enter_context(listen(config.http.host, config.http.port))
            self._journal = journal = held.enter_context(contextlib.closing(Journal(config.state_dir)))
            self._control = held.enter_context(control_socket(config.state_dir))
            access = _access(site)
            self.url = url_of(self._listener, tls=access.tls is not None)
            self._streams = Streams(self.inbox, journal.marks, journal.notes)
            self._streams.name(site)
            ledger, health = Ledger(journal.notes), Health(journal)
            self.status = DaemonStatus(config.site, self._streams.feeds, ledger, health, STALE_SECONDS)
            self.status.alerts = self._new_alerts(site)
            self._gate = Gate(access, self.status.refused)
            self._admit(access)
            analyzer = Analyzer(config.analysis.timeout / SECOND)
            self._checkpoints = Checkpoints(journal, analyzer, health, config.store)
            furthest = max(ledger.position, self._checkpoints.position)
            self._recorder = Recorder(site, self.inbox, journal, furthest)
            self._actions = actions = OperatorActions(self._recorder.hurry)
            self._cycles = Cycles(
                site, journal, self._recorder, analyzer, self._checkpoints, self.status, actions
            )
            self._sources = build_sources(site, self._recorder.journalled)
            self._held = held.pop_all()
        self._alerting, self._notifying = contextlib.AsyncExitStack(), contextlib.AsyncExitStack()

    @property
    def token(self) -> str:
        """What lets a client of the listener act."""
        return self._gate.access.token

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set. A fault in any of our own tasks ends it, for systemd to restart."""
        with self._held:
            async with self._serving(), self._alerting, self._notifying, asyncio.TaskGroup() as tasks:
                await self._start_notices()
                await self._start_alerts()
                recording = tasks.create_task(self._recorder.run())
                analysis = tasks.create_task(self._cycles.run())
                pruning = tasks.create_task(self._checkpoints.keep_pruning())
                reloading = tasks.create_task(self._keep_reloading(tasks))
                self._streams.start(self._site, self._sources, tasks)
                log.info("watching site %s, at %s", self.status.site, self.url)
                notify("READY=1")
                await stop.wait()

                log.info("stopping")
                notify("STOPPING=1")
                pruning.cancel()
                reloading.cancel()
                await asyncio.wait([reloading])
                # What comes after the last commit is never acknowledged, so its sender keeps it.
                self._streams.stop()
                await asyncio.sleep(0)
                self._recorder.finish()
                await recording
                self._cycles.finish()
                await asyncio.wait([analysis], timeout=_LAST_CYCLE_SECONDS)
                analysis.cancel()
            if not await self._journal.commit():
                raise DiskError(f"{self._journal.problem}. This stop loses {self._journal.unstored}")

    @contextlib.asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        status, act = self.status, self._actions.act
        control = serving(self._control, status, act=act) if self._control else contextlib.nullcontext()
        async with serving(self._listener, status, self._gate, act), control:
            yield

    def _admit(self, access: Access) -> None:
        self._gate.access = access
        self.status.certificates = {} if access.expires is None else {"server": access.expires}

    def _new_alerts(self, site: Site) -> Alerts | None:
        broker, identity = site.config.alerts.mqtt, f"{site.path.resolve()} alerts"
        if broker is None:
            return None
        return Alerts(broker, identity, self.status.ledger, self._journal.commit)

    async def _start_alerts(self) -> None:
        if self.status.alerts:
            await self._alerting.enter_async_context(self.status.alerts.running())

    async def _start_notices(self) -> None:
        """In place of any that are running, which leave what they have not sent in the journal."""
        await self._notifying.aclose()
        config, status, journal = self._site.config, self.status, self._journal
        status.url = public_url(config.http, self._listener)
        status.notifier = Notifier(config, status.url, journal.notes, journal.commit)
        await self._notifying.enter_async_context(status.notifier.running(status.ledger.open.values()))

    async def _keep_reloading(self, tasks: asyncio.TaskGroup) -> NoReturn:
        health = self.status.health
        while True:
            await self.reload.wait()
            self.reload.clear()
            notify("RELOADING=1")
            try:
                await self._reload(tasks)
            except (InputError, AnalysisError, OSError) as error:
                health.config_problem = str(error)
                log.error("the config was not reloaded, and the old one goes on: %s", error)
            else:
                health.config_problem, health.config_at = "", time.time()
                log.info("the config was reloaded")
            notify("READY=1")

    async def _reload(self, tasks: asyncio.TaskGroup) -> None:
        old = self._site.config
        site = await asyncio.to_thread(load_config, self._site.path)
        for key, same in (
            ("state_dir", site.config.state_dir == old.state_dir),
            ("http.listen", site.config.http.listen == old.http.listen),
            ("http.tls", (site.config.http.tls is None) == (old.http.tls is None)),
        ):
            if not same:
                raise ConfigError(f"`{key}` cannot change in a reload: put it back, or restart", site.path)
        sources, access = build_sources(site, self._recorder.journalled), _access(site)
        alerts = self.status.alerts if site.config.alerts.mqtt == old.alerts.mqtt else self._new_alerts(site)
        await self._cycles.change_site(site)

        # Nothing from here on can refuse the site.
        _log_notes(site)
        self._admit(access)
        await self._streams.stop_changed(site)
        self._site, self.status.site = site, site.config.site
        self._recorder.change_site(site)
        self._streams.name(site)
        self._streams.start(site, sources, tasks)
        if alerts is not self.status.alerts:
            await self._alerting.aclose()
            self.status.alerts = alerts
            await self._start_alerts()
        await self._start_notices()


def stop_on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_until_signalled(site: Site) -> None:
    _log_notes(site)
    daemon = Daemon(site)
    gc.collect()
    gc.freeze()  # or each full collection would stall the listener while it walks every imported module
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, daemon.reload.set)
    await daemon.run(stop_on_signal())


def _access(site: Site) -> Access:
    return Access.of(site.config.http, kept_token(site.config.state_dir), site.path)


def _log_notes(site: Site) -> None:
    for note in site.notes:
        log.warning("%s", note, extra={"about": note})
