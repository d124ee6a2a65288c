"""Replay beside river's HalfSpaceTrees, and a cycle beside refitting scikit-learn's PCA. All in CPU time.

python -m benchmarks.analysis_speed [replay|cycle]...    (needs the `peers` extra)
"""

import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.detection.runs import Table, new_engine, run
from monitor.domain.inputs import Readings
from monitor.domain.times import DAY, MINUTE
from simulators.files import write_meters
from simulators.town import generate_town

CYCLES, REFIT_DAYS = 200, 8


def half_space_trees(path: str) -> None:
    """The peer's whole job: read the file, then score and learn each row."""
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    with Path(path).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            values = {tag: float(value) for tag, value in row.items() if tag != "time"}
            model.score_one(values)
            model.learn_one(values)


def cpu_of(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def replay() -> None:
    town = generate_town(5, meters=43)
    block = town.simulation().run(365 * DAY)
    with tempfile.TemporaryDirectory() as scratch:
        year, meters = Path(scratch, "year.csv"), Path(scratch, "meters.csv")
        columns = {meter.tag: column for meter, column in zip(town.meters, block.readings.T, strict=True)}
        pl.DataFrame({"time": pl.Series(block.time).cast(pl.Datetime("us")), **columns}).write_csv(year)
        write_meters(meters, town.meters)
        ours = cpu_of("-m", "monitor", "replay", year, "--meters", meters, "--out", Path(scratch, "out"))
        peer = cpu_of("-m", "benchmarks.analysis_speed", "peer", year)
    print(f"replay of a year, 43 tags: {ours:.1f} s; HalfSpaceTrees {peer:.1f} s; ratio {ours / peer:.2f}")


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
        if sys.argv[1:2] == ["peer"]:
            half_space_trees(sys.argv[2])
        else:
            for name in sys.argv[1:] or ["replay", "cycle"]:
                {"replay": replay, "cycle": cycle}[name]()
