"""A real network with its own model: the heads at loggers that are left out, and the loggers' heights.

python -m benchmarks.network_bristol [--weeks 0 1 2 3] [--thirds 0 1 2] [--heights] [--events]
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from benchmarks.network_truth import DATA
from monitor.config.meters import read_meters
from monitor.domain.arrays import Floats, Ints
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.findings import Finding
from monitor.domain.meters import PASCALS_PER_METRE, Meter
from monitor.domain.times import DAY, to_datetime
from monitor.network import open_estimator

_FOLDER = DATA / "bristol"
_ODD = "P_BWFL_A12"  # it reads about 2 m under its zone
_DEAD = 1.0  # m: a logger that reads less is off its main, and says nothing of the head


@dataclass(frozen=True)
class Run:
    error: Floats  # of the heads at the loggers left out, on the last two days: rows by loggers
    margin: Floats
    events: list[Finding]
    corrections: tuple[Correction, ...]
    withdrawn: int
    seconds: float  # a row


def weeks(meters: Sequence[Meter]) -> list[tuple[Ints, Floats]]:
    table = pl.read_csv(_FOLDER / "readings.csv.gz", try_parse_dates=True, infer_schema_length=None)
    times = table["time"].dt.epoch("us").to_numpy()
    values = table.select([each.tag for each in meters]).cast(pl.Float64).to_numpy()
    starts = np.flatnonzero(np.diff(times) > DAY) + 1
    return list(
        zip(np.split(times, starts), np.split(values * [each.to_si for each in meters], starts), strict=True)
    )


def run(meters: Sequence[Meter], times: Ints, values: Floats, left_out: Sequence[int] = ()) -> Run:
    kept = [at for at in range(len(meters)) if at not in left_out]
    estimator, began = open_estimator(_FOLDER / "model.inp", [meters[at] for at in kept]), time.process_time()
    scored = [at for at in left_out if meters[at].tag != _ODD]
    nodes = [estimator.layout.nodes.index(meters[at].element) for at in scored]
    pressures = values[:, scored] / PASCALS_PER_METRE
    heads = np.where(pressures > _DEAD, pressures, np.nan) + [meters[at].elevation for at in scored]
    errors, margins, events, withdrawn = [], [], {}, 0
    for now, row, head in zip(times, values[:, kept], heads, strict=True):
        result = estimator.estimate(now, row)
        events |= {each.cause: each.finding for each in result.reports if each.finding}
        withdrawn += bool(result.withdrawn)
        if now > times[-1] - 2 * DAY:
            errors.append(result.head.estimate[nodes] - head)
            margins.append(result.head.margin[nodes])
    spent = (time.process_time() - began) / len(times)
    return Run(
        np.array(errors), np.array(margins), list(events.values()), result.corrections, withdrawn, spent
    )


def held_out(meters: Sequence[Meter], times: Ints, values: Floats, third: int) -> Run:
    """Every third of the loggers in the zones. Those at the sources and the valves stay."""
    loggers = [at for at, each in enumerate(meters) if "BWFL" in each.tag and each.element != "node_2859"]
    return run(meters, times, values, loggers[third::3])


def heights(meters: Sequence[Meter], times: Ints, values: Floats) -> str:
    """The RMS distance from the survey, of the nodes' heights and of those found without it."""
    found = run([replace(each, elevation=None) for each in meters], times, values).corrections
    layout = open_estimator(_FOLDER / "model.inp", []).layout
    listed = {each.tag: each for each in found if each.kind is Corrected.ELEVATION}
    before, after, within = [], [], []
    for each, read in zip(meters, np.isfinite(values).any(axis=0), strict=True):
        if (
            read
            and each.elevation
            and layout.node_kinds[node := layout.nodes.index(each.element)] == "junction"
        ):
            before.append(layout.elevation[node] - each.elevation)
            after.append(listed[each.tag].now - each.elevation if each.tag in listed else before[-1])
            within += (
                [listed[each.tag].lower <= each.elevation <= listed[each.tag].upper]
                if each.tag in listed
                else []
            )
    rms = [float(np.sqrt(np.mean(np.square(each)))) for each in (before, after)]
    return f"{len(before)} | {rms[0]:.2f} | {rms[1]:.2f} | {len(within)} | {sum(within)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, nargs="+", default=range(4))
    parser.add_argument("--thirds", type=int, nargs="+", default=range(3))
    parser.add_argument("--heights", action="store_true")
    parser.add_argument("--events", action="store_true")
    options, meters = parser.parse_args(), read_meters(_FOLDER / "meters.csv")
    print(
        "| week | loggers | nodes' RMS, m | found | corrected | within bounds |"
        if options.heights
        else "| week | third | mean error, m | held | margin/error | events | withdrawn | ms a row |"
    )
    for times, values in (weeks(meters)[at] for at in options.weeks):
        week = f"{to_datetime(int(times[0])):%-d %B}"
        if options.heights:
            print(f"| {week} | {heights(meters, times, values)} |", flush=True)
            continue
        for third in options.thirds:
            got = held_out(meters, times, values, third)
            seen = np.isfinite(got.error)
            error, margin = np.abs(got.error[seen]), got.margin[seen]
            print(
                f"| {week} | {third} | {error.mean():.2f} | {(error <= margin).mean():.0%} "
                f"| {margin.mean() / error.mean():.1f} | {len(got.events)} | {got.withdrawn} "
                f"| {1000 * got.seconds:.0f} |",
                flush=True,
            )
            for each in got.events if options.events else ():
                print(f"  {to_datetime(each.start):%d %H:%M} {each.kind}: {each.summary}")


if __name__ == "__main__":
    main()
