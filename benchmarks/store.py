"""What the journal and the checkpoints cost at a whole utility's scale.

Run as `python -m benchmarks.store`. It writes about 1 GB in the temporary folder.
"""

import asyncio
import contextlib
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.times import SECOND
from monitor.runtime.export import export_journal
from monitor.runtime.steps import Steps
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.folder import JOURNAL, bytes_on_disk
from monitor.store.journal import Journal

METERS = [Meter(f"M{number}", source="plant") for number in range(10_000)]
RANDOM = np.random.default_rng(0)


@contextlib.contextmanager
def timed():
    """Gives a list, which at the end holds the CPU seconds and the wall seconds."""
    spent, cpu, wall = [], time.process_time(), time.monotonic()
    yield spent
    spent += [time.process_time() - cpu, time.monotonic() - wall]


async def journal_costs(folder, size, commits):
    """Commit batches of a size, and read each 10,000 readings back as a step, as the daemon does."""
    batches = [
        Readings(
            "plant",
            np.arange(first, first + size) % len(METERS),
            np.full(size, (1_700_000_000 + first // len(METERS)) * SECOND),
            RANDOM.normal(50, 5, size).round(3),
        )
        for first in range(0, size * commits, size)
    ]
    with contextlib.closing(Journal(folder)) as journal, timed() as spent:
        journal.begin(METERS)
        steps = Steps(journal, METERS, 0)
        for batch in batches:
            ends_step = batch.meter[-1] == len(METERS) - 1
            journal.append([batch], 0, ends_step, {})
            assert await journal.commit()
            assert not ends_step or await steps.next(journal.last)
    count = size * commits
    stored = bytes_on_disk(folder / JOURNAL) / count
    print(f"| {size:,} | {1e6 * spent[0] / count:.2f} | {stored:.1f} | {commits / spent[1]:,.0f} |")


def checkpoint_costs(path):
    saved = {f"window/{group}": RANDOM.normal(size=(1000, 5000)) for group in range(10)}
    print("\n| a checkpoint of 400 MB | MB written | CPU s | wall s |\n|---|---|---|---|")
    for name in ("the first", "after five new rows"):
        with timed() as spent:
            written = write_checkpoint(path, Checkpoint(1, saved))
        print(f"| {name} | {written / 1e6:.0f} | {spent[0]:.2f} | {spent[1]:.2f} |")
        for window in saved.values():
            window[500:505] += 1
    with timed() as spent:
        read_checkpoint(path)
    print(f"| reading it | | {spent[0]:.2f} | {spent[1]:.2f} |")


def main():
    print("| readings a commit | CPU µs a reading | bytes a reading | commits a second |\n|---|---|---|---|")
    for size, commits in ((20, 3000), (200, 3000), (10_000, 300)):
        with TemporaryDirectory() as name:
            folder = Path(name, "state")
            folder.mkdir()
            asyncio.run(journal_costs(folder, size, commits))
            if size == len(METERS):
                with timed() as spent:
                    count = export_journal(folder, Path(name, "out.csv"), print)
                print(f"\nExport: {1e6 * spent[0] / count:.2f} CPU µs a reading")
                checkpoint_costs(folder / "checkpoint.db")


if __name__ == "__main__":
    main()
