"""`replay` of many districts' hourly inflows, as a user runs it. One district in ten has a leak for a month.

python -m benchmarks.scale.districts [DISTRICTS ...] [--days 730]
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import made, mainswatch

_LEAK_DAYS, _LEARNED_DAYS = 30, 40


def write_inflows(folder, count, days):
    """Returns the districts that leak. Each has its own size and pattern, and all share the weather."""
    import numpy as np
    import polars as pl

    random, hour = np.random.default_rng(0), np.arange(24 * days)[:, None]
    turn = 2 * np.pi * (hour - random.normal(0, 0.7, count) - (hour // 24 % 7 >= 5)) / 24
    pattern = 1 - random.uniform(0.3, 0.5, count) * np.cos(turn - 0.8) - 0.25 * np.cos(2 * turn - 1)
    weather = 1 + 0.1 * np.sin(2 * np.pi * hour / 8766) + random.normal(0, 0.02, (days, 1)).repeat(24, axis=0)
    flows = pattern * weather * random.normal(1, 0.03, pattern.shape) + 0.15
    for at in range(0, count, 10):
        onset = random.integers(24 * _LEARNED_DAYS, 24 * (days - _LEAK_DAYS))
        flows[onset : onset + 24 * _LEAK_DAYS, at] += 0.2
    flows = (flows * random.lognormal(2.5, 0.6, count)).round(3)
    times = pl.Series(np.datetime64("2024-01-01", "us") + hour[:, 0] * np.timedelta64(1, "h"))
    columns = {f"F{at}": flows[:, at] for at in range(count)}
    pl.DataFrame({"time": times, **columns}).write_csv(folder / "inflows.csv")
    lines = ["tag,quantity,unit,into", *(f"F{at},flow,L/s,D{at}" for at in range(count))]
    (folder / "meters.csv").write_text("\n".join(lines), encoding="utf-8")
    return {f"D{at}" for at in range(0, count, 10)}


def measure(count, days):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        leaking = made(write_inflows, folder, count, days)
        given = folder / "inflows.csv", "--meters", folder / "meters.csv", "--out", folder / "out"
        seconds, memory = mainswatch("replay", *given)
        with (folder / "out" / "events.csv").open(encoding="utf-8") as file:
            events = [(each["kind"], "D" + each["meters"].split(";")[0][1:]) for each in csv.DictReader(file)]
    found = leaking & {district for kind, district in events if kind == "leak"}
    others = sum(district not in leaking for _, district in events)
    return f"| {count:,} | {seconds:.1f} | {memory:.0f} | {len(found)} of {len(leaking)} | {others} |"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--days", type=int, default=730)
    given = parser.parse_args()
    measure(10, 90)  # so that no compiling is timed
    print("| districts | CPU s | peak MiB | leaks raised | events in the other districts |")
    for count in given.counts:
        print(measure(count, given.days), flush=True)


if __name__ == "__main__":
    main()
