"""Leaks and bursts in flows, and quiet on a clean town."""

from dataclasses import replace

import numpy as np
import yaml

from benchmarks.detection.cache import cached
from benchmarks.detection.runs import DATA, Outcome, Table, instant, new_engine, read, run, show
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR, MINUTE, WEEK
from simulators.simulation import START
from simulators.town import generate_town

_LEAST_HOLE = 0.0149  # m; the contest's 15 mm leak is 14.98
_FRESH_SEEDS = range(301, 311)  # never to be tuned on


def ltown() -> str:
    table = read("ltown/Flows.csv", "ltown/Levels.csv")
    meters = [Meter(tag, Quantity.FLOW, "m3/h", 1 / 3600) for tag in table.tags[:-1]]
    table = replace(table, meters=[*meters, Meter(table.tags[-1], Quantity.LEVEL, "m")])
    events = show(run(table, new_engine(table)).events)
    listed = yaml.safe_load((DATA / "ltown/dataset_configuration.yalm").read_text(encoding="utf-8"))[
        "leakages"
    ]
    leaks = [line.split(",") for line in listed if line and "abrupt" in line]
    starts = [
        instant(leak[1])
        for leak in leaks
        if float(leak[3]) >= _LEAST_HOLE and instant(leak[1]) > table.time[0]
    ]
    kinds = {
        event.raised: event.finding.kind for event in events if event.finding.meters[0] != table.tags[-1]
    }
    found = [
        next(([(at - start) / HOUR, kinds[at]] for at in kinds if 0 <= at - start <= DAY), None)
        for start in starts
    ]
    delays, named = (
        [f"{each[0]:.1f}" for each in found if each],
        sum(each[1] == "leak" for each in found if each),
    )
    return f"{len(delays)} of {len(found)} ({', '.join(delays)} h), {named} as leaks, {len(events)} events"


def districts(seed: int = 2027, rows: int | None = None) -> str:
    table = read("exports/InflowData.xlsx", timezone="Europe/Rome").rows(slice(rows))
    outcome, end = run(table, new_engine(table)), int(table.time[-1])
    show(outcome.events)
    shares = []
    for tag in table.tags:
        spans = [
            (event.raised, event.cleared or end) for event in outcome.events if tag in event.finding.meters
        ]
        shares.append(
            np.any([(table.time >= a) & (table.time < b) for a, b in [*spans, (0, 0)]], axis=0).mean()
        )
    rate, over = len(outcome.events) * WEEK / np.ptp(table.time), sum(share > 0.1 for share in shares)
    bursts = _bursts(table, seed)
    return f"{rate:.2f} a week, {over} over 10% in alarm (worst {max(shares):.0%}), bursts {bursts:.0%}"


def town(meters: int = 30, seed: int = 11, step: int = 5 * MINUTE, days: int = 365) -> str:
    outcome = _clean_town(meters, seed, step, days, listed=True)
    return f"{len(outcome.events)} events, coverage {outcome.coverage:.1%}"


def fresh_towns(listed: bool) -> str:
    """A year each. Unless they are `listed` in a meters table, nothing is known of the meters but tags."""
    counts = [len(_clean_town(30, seed, 5 * MINUTE, 365, listed).events) for seed in _FRESH_SEEDS]
    return f"{np.mean(counts):.1f} events a year ({' '.join(map(str, counts))})"


def _clean_town(meters: int, seed: int, step: int, days: int, listed: bool) -> Outcome:
    made = generate_town(seed, meters=meters)
    values = cached(
        ("town", meters, seed, step, days), lambda: made.simulation(step=step).run((14 + days) * DAY).readings
    )
    known = made.meters if listed else [Meter(meter.tag) for meter in made.meters]
    table = Table(known, START + step * np.arange(len(values)), values, step)
    outcome = run(table, new_engine(table))
    show(outcome.events, f"town {seed}")
    return outcome


def _bursts(table: Table, seed: int) -> float:
    """Every four days or so, 30% of one district's mean flow is added for 12 hours."""
    rng, values, bursts = np.random.default_rng(seed), table.values.copy(), []
    for number, row in enumerate(range(800, len(table.time) - 50, 100)):
        row, district = row + int(rng.integers(24)), number % len(table.meters)
        if np.isfinite(values[row : row + 7, district]).all():
            values[row : row + 12, district] += 0.3 * np.nanmean(table.values[:, district])
            bursts.append((table.time[row], table.tags[district]))
    events = run(replace(table, values=values), new_engine(table)).events
    return float(
        np.mean(
            [
                any(0 <= e.raised - at <= 6 * HOUR and tag in e.finding.meters for e in events)
                for at, tag in bursts
            ]
        )
    )
