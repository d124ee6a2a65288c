"""What a running daemon and its worker use, as Linux tells it."""

import os
import re
from pathlib import Path

import numpy as np


def _each(daemon, measure):
    return np.array([measure(Path(f"/proc/{pid}")) for pid in (daemon.process.pid, daemon.worker())])


def cpu_seconds(daemon):
    ticks = _each(daemon, lambda own: (own / "stat").read_text().rpartition(") ")[2].split()[11:13])
    return ticks.astype(int).sum(axis=1) / os.sysconf("SC_CLK_TCK")


def loop_seconds(daemon):
    """The CPU time of the thread that answers requests, which other programs' load does not swell."""
    return int(Path(f"/proc/{daemon.process.pid}/schedstat").read_text().split()[0]) / 1e9


def own_seconds(daemon):
    """The main process's CPU time, finely enough for one request."""
    threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def forget_peaks(daemon):
    _each(daemon, lambda own: (own / "clear_refs").write_text("5"))


def mebibytes(daemon, field="VmRSS"):
    """`VmHWM` gives the peaks."""
    return _each(
        daemon, lambda own: int(re.search(rf"{field}:\s+(\d+)", (own / "status").read_text())[1]) / 1024
    )


def handles(daemon):
    return _each(daemon, lambda own: len(list((own / "fd").iterdir())))


def series(text):
    return sum(not line.startswith("#") for line in text.splitlines())


def total(text, name):
    """The sum of a family's series, without the cost of parsing all the others."""
    return sum(map(float, re.findall(rf"\nmainswatch_{name}(?:{{.*}})? (\S+)", text)))
