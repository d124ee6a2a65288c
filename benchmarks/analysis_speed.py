"""Replay beside river's HalfSpaceTrees, and a cycle beside refitting scikit-learn's PCA. All in CPU time.

python -m benchmarks.analysis_speed [replay|cycle]...    (needs the `peers` extra)
"""

import compileall
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import monitor
from benchmarks.commands import cost
from benchmarks.detection.runs import Table, new_engine, run
from monitor.domain.inputs import Readings
from monitor.domain.times import DAY, MINUTE
from simulators.files import write_meters
from simulators.town import generate_town

SEEDS, RUNS = (5, 61, 62), 3
CYCLES, REFIT_DAYS = 200, 8


def cpu_of(*command: object, out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    return cost(*command)[0]


def replay() -> None:
    """As installed and run before: with its bytecode, as the peer has, and with numba's cache."""
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)
    for seed in SEEDS:
        town = generate_town(seed, meters=43)
        block = town.simulation().run(365 * DAY)
        with tempfile.TemporaryDirectory() as scratch:
            year, meters, out = (Path(scratch, name) for name in ("year.csv", "meters.csv", "out"))
            columns = {meter.tag: column for meter, column in zip(town.meters, block.readings.T, strict=True)}
            pl.DataFrame({"time": pl.Series(block.time).cast(pl.Datetime("us")), **columns}).write_csv(year)
            write_meters(meters, town.meters)
            commands = (
                ("-m", "monitor", "replay", year, "--meters", meters, "--out", out),
                ("-m", "monitor", "replay", year, "--out", out),
                ("-m", "benchmarks.half_space_trees", year),
            )
            runs = [[cpu_of(*command, out=out) for command in commands] for _ in range(RUNS)]
        table, bare, peer = map(statistics.median, zip(*runs, strict=True))
        print(
            f"town {seed}: HalfSpaceTrees {peer:.1f} s; replay {table:.1f} s, ratio {table / peer:.2f};"
            f" with no meters table {bare:.1f} s, ratio {bare / peer:.2f}",
            flush=True,
        )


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


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or ["replay", "cycle"]:
            {"replay": replay, "cycle": cycle}[name]()
