"""CPU time and peak memory of reading a historian's CSV, and one with ten times the rows.

Run as `python -m benchmarks.ingest_files`. It needs Linux.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

TAGS = [f"F{number}" for number in range(43)]
READ = """
import os, re, sys
from monitor.ingest.historian import open_history
began = os.times()
count = sum(len(batch.time) for batch in open_history(sys.argv[1:]).batches())
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(count, os.times().user - began.user, os.times().system - began.system, peak)
"""


def write(path, layout, readings):
    rows = readings // len(TAGS)
    values = np.random.default_rng(0).normal(50, 10, (len(TAGS), rows)).round(3)
    stamps = pl.Series("time", 1_600_000_020_000 + 60_000 * np.arange(rows)).cast(pl.Datetime("ms"))
    frame = pl.DataFrame(dict(zip(TAGS, values, strict=True))).insert_column(0, stamps)
    if layout == "long":
        frame = frame.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wide", type=int, default=45_000_000, help="readings in the larger wide file")
    parser.add_argument("--long", type=int, default=10_000_000, help="and in the larger long one")
    print("| layout | readings | file, MiB | CPU, s | of which the kernel | peak memory, MiB |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        for layout, most in vars(parser.parse_args()).items():
            for readings in (most // 10, most):
                write(path, layout, readings)
                runs = [subprocess.check_output([sys.executable, "-c", READ, path]).split() for _ in range(3)]
                count, user, kernel, peak = np.median(np.array(runs, float), axis=0)
                size = path.stat().st_size / 2**20
                figures = f"{size:,.0f} | {user + kernel:.2f} | {kernel:.2f} | {peak / 1024:,.0f}"
                print(f"| {layout} | {int(count):,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
