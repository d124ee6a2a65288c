"""Bursts in a network whose pressure loggers upload once a day: when each is raised, and when placed.

python -m benchmarks.late_loggers [--town] [--on-time] [--seed N] [--cases N] [--size L/S] [--verbose]
"""

import argparse
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.network_leaks import NEAR, Site, add_site_options, open_site
from monitor.domain.findings import Event, Kind
from monitor.domain.inputs import Input, Readings, SourceStatus, Tick
from monitor.domain.meters import Quantity
from monitor.domain.saved import Saved
from monitor.domain.settings import Clock, Model, Settings
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.engine import Engine
from monitor.ingest.historian.history import SOURCE
from monitor.runtime.model import open_model
from monitor.runtime.uploads import Uploads, read_schedule
from simulators.leaks import Leak
from simulators.simulation import START, Simulation

UPLOAD = 6 * HOUR
_DAYS_WATCHED = 2  # so that each burst has two uploads


class Trial:
    """All its bursts follow the same clean days, which end with an upload."""

    def __init__(self, site: Site, seed: int, on_time: bool) -> None:
        self._site, self._seed, self._on_time = site, seed, on_time
        self._meters = [replace(meter, source=SOURCE) for meter in site.meters]
        self._settings = Settings(
            site.step, site.clean - 2 * DAY, lateness=2 * site.step, clock=Clock.WALL, model=Model(site.inp)
        )
        self.start = START + site.clean + UPLOAD
        self._saved: Saved | None = None
        engine, self.clean = self._watch([], START - 1, self.start)
        self._saved = engine.save()

    def changes(self, leak: Leak) -> list[Event]:
        return self._watch([leak], self.start, self.start + _DAYS_WATCHED * DAY)[1]

    def _watch(self, leaks: list[Leak], after: int, until: int) -> tuple[Engine, list[Event]]:
        site, meters, settings = self._site, self._meters, self._settings
        simulation = Simulation(site.inp, meters, seed=self._seed, step=site.step, leaks=leaks)
        batch = simulation.run(until + site.step - START).batch()
        own = batch.time > after
        readings = Readings(SOURCE, batch.meter[own], batch.time[own], batch.value[own])
        engine = Engine(meters, settings, self._saved, open_model(meters, settings))
        changes = list(engine.step([SourceStatus(SOURCE, True, after)]).changes)
        for inputs in self._steps(readings):
            changes += engine.step(inputs).changes
            while engine.behind:
                changes += engine.step([]).changes
        return engine, changes

    def _steps(self, readings: Readings) -> Iterable[list[Input]]:
        if not self._on_time:
            return Uploads(read_schedule(["pressure@06:00"], self._meters), self._settings).steps([readings])
        rows = ((int(time), readings.time == time) for time in np.unique(readings.time))
        columns = readings.meter, readings.time, readings.value
        return ([Tick(time), Readings(SOURCE, *(each[own] for each in columns))] for time, own in rows)


def measure(site: Site, given: argparse.Namespace) -> str:
    trial, rows = Trial(site, given.seed, given.on_time), []
    loggers = {meter.tag for meter in site.meters if meter.quantity is Quantity.PRESSURE}
    before, upload = {event.id for event in trial.clean}, trial.start + DAY
    for case in range(given.cases):
        random = np.random.default_rng([given.seed, case])
        onset = trial.start + site.step * int(random.integers(1, 22 * HOUR // site.step))
        leak = Leak(str(random.choice(site.junctions)), given.size, onset)
        changes = [each for each in trial.changes(leak) if each.id not in before]
        leaks = [each for each in changes if each.finding.kind is Kind.LEAK and each.changed <= upload + HOUR]
        raised = min((each.raised for each in changes if each.raised >= onset), default=np.inf)
        nodes = leaks[-1].finding.area.nodes if leaks else ()
        away = site.distance(leak.node, nodes[0]) if nodes else np.inf
        blamed = any(
            each.finding.kind is not Kind.LEAK
            and not each.finding.area.nodes
            and each.finding.meters[0] in loggers
            for each in changes
            if each.finding.meters
        )
        events = len({each.id for each in changes})
        rows.append([(raised - onset) / MINUTE, raised < upload, away, leak.node in nodes, events, blamed])
        if given.verbose:
            print(case, leak.node, f"{(onset - trial.start) / HOUR:.1f} h", np.round(rows[-1]).tolist())
            for each in changes:
                found, hours = each.finding, (each.changed - trial.start) / HOUR
                print(f"    {hours:.1f} h {each.id} {each.state} {found.kind}", found.summary[:90])
    delay, early, away, inside, events, blamed = np.array(rows, float).T
    false = {each.id for each in trial.clean if each.finding.kind is not Kind.NO_DATA}
    return (
        f"| {given.cases} | {(delay <= 60).sum()} | {early.sum():.0f} | {np.median(delay):.0f} "
        f"| {np.isfinite(away).sum()} | {(away <= NEAR).sum()} | {inside.sum():.0f} | {(events == 1).sum()} "
        f"| {blamed.sum():.0f} | {len(false)} |"
    )


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_site_options(parser, minutes=15)
    parser.add_argument("--size", type=float, default=6.0, help="L/s")
    parser.add_argument("--on-time", action="store_true", help="no logger is late, for comparison")
    parser.set_defaults(cases=10, clean_hours=16 * 24)
    given = parser.parse_args()
    row = measure(open_site(given, folder), given)
    print(
        "| bursts | raised within an hour | before the upload | median minutes | placed by an hour after it "
        "| within 300 m | in the search area | one event | a logger blamed | events in the clean days |"
    )
    print("|---" * 10 + "|\n" + row)


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
