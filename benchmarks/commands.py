"""CPU time and peak memory of the commands that need no plant, each run as a user runs it.

python -m benchmarks.commands [start|forms|long|others]...    (on Linux, from the top of the repository)
"""

import compileall
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import command_inputs as inputs

ZONE = ("--timezone", inputs.ZONE)
READ = f"""
import sys
from monitor.cli._process import work_alone
work_alone()
from monitor.ingest.historian import open_history
for batch in open_history(sys.argv[1:], timezone="{inputs.ZONE}").batches(): pass
"""


def cost(*arguments):
    """Seconds and MiB of Python with these arguments."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) != 0:
        sys.exit(f"{arguments} ended with {code}")
    child.returncode = code
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def mainswatch(*arguments):
    return cost("-m", "monitor", *arguments)


def made(maker, *arguments):
    """In a process of its own, as a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(maker, *arguments).result()


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def both(figures):
    return "{:.1f} s, {:,.0f} MiB".format(*figures)


def replay(folder, file):
    figures = mainswatch("replay", file, "--meters", folder / "meters.csv", *ZONE, "--out", folder / "out")
    shutil.rmtree(folder / "out")
    return figures


def learn(folder, file):
    return mainswatch("learn", folder / "config.yaml", file, "--replace")


def start(folder):
    made(inputs.write_sites, folder)
    check = ["-m", "monitor", "check"]
    commands = {
        "`import numpy, scipy, asyncua`": ["-c", "import numpy, scipy, asyncua"],
        "`mainswatch --help`": ["-m", "monitor", "--help"],
        "`check`, with no model": [*check, "config/example/mainswatch.yaml"],
        "`check`, with a matrix model": [*check, "config/power/mainswatch.yaml"],
        "`check`, with a town's EPANET model": [*check, folder / "town/config.yaml"],
        "`check`, with 10,000 meters": [*check, folder / "city/config.yaml"],
    }
    rounds = [[cost(*arguments)[0] for arguments in commands.values()] for _ in range(9)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    table("command", "s", "ratio")
    for name, seconds in zip(commands, medians, strict=True):
        row(name, f"{seconds:.2f}", f"{seconds / medians[0]:.2f}")


def forms(folder):
    sizes = [made(inputs.write_history, folder, days, list(inputs.FORMS)) for days in (18, 180)]
    table(
        "file",
        *(f"{work}, {days} days" for work in ("`replay`", "`learn`") for days in (18, 180)),
        "reading alone",
    )
    for form in inputs.FORMS:
        runs = [command(folder, files[form]) for command in (replay, learn) for files in sizes]
        row(form, *(f"{seconds:.1f}" for seconds, _ in runs), f"{cost('-c', READ, sizes[1][form])[0]:.2f}")


def long(folder):
    chosen = ["Wide CSV", "Long CSV", "Long CSV, by tag", "Long Parquet"]
    table("file", "days", "MiB", "reading alone", "`replay`")
    sizes = {days: made(inputs.write_history, folder, days, chosen) for days in (180, 1800)}
    for form in chosen:
        for days, files in sizes.items():
            file, whole = files[form], form == "Long CSV"  # the rest of a replay is the same for each
            figures = both(cost("-c", READ, file)), both(replay(folder, file)) if whole else ""
            row(form, f"{days:,}", f"{file.stat().st_size / 2**20:,.0f}", *figures)


def others(folder):
    table("command", "input", "cost")
    for rows, columns in [(1000, 10), (100_000, 30), (1_000_000, 30), (5000, 500), (200, 10_000)]:
        made(inputs.write_table, folder / "table.csv", rows, columns)
        figures = mainswatch("outliers", folder / "table.csv", "--out", folder / "out")
        row("`outliers`", f"{rows:,} rows of {columns:,} columns", both(figures))
    row("`init`", "none", both(mainswatch("init", folder / "bare")))
    for days in (18, 180):
        (file,) = made(inputs.write_history, folder, days, ["Wide CSV"]).values()
        row(
            "`init --from`",
            f"{days} days",
            both(mainswatch("init", folder / f"{days}", "--from", file, *ZONE)),
        )
    for nodes in (500, 10_000):
        made(inputs.write_model, folder / "model.inp", nodes)
        figures = mainswatch("init", folder / f"{nodes}", "--network", folder / "model.inp")
        row("`init --network`", f"{nodes:,} nodes", both(figures))


def main():
    parts = {part.__name__: part for part in (start, forms, long, others)}
    compileall.compile_dir("monitor", quiet=1)  # as installing does
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as scratch:
            if name != "start":  # numba compiles once for an installation
                replay(Path(scratch), *made(inputs.write_history, Path(scratch), 18, ["Wide CSV"]).values())
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
