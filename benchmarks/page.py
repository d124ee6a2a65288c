"""The status page's cost on a large site, the full records', and a report's on a long replay.

    python -m benchmarks.page [--nodes 12000] [--meters 10000] [--screenshot FILE]

The page is served by the daemon's own listener, from a generated town's true state in place of an analysis.
"""

import argparse
import asyncio
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl

from monitor.cli import main as mainswatch
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.meters import Meter
from monitor.domain.results import NetworkView, Results, Rows, Snapshot
from monitor.domain.settings import Settings
from monitor.domain.state import Bounded, Estimate, MeterChecks
from monitor.domain.times import DAY, MINUTE
from monitor.network import open_estimator
from monitor.publish.charts.downsampling import Lines
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.history.evidence import Evidence
from monitor.publish.recent import Recent
from monitor.publish.web import listen, serving, url_of
from monitor.runtime import replay
from monitor.store.folder import CHARTS
from monitor.store.journal import Journal
from monitor.store.ledger import Entry, Ledger
from monitor.store.records import Records, Search
from simulators.simulation import START
from simulators.town import generate_town
from tests.browser import Tab, chromium
from tests.servers import LoopThread, get

STEP, ROWS, EVENTS = 5 * MINUTE, 900, 500


def cpu(work, times=7):
    """The median, in ms."""
    spent = []
    for _ in range(times):
        began = time.process_time()
        work()
        spent.append(1000 * (time.process_time() - began))
    return median(spent)


