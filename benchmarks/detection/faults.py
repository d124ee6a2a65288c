"""Seeded meter faults put into BATADAL's clean year. Their sizes come from each meter's own spread."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.detection.runs import date, new_engine, read, run, show
from monitor.domain.arrays import Floats
from monitor.domain.times import DAY
from simulators.faults import Fault, inject

KINDS = ("bias", "drift", "scale", "reversed", "swapped", "frozen")
LASTS = 5 * DAY


def draw_faults(tags: Sequence[str], clean: Floats, starts: Sequence[int], seed: int) -> Iterator[Fault]:
    """On meters that take many values and are not mostly at rest. A swap is between two of one type."""
    rng = np.random.default_rng(seed)
    lively = [
        column
        for column in range(len(tags))
        if len(np.unique(clean[:, column])) > 100 and (clean[:, column] != 0).mean() > 0.3
    ]
    for number, start in enumerate(starts):
        kind, column = KINDS[number % len(KINDS)], int(rng.choice(lively))
        tag, spread = tags[column], float(clean[:, column].std())
        # No real meter is good to a hundredth of its reading, however still the plant is.
        size = rng.choice([-1, 1]) * rng.uniform(1, 3) * max(spread, 0.01 * abs(clean[:, column].mean()))
        sizes = {"bias": size, "drift": size / 2, "scale": rng.uniform(1.25, 2) ** rng.choice([-1, 1])}
        alike = [tags[other] for other in lively if other != column and tags[other][0] == tag[0]]
        other = str(rng.choice(alike)) if kind == "swapped" else None
        yield Fault(kind, tag, start, start + LASTS, sizes.get(kind), other)


def meter_faults(cases: int = 100, seed: int = 2027) -> str:
    """It learns half of the year. Each fault comes three days into a stretch of the rest, and lasts five."""
    table = read("batadal/BATADAL_dataset03.csv", ignore=["ATT_FLAG"])
    half, a_day = len(table.time) // 2, DAY // table.step
    learned = new_engine(table, int(table.time[half - 1]))
    run(table.rows(slice(half + 1)), learned)
    starts = np.random.default_rng(seed).integers(half + 4 * a_day, len(table.time) - 8 * a_day, cases)
    right = []
    for start, fault in zip(
        starts, draw_faults(table.tags, table.values, table.time[starts].tolist(), seed), strict=True
    ):
        part = table.rows(slice(start - 3 * a_day, start + 7 * a_day))
        part = replace(part, values=inject(part.time, part.values, part.tags, [fault]))
        events = [event for event in run(part, copy.deepcopy(learned)).events if event.raised >= fault.start]
        show(events, f"{fault.kind} {fault.tag} {fault.other or ''} from {date(fault.start)}")
        found = [event.finding for event in events]
        named = bool(found) and found[0].meters[0] in (fault.tag, fault.other)
        right.append([named, bool(found) and found[0].kind == fault.kind, len(found) == 1])
    return "meter {:.0%}, kind {:.0%}, one event {:.0%}".format(*np.mean(right, axis=0))
