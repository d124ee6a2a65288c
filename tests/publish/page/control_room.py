"""A daemon's pages over a real register, ledger and archive. The test plays the analysis.

PYTEST_DONT_REWRITE: tests import this before pytest loads it as a plugin.
"""

import contextlib
import time
from collections import Counter
from dataclasses import replace
from math import nan

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import GroupView, NetworkView, Results, Rows, Snapshot
from monitor.domain.settings import Settings
from monitor.domain.state import Bounded, Direction, Estimate, Layout, MeterChecks, Observability
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.events.maintenance import Maintenance
from monitor.events.register import Register
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed
from monitor.publish.access import Access, Gate
from monitor.publish.charts.downsampling import Lines
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.web import listen, serving, url_of
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from tests.browser import HOSTILE
from tests.feeding import START

TOKEN, ZONE, STEP = "sesame", "Asia/Kolkata", MINUTE
LONG_TAG = "CENTRE_RESERVOIR_OUTLET_PRESSURE_TRANSMITTER_2"
TAGS = [*(f"P{number}" for number in range(29)), LONG_TAG]
METERS = [
    Meter(tag, Quantity.HEAD, "m", element="C" if tag == "P7" else "B", group="hill" if at < 10 else "quay")
    for at, tag in enumerate(TAGS)
]
LAYOUT = Layout(
    nodes=("R", HOSTILE, "B", "C", "UNPLACED"),
    node_kinds=("reservoir", *["junction"] * 4),
    coordinates=np.array([[0, 0], [100, 50], [200, 0], [300, 100], [nan, nan]]),
    links=("1", "2", "3", "4"),
    link_kinds=("pipe",) * 4,
    link_ends=np.array([[0, 1], [1, 2], [2, 3], [3, 4]]),
    districts=("R", "C"),
    node_district=np.array([0, 0, 0, 1, 1]),
)
ESTIMATE = Estimate(
    START,
    MeterChecks.unknown(30),
    pressure=Bounded(np.array([0, 42.5, 40, nan, 1]), np.array([0, 0.5, 0.1, nan, 1])),
    island=np.array([0, 0, 0, -1, 0]),
    lowest=Bounded(np.array([40, nan]), np.array([0.1, nan])),
    lowest_node=np.array([2, -1]),
    observability=Observability(START, (), (Direction(0.3, (HOSTILE,), (1.0,)),)),
)
READ = np.full(30, 40.0)
GROUPS = (GroupView("hill", tuple(TAGS[:10]), np.array([0.01, 0.1]), np.full(10, 0.1), 0.4),)
WELL = Snapshot(
    START, 9, 1.0, READ, READ, READ - 1, READ + 1, GROUPS, (), {}, network=NetworkView(LAYOUT, ESTIMATE, "")
)


class ControlRoom:
    def __init__(self, folder, loop):
        self.folder, self.loop, self.now = folder, loop, START
        self._maintenance = Maintenance(TAGS, {}, ZONE)
        self._register = Register(self._maintenance, {})
        self._position = 0
        self._start()

    def restart(self):
        self.loop.run(self.status.archive.save())
        self.stop()
        self._start()

    def stop(self):
        self._held.close()

    def finding(self, kind, *meters, since=HOUR, summary="It reads high.", **more):
        return Finding(kind, self.now - since, summary, meters, **more)

    def leak(self, size=5.0):
        elements = (HOSTILE, "2", "UNPLACED")
        return self.finding(
            Kind.LEAK, "P0", summary=f"Near {HOSTILE}.", elements=elements, size=size, unit="L/s"
        )

    def report(self, **findings):
        """By cause, with None for one that has ended. Gives the id of the last event that changed."""
        self._register.report(self.now, [Report(self.now, f"a/{c}", f) for c, f in findings.items()])
        return self.loop.run(self._show())[-1].id

    def wait(self, duration, **errors):
        """Rows go by, in which these meters are off by so much."""
        times = np.arange(self.now + STEP, self.now + duration + 1, STEP)
        true = 40 + np.sin(2 * np.pi * times / DAY)[:, None] * np.ones(30)
        rows = Rows(times, true + [errors.get(tag, 0) for tag in TAGS])
        results = Results(rows, true, true - 0.2, true + 0.2, np.full(len(times), 0.4), times < 0, ())
        self.now += duration
        self._register.advance(self.now)
        self.loop.run(self._show([Lines.of(results)]))

    def show(self, **changes):
        self.feed.last_reading = int(time.time() * SECOND)
        events = self._register.open_as_of(self.now)
        now = {"time": self.now, "now": self.now, "maintenance": self._maintenance.standing(self.now)}
        self.status.succeeded(replace(WELL, **now | {"events": events} | changes), b"")

    async def _act(self, action):
        outcome = self._register.act(replace(action, time=self.now, ticket=str(self._position)), self.now)
        await self._show(outcomes=[outcome])
        return outcome

    async def _show(self, rows=(), outcomes=()):
        changes, archive = self._register.take_changes(), self.status.archive
        self._position += 1
        self.status.ledger.record(self._position, changes, False, outcomes)
        await self.status.health.journal.commit()
        await archive.file()
        archive.add_rows(rows)
        self.show()
        await archive.close_cleared()
        return changes

    def _start(self):
        self._held = contextlib.ExitStack()
        journal, self.feed = (
            self._held.enter_context(contextlib.closing(Journal(self.folder))),
            Feed(HOSTILE, Inbox()),
        )
        self.feed.up = True
        self.status = DaemonStatus(
            HOSTILE, [self.feed], Ledger(journal.notes), Health(journal), stale_after=3600
        )
        self.status.recent.adopt(METERS, Settings(STEP, DAY, timezone=ZONE))
        self.loop.run(self.status.archive.restore_charts())
        self.loop.run(self._show())
        listener = listen("127.0.0.1", 0)
        self.url, self.port = url_of(listener), listener.getsockname()[1]
        server = serving(listener, self.status, Gate(Access(TOKEN), Counter()), self._act)
        self.loop.run(server.__aenter__())
        self._held.callback(lambda: self.loop.run(server.__aexit__(None, None, None)))


@pytest.fixture
def room(tmp_path, loop):
    room = ControlRoom(tmp_path, loop)
    yield room
    room.stop()


def refresh(page):
    """Sooner than the page would."""
    page.evaluate("refresh()")


def begin(page, button, **fields):
    page.get_by_role("button", name=button, exact=True).click()
    for name, text in fields.items():
        page.locator(f"dialog [name={name}]").fill(text)


def confirm(page):
    page.locator("dialog button.main").click()
    expect(page.locator("dialog")).to_have_count(0)


def act(page, button, **fields):
    begin(page, button, **fields)
    confirm(page)


def refusal(tab):
    """Confirm a dialog that the daemon will refuse, and give what it says."""
    tab.page.locator("dialog button.main").click()
    expect(tab.page.get_by_role("alert")).not_to_be_empty()
    assert tab.errors.pop().startswith("Failed to load resource")
    return tab.page.get_by_role("alert").text_content()
