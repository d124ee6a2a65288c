"""Replay beside river's HalfSpaceTrees, and a cycle beside refitting scikit-learn's PCA. All in CPU time.

python -m benchmarks.analysis_speed [replay|batadal|cycle]... [--runs 3]    (needs the `peers` extra)
"""

import argparse
import compileall
import shutil
import statistics
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import monitor
from benchmarks.commands import cost
from benchmarks.detection.runs import Table, date, new_engine, read, run
from monitor.domain.inputs import Readings
from monitor.domain.times import DAY, MINUTE
from simulators.files import write_meters
from simulators.town import generate_town

SEEDS, ROWS = (5, 61, 62), 105_000
CYCLES, REFIT_DAYS = 200, 8


def beside_the_peer(name: str, table: Table, ways: dict[str, tuple[object, ...]], runs: int) -> None:
    """As installed and run before: with its bytecode, as the peer has, and with numba's cache."""
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        rows, out = Path(scratch, "rows.csv"), Path(scratch, "out")
        columns = dict(zip(table.tags, table.values.T, strict=True))
        pl.DataFrame({"time": pl.Series(table.time).cast(pl.Datetime("us")), **columns}).write_csv(rows)

        def seconds(*command: object) -> float:
            shutil.rmtree(out, ignore_errors=True)
            return cost(*command)[0]

        commands = [("-m", "benchmarks.half_space_trees", rows)]
        commands += [("-m", "monitor", "replay", rows, "--out", out, *options) for options in ways.values()]
        timed = [[seconds(*command) for command in commands] for _ in range(runs)]
    peer, *ours = map(statistics.median, zip(*timed, strict=True))
    figures = (f"{way} {own:.1f} s, ratio {own / peer:.2f}" for way, own in zip(ways, ours, strict=True))
    print(f"{name}: HalfSpaceTrees {peer:.1f} s; {'; '.join(figures)}", flush=True)


def replay(runs: int) -> None:
    for seed in SEEDS:
        town = generate_town(seed, meters=43)
        block = town.simulation().run(365 * DAY)
        with tempfile.TemporaryDirectory() as scratch:
            write_meters(meters := Path(scratch, "meters.csv"), town.meters)
            ways = {"replay": ("--meters", meters), "with no meters table": ()}
            year = Table(town.meters, block.time, block.readings, 5 * MINUTE)
            beside_the_peer(f"town {seed}", year, ways, runs)


def batadal(runs: int) -> None:
    """Its clean year, repeated for twelve."""
    year = read("batadal/BATADAL_dataset03.csv", ignore=["ATT_FLAG"])
    times = year.time[0] + year.step * np.arange(ROWS)
    table = replace(year, time=times, values=np.resize(year.values, (ROWS, len(year.meters))))
    ways = {"learning on a year": ("--learn-until", date(year.time[-1])), "on 14 days": ()}
    beside_the_peer("BATADAL", table, ways, runs)


def cycle() -> None:
    """Refits are too rare to time one row at a time, so their share comes from days of rows in bulk."""
    from sklearn.decomposition import PCA

    town, rng, learning = generate_town(5, meters=1000), np.random.default_rng(0), 14 * DAY // MINUTE
    block = town.simulation(step=5 * MINUTE).run((14 + REFIT_DAYS + 1) * DAY)
    # Each simulated row stands for five, with fresh meter noise.
    values = block.true.repeat(5, axis=0)
    values += (
        rng.standard_normal(values.shape) * [meter.sigma or 0.0 for meter in town.meters] * (values != 0)
    )
    table = Table(town.meters, block.time[0] + MINUTE * np.arange(len(values)), values, MINUTE)
    engine, bulk = new_engine(table, window=14 * DAY), REFIT_DAYS * DAY // MINUTE
    run(table.rows(slice(learning)), engine)

    start = time.process_time()
    run(table.rows(slice(learning, learning + bulk)), engine)
    amortised, start = (time.process_time() - start) / bulk, time.process_time()
    for row in range(learning + bulk, learning + bulk + CYCLES):
        engine.step([Readings("file", np.arange(1000), np.full(1000, table.time[row]), values[row])])
        engine.snapshot()
    ours, start = (time.process_time() - start) / CYCLES + amortised, time.process_time()
    PCA().fit(values[:learning])
    peer = time.process_time() - start
    print(f"a cycle, 1,000 meters: {ours * 1e3:.1f} ms, {amortised * 1e3:.1f} of it for refits")
    print(f"refitting PCA: {peer * 1e3:.0f} ms; {peer / ours:.0f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--runs", type=int, default=3, help="of each replay, whose median is taken")
    given = parser.parse_args()
    measures = {
        "replay": partial(replay, given.runs),
        "batadal": partial(batadal, given.runs),
        "cycle": cycle,
    }
    with threadpool_limits(1):
        for name in given.names or measures:
            measures[name]()


if __name__ == "__main__":
    main()
