"""A small plant with known physics, and a way to run the detector over it."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import Rows
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.engine.detector import Detector, Judged
from monitor.events.tracker import Tracker

START = 19723 * DAY  # a Monday
STEP = 15 * MINUTE
PER_DAY = DAY // STEP
SETTINGS = Settings(STEP, 14 * DAY)
METERS = (
    Meter("IN", Quantity.FLOW, "L/s", 1e-3),
    Meter("EAST", Quantity.FLOW, "L/s", 1e-3),
    Meter("WEST", Quantity.FLOW, "L/s", 1e-3),
    Meter("P1", Quantity.HEAD, "m"),
    Meter("P2", Quantity.HEAD, "m"),
    Meter("P3", Quantity.HEAD, "m"),
    Meter("P4", Quantity.HEAD, "m"),
    Meter("PUMP", Quantity.FLOW, "L/s", 1e-3),
    Meter("RUN", Quantity.STATUS),
    Meter("TANK", Quantity.LEVEL, "m"),
)
TAGS = [meter.tag for meter in METERS]


def day(number):
    return START + int(number * DAY)


def plant(days, seed=0, leak=None):
    """Times, and readings in the meters' own units. `leak(time)` is an extra flow in the east, in L/s."""
    rng, time = np.random.default_rng(seed), START + STEP * np.arange(int(days * PER_DAY))
    shape = 1 - 0.5 * np.cos(2 * np.pi * (time % DAY) / DAY)
    east, west, hill = (mean * shape * (1 + 0.04 * rng.standard_normal(len(time))) for mean in (20, 12, 5))
    east = east + (leak(time) if leak else 0)
    running, level, now, on = np.zeros(len(time)), np.zeros(len(time)), 3.0, False
    for row in range(len(time)):
        on = now < 2 or (on and now < 4)
        running[row], level[row] = on, now
        now += (14 * on - hill[row]) * 0.009
    pump = running * (14.6 - 0.2 * level)
    total = east + west + pump
    first = 60 - 0.002 * total**2
    heads = [first, first - 0.008 * east**2, first - 0.02 * west**2, first - 0.011 * east**2 - 20]
    true = np.column_stack([total, east, west, *heads, pump, running, level])
    noise = rng.standard_normal(true.shape) * [0.2, 0.15, 0.1, 0.05, 0.05, 0.05, 0.05, 0.1, 0, 0.01]
    return time, true + noise * (true != 0)


def steady(days, seed=0):
    """One flow of 20 ± 0.2 L/s."""
    time = START + STEP * np.arange(int(days * PER_DAY))
    return time, 20 + 0.2 * np.random.default_rng(seed).standard_normal((len(time), 1))


@dataclass
class Run:
    time: np.ndarray
    judged: Judged
    events: list
    detector: Detector

    @property
    def told(self):
        return [(event.finding.kind.value, event.finding.meters[0]) for event in self.events]

    def hours(self, instant, since):
        return (instant - since) / HOUR


def rows_of(time, readings, meters=METERS):
    return Rows(time, readings * [meter.to_si for meter in meters])


def events_of(reports):
    tracker = Tracker()
    changes = (tracker.apply(report) for report in sorted(reports, key=lambda report: report.time))
    return list({event.id: event for event in changes if event}.values())


def run(time, readings, meters=METERS, **settings):
    detector = Detector(meters, replace(SETTINGS, **settings))
    judged = detector.judge(rows_of(time, readings, meters))
    return Run(time, judged, events_of(judged.reports), detector)
