"""python -m benchmarks.error_codes: how far codes in 5% of a history move the bounds learned from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detection.runs import DATA, Table, read
from monitor.baseline.training_window import TrainingWindow
from monitor.config.meters import read_meters
from monitor.diagnosis.pace import Pace
from monitor.domain.arrays import Bools, Floats
from monitor.domain.times import DAY, MINUTE
from monitor.window.rolling import RollingMatrix
from simulators.town import generate_town

PATTERNS = ("alone", "in runs", "all at once", "all at once, in runs")
CODES = (-9999, 1e30, 8888, -1, 0)
_SHARE, _RUNS = 0.05, 5


def spoiled(shape: Sequence[int], pattern: str, seed: int = 0) -> Bools:
    rng, (rows, meters) = np.random.default_rng(seed), shape
    length = int(_SHARE * rows / _RUNS) if "runs" in pattern else 1
    cells = np.zeros((rows, 1 if "once" in pattern else meters), bool)
    for column in cells.T:
        starts = length * rng.choice(rows // length, int(_SHARE * rows) // length, replace=False)
        column[starts[:, None] + np.arange(length)] = True
    return np.broadcast_to(cells, (rows, meters))


def widths(table: Table, learned: Floats) -> Floats:
    """Each meter's median width over the table's clean rows, by what is learned from other values."""
    to_si, follows = np.array([meter.to_si for meter in table.meters]), np.ones(len(learned), bool)
    rows = RollingMatrix(
        np.arange(len(learned)),
        table.time,
        follows,
        (learned * to_si).astype(np.float32),
        np.isfinite(learned),
    )
    history = RollingMatrix.empty(len(to_si)).extended(rows)
    window = TrainingWindow(table.meters, history, Pace(table.step, 2 * len(rows), 4.0))
    window.learn(rows.end, np.zeros(len(to_si), bool))
    assert window.baseline is not None
    values = table.values * to_si
    *_, expected, sd = window.baseline.examine(values, values, table.time, follows, 0)
    median: Floats = np.median(window.baseline.shown(expected, sd)[1], axis=0)
    return median


def tables() -> dict[str, Table]:
    town = generate_town(31, meters=30)
    block = town.simulation(step=5 * MINUTE).run(14 * DAY)
    sx = read("sx/readings.csv.gz").rows(slice(10 * 1440))
    return {
        "town": Table(town.meters, block.time, block.readings, 5 * MINUTE),
        "sx": replace(sx, meters=read_meters(DATA / "sx/meters.csv")),
    }


def main() -> None:
    print(f"| the most that a bound moves | {' | '.join(f'{code:g}' for code in CODES)} |")
    for name, table in tables().items():
        clean = widths(table, table.values)
        for pattern in PATTERNS:
            cells, worst = spoiled(table.values.shape, pattern), []
            for code in CODES:
                moved = np.abs(
                    (widths(table, np.where(cells, code, table.values)) + 1e-12) / (clean + 1e-12) - 1
                )
                worst.append(f"{np.nanmax(moved):.0%} ({table.tags[np.nanargmax(moved)]})")
            print(f"| {name}, {pattern} | {' | '.join(worst)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
