"""python -m benchmarks.detection.plants [--only NAME...] [--count N] [--verbose]

A city's real pressures, with and without bursts, and the slowly moving tags of plants.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.detection.cache import cached
from benchmarks.detection.runs import (
    DATA,
    METER_KINDS,
    Table,
    be_verbose,
    describe,
    log,
    new_engine,
    read,
    run,
    show,
)
from monitor.config.meters import read_meters
from monitor.domain.arrays import Bools, Floats
from monitor.domain.meters import Meter
from monitor.domain.times import DAY, MINUTE
from monitor.engine import Engine
from simulators.hydraulics import Hydraulics
from simulators.simulation import START

_LEARNING = 10 * 1440  # rows of the city's, which are minutes
_LEAD, _LASTS, _AFTER, _WITHIN = 180, 5, 30, 3  # rows
_SEVERAL = 3
_SLOW = 0.9  # the correlation of a slow tag with itself an hour before

# Each tag's unit, level, seasonal and daily swings, wander in a month, noise and last digit.
_STATION = {
    "PH": ("", 7.6, 0.1, 0.02, 0.12, 0.005, 0.01),
    "CHLORINE": ("mg/L", 0.8, -0.1, 0.03, 0.1, 0.008, 0.01),
    "CONDUCTIVITY": ("uS/cm", 520.0, 30.0, 1.0, 25.0, 0.5, 1.0),
    "TEMPERATURE": ("degC", 12.0, 6.0, 0.2, 1.0, 0.02, 0.1),
    "TURBIDITY": ("NTU", 0.2, 0.01, 0.003, 0.03, 0.003, 0.001),
    "ORP": ("mV", 690.0, -10.0, 2.0, 20.0, 0.7, 1.0),
    "TOC": ("mg/L", 1.8, 0.3, 0.01, 0.2, 0.015, 0.01),
    "OXYGEN": ("mg/L", 10.0, -1.5, 0.1, 0.4, 0.02, 0.01),
}


def city() -> str:
    table = _city()
    events = show(run(table, _learning(table, _LEARNING)).events)
    days = (table.time[-1] - table.time[_LEARNING]) / DAY
    return f"{len(events) / days:.2f} events a day, {sum(e.cleared is None for e in events)} open at the end"


def bursts(count: int = 60, seed: int = 0) -> str:
    """Each is added to the real readings alone. In every third, a logger has been 3 m off for three hours."""
    table, rng = _city(), np.random.default_rng(seed)
    engine, done, marks = _learning(table, _LEARNING), 0, []
    rows = np.sort(
        rng.choice(np.arange(_LEARNING + 2 * _LEAD, len(table.time) - _AFTER), count, replace=False)
    )
    for number, row in enumerate(rows.tolist()):
        run(table.rows(slice(done, row - _LEAD)), engine)
        done, at = row - _LEAD, int(table.time[row])
        part = table.rows(slice(done, row + _AFTER))
        values = part.values.copy()
        alive = (values[_LEAD - 10 : _LEAD + _LASTS] > 5).mean(axis=0) > 0.8
        falls = _draw_falls(rng, alive)
        values[_LEAD : _LEAD + _LASTS] -= falls
        if biased := number % 3 == 2:
            loggers = np.flatnonzero(alive & [bool(each.element) for each in table.meters])
            values[:, rng.choice(loggers)] += rng.choice([-3.0, 3.0])
        branch = new_engine(table, int(table.time[_LEARNING - 1]), saved=engine.save())
        events = run(replace(part, values=values), branch).events
        prompt = [event for event in events if 0 <= event.raised - at <= _WITHIN * MINUTE]
        right = bool(prompt) and not any(event.finding.kind in METER_KINDS for event in prompt)
        marks.append((right, bool(prompt), biased))
        if not right:
            drops = " ".join(f"{table.tags[c]} {falls[c]:.1f}" for c in np.argsort(-falls)[:6])
            log.info("  row %d%s: %s", row, ", with a bias" if biased else "", drops)
            for event in events:
                log.info("    %s", describe(event, partial(_minutes, at), partial(_minutes, at)))
    right, raised, biased = np.array(marks).T
    return (
        f"{right.mean():.0%} of {count} within {_WITHIN} minutes and not as a meter fault"
        f" ({right[biased].sum()} of {biased.sum()} during a bias), {raised.mean():.0%} as anything"
    )


def treatment(days: int, slow: bool) -> str:
    table = read("exports/tenDayData_v2.csv")
    table = replace(table, time=(table.time + table.step // 2) // table.step * table.step)  # stamps jitter
    learning = int(np.searchsorted(table.time, table.time[0] + days * DAY))
    if slow:
        whole, lag = table.values[np.isfinite(table.values).all(axis=1)], 60 * MINUTE // table.step
        with np.errstate(invalid="ignore"):
            kept = [at for at, x in enumerate(whole.T) if np.corrcoef(x[lag:], x[:-lag])[0, 1] > _SLOW]
        table = replace(table, meters=[table.meters[at] for at in kept], values=table.values[:, kept])
    return _in_alarm(table, learning)


def station(seed: int) -> str:
    """Over 120 days no tag checks another, and each is recalibrated about every 40, by a small step."""
    rng, step = np.random.default_rng(seed), 10 * MINUTE
    day = np.arange(120 * DAY // step) * step / DAY
    season, columns = np.sin(2 * np.pi * (day / 365 + rng.random())), []
    for _, level, yearly, daily, wander, noise, digit in _STATION.values():
        walk = lfilter(
            [np.sqrt(step / (30 * DAY))], [1, step / (90 * DAY) - 1], rng.standard_normal(len(day))
        )
        steps = np.cumsum((rng.random(len(day)) < step / (40 * DAY)) * rng.normal(0, 0.5, len(day)))
        true = level + yearly * season + daily * np.sin(2 * np.pi * (day + rng.random()))
        reading = true + wander * (walk + steps) + rng.normal(0, noise, len(day))
        columns.append(np.rint(np.maximum(reading, 0) / digit) * digit)
    meters = [Meter(tag, unit=unit) for tag, (unit, *_) in _STATION.items()]
    table = Table(meters, START + step * np.arange(len(day)), np.column_stack(columns), step)
    return _in_alarm(table, 14 * DAY // step)


def _in_alarm(table: Table, learning: int) -> str:
    outcome = run(table, _learning(table, learning))
    events = show(outcome.events)
    return f"in alarm {outcome.alarm[learning:].mean():.0%}, {len(events)} events, {len(table.tags)} tags"


def _learning(table: Table, rows: int) -> Engine:
    return new_engine(table, int(table.time[rows - 1]))


def _minutes(since: int, time: int) -> str:
    return f"{(time - since) / MINUTE:+.0f}"


@cache
def _city() -> Table:
    table = read("sx/readings.csv.gz")
    listed = {meter.tag: meter for meter in read_meters(DATA / "sx/meters.csv")}
    return replace(table, meters=[listed[tag] for tag in table.tags])


def _draw_falls(rng: np.random.Generator, alive: Bools) -> Floats:
    """In m. None falls by more than 2, and at least `_SEVERAL` by more than 1."""
    falls = cached(("sx signatures", _city().meters), _signatures) * alive
    falls /= falls.max(axis=1, keepdims=True)
    least = np.sort(falls)[:, -_SEVERAL]
    junction = rng.choice(np.flatnonzero(least > 0.5))
    return np.asarray(falls[junction] * rng.uniform(1 / least[junction], 2))


def _signatures() -> Floats:
    """Each logger's fall for a hole at each of some junctions, at noon. The inlets have no node, and stay."""
    model, meters, noon = Hydraulics(DATA / "sx/model.inp"), _city().meters, 12 * 3600
    nodes = [model.nodes.index(each.element) if each.element else -1 for each in meters]
    demands = model.model_demands(np.array([noon]))[0]
    model.solve(noon, demands)
    usual, falls = model.heads(), []
    for junction in np.random.default_rng(0).choice(model.junctions, 300, replace=False).tolist():
        model.set_hole(junction, 0.04)
        model.solve(noon, demands)
        falls.append(np.where(np.array(nodes) >= 0, (usual - model.heads())[nodes], 0.0))
        model.set_hole(junction, 0.0)
    return np.array([fall for fall in falls if fall.max() > 0.01])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names start so")
    parser.add_argument("--count", type=int, default=60, help="of bursts")
    parser.add_argument("--seed", type=int, default=0, help="of the bursts and the first station")
    parser.add_argument("--verbose", action="store_true", help="list the events, and the missed bursts")
    options = parser.parse_args()
    if options.verbose:
        be_verbose()
    rows: dict[str, Callable[[], str]] = {
        "sx": city,
        "bursts": partial(bursts, options.count, options.seed),
        **{f"treatment-{days}d": partial(treatment, days, False) for days in (3, 5)},
        **{f"treatment-slow-{days}d": partial(treatment, days, True) for days in (3, 5)},
        **{f"station-{seed}": partial(station, seed) for seed in range(options.seed, options.seed + 3)},
    }
    for name, measure in rows.items():
        if name.startswith(tuple(options.only)):
            print(f"| {name} | {measure()} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