def large_board(folder, nodes, count):
    town, random = generate_town(meters=count, nodes=nodes), np.random.default_rng(0)
    town.write_inp(folder / "town.inp")
    layout, simulation = open_estimator(folder / "town.inp", []).layout, town.simulation()
    block, journal = simulation.run(STEP, states=True), Journal(folder)
    status = DaemonStatus("city", [], Ledger(journal.notes), Health(journal), stale_after=3600)
    true = block.true[0] * [meter.to_si for meter in town.meters]
    bands, rows = np.array([true, true - abs(true) / 50, true + abs(true) / 50]), iter(range(10 * ROWS))

    def add_row():
        row = Rows(np.array([START + next(rows) * STEP]), true * random.normal(1, 0.01, (1, count)))
        results = Results(row, *bands[:, None], random.uniform(0.3, 0.6, 1), np.zeros(1, bool), ())
        status.recent.adopt(town.meters, Settings(STEP, DAY))
        status.recent.take(Lines.of(results))

    print(f"keeping a row: {cpu(add_row, ROWS):.1f} ms")
    now, pressure = START + ROWS * STEP, block.heads[0] - simulation.elevations
    estimate = Estimate(
        now, MeterChecks.unknown(count), pressure=Bounded(pressure, random.uniform(0, 1, nodes))
    )
    events = tuple(
        Event(meter.tag, Finding(Kind.BIAS, now - 9 * STEP, "It reads high.", (meter.tag,)), now - 5 * STEP)
        for meter in town.meters[:: max(1, count // EVENTS)]
    )
    first = np.unique(layout.node_district, return_index=True)[1]  # stands for each district's lowest node
    lowest = Bounded(pressure[first], estimate.pressure.margin[first])
    view = NetworkView(
        layout, replace(estimate, island=np.zeros(nodes, int), lowest=lowest, lowest_node=first), ""
    )
    status.succeeded(Snapshot(now, ROWS, 1.0, true, *bands, (), events, {}, network=view), b"")
    return status


def time_page(status, screenshot):
    listener, loop = listen("127.0.0.1", 0), LoopThread()
    server, url = serving(listener, status), url_of(listener)
    loop.run(server.__aenter__())
    event = f"event?id={status.snapshot.events[0].id}"
    for path in ("summary", "meters", "meters?find=hill", event, "field", "map"):
        address = f"{url}page/{path}"
        print(f"{path:17} {len(get(address)[1]) / 1000:5.0f} kB {cpu(lambda at=address: get(at)):4.0f} ms")
    with chromium() as browser:
        page = (tab := Tab(browser)).page
        tab.open(url).wait_for_selector("#status.alarm")
        print(f"first view: {page.evaluate('performance.now()'):.0f} ms, by the wall clock")
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def metric(name):
            found = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in found if each["name"] == name)

        painted = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        for name, script in (
            ("refresh", "drawn.time = 0; await update()"),
            ("map frame", "map.view.pan(1, 0)"),
        ):
            began = metric("ProcessTime")
            page.evaluate(f"async () => {{ for (let n = 0; n < 20; n++) {{ {script}; {painted}; }} }}")
            print(f"{name}: {(metric('ProcessTime') - began) * 50:.0f} ms of the tab's CPU")
        print(f"script heap: {metric('JSHeapUsedSize') / 1e6:.0f} MB; errors: {tab.errors}")
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
    loop.run(server.__aexit__(None, None, None))


def time_charts(status):
    def save():
        asyncio.run(status.archive.save())

    first, path = cpu(save, 1), status.health.journal.folder / CHARTS
    print(
        f"saving the charts: {first:.0f} ms, then {cpu(save, 3):.0f} ms; {path.stat().st_size / 1e6:.0f} MB"
    )


def time_records(folder):
    """Each event has 20 changes, and three noisy meters' evidence at its fullest."""
    random, recent, records = np.random.default_rng(0), Recent(), Records(folder / "full.db")
    meters, times = [Meter(tag) for tag in "ABC"], START + STEP * np.arange(1590)
    finding = Finding(Kind.LEAK, int(times[96]), "", ("A", "B", "C"), tuple(f"J{n}" for n in range(30)))
    evidence, true = Evidence(Event("", finding, finding.start)), random.uniform(30, 60, (len(times), 3))
    rows = Rows(times, random.normal(true, 0.1))
    for piece in Lines.of(Results(rows, true, true - 0.2, true + 0.2, true[:, 0], times < 0, ())).pieces(100):
        recent.adopt(meters, Settings(STEP, DAY))
        recent.take(piece)
        evidence.gather(recent)
    count, saved = 0, evidence.save()
    while records.read("0") or not count:
        events = [
            Event(str(at), finding, START + at * DAY, START + at * DAY) for at in range(count, count + 50)
        ]
        summaries = [
            f"A leak of about {size} L/s near node J0. Start with P1, P2 and P3." * 2 for size in range(20)
        ]
        records.file(
            Entry(replace(e, finding=replace(finding, summary=s))) for e in events for s in summaries
        )
        records.keep_evidence((event, saved) for event in events)
        count += len(events)
    kept, search = records.search(Search(), 0, 1)[0], Search("leak j29", meter="C")
    print(f"the records: {kept:,} events in {records.path.stat().st_size / 2**20:.0f} MiB")
    print(f"a search of them all: {cpu(lambda: records.search(search, 0, 100)):.0f} ms")


def time_report(folder, rows=105_120, meters=100):
    random = np.random.default_rng(0)
    demand = 5 + np.sin(np.arange(rows) * np.pi / 144)[:, None] + random.normal(0, 0.3, (rows, 5))
    values = demand @ random.uniform(0, 1, (5, meters)) + random.normal(0, 0.02, (rows, meters))
    for fault in range(20):
        values[8000 + 4800 * fault :][:500, fault] += 0.5
    stamps = pl.Series("time", START + STEP * np.arange(rows)).cast(pl.Datetime("us"))
    pl.DataFrame(values.round(3)).insert_column(0, stamps).write_csv(folder / "year.csv")
    spent = []

    def timed(function):
        return lambda *arguments: spent.append(cpu(lambda: function(*arguments), 1))

    with (
        patch.object(replay, "write_report", timed(replay.write_report)),
        patch.object(replay.Spool, "add", timed(replay.Spool.add)),
    ):
        arguments = ["replay", str(folder / "year.csv"), "--out", str(folder)]
        whole = cpu(lambda: mainswatch(arguments, standalone_mode=False), 1)
    size = (folder / "report.html").stat().st_size
    print(f"the report: {sum(spent):.0f} ms of the replay's {whole:.0f} ms, and {size / 1000:.0f} kB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=12_000)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        status = large_board(Path(folder), options.nodes, options.meters)
        time_page(status, options.screenshot)
        time_charts(status)
        time_records(Path(folder))
        time_report(Path(folder))


if __name__ == "__main__":
    main()
