"""The state of the store and of the config, as warnings and as metrics."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client.core import Metric

from monitor.publish.series import gauge, seconds, single, total
from monitor.store.folder import CHARTS, CHECKPOINT, JOURNAL, RECORDS, bytes_on_disk, damaged_files
from monitor.store.journal import Journal


@dataclass
class Health:
    """Times are Unix times, and a problem is empty while there is none."""

    journal: Journal
    checkpoint_at: float | None = None
    checkpoint_written: int = 0  # bytes
    checkpoint_problem: str = ""
    checkpoint_loss: str = ""
    relearning: int = 0  # meters whose past the analysis is still to be given
    config_at: float = field(default_factory=time.time)
    config_problem: str = ""

    def warnings(self) -> Iterator[str]:
        if self.journal.problem:
            yield f"Readings and alerts are not being stored: {self.journal.problem}"
        if self.checkpoint_problem:
            yield f"The analysis is not being saved: {self.checkpoint_problem}"
        for loss in filter(None, (self.journal.loss, self.checkpoint_loss)):
            yield f"Stored data was lost: {loss}"
        if self.relearning:
            yield f"Meters that go unchecked until their past has been relearned: {self.relearning:,}"
        for path in damaged_files(self.journal.folder):
            yield f"A damaged file was set aside: {path}"
        if self.config_problem:
            yield f"The config was not reloaded, and the old one goes on: {self.config_problem}"

    def families(self) -> Iterator[Metric]:
        journal, folder = self.journal, self.journal.folder
        yield single("journal_up", "Whether the journal's last commit succeeded.", not journal.problem)
        yield total("journal_commits", "Commits to the journal.", journal.commits)
        yield total("journal_failures", "Reads and writes of the journal that failed.", journal.failures)
        yield total("journal_lost_entries", "Entries never stored, or found damaged.", journal.lost.entries)
        yield total("journal_lost_readings", "The readings of the lost entries.", journal.lost.readings)
        yield single(
            "journal_unstored_readings", "Readings that a stop would lose.", journal.unstored.readings
        )
        yield single(
            "journal_oldest_timestamp_seconds",
            "When the journal's oldest entry was stored.",
            seconds(journal.extent.oldest),
        )
        yield single("checkpoint_up", "Whether the last checkpoint was written.", not self.checkpoint_problem)
        yield single("checkpoint_timestamp_seconds", "When the analysis was last saved.", self.checkpoint_at)
        yield total("checkpoint_written_bytes", "New state that checkpoints wrote.", self.checkpoint_written)
        yield single("relearning_meters", "Meters whose past is still to be relearned.", self.relearning)
        files = (JOURNAL, CHECKPOINT, RECORDS, CHARTS)
        sizes = (([name.partition(".")[0]], bytes_on_disk(folder / name)) for name in files)
        yield gauge("store_size_bytes", "The size of each file of the state.", ["file"], sizes)
        yield single("store_damaged_files", "Damaged files that were set aside.", len(damaged_files(folder)))
        with contextlib.suppress(OSError):
            disk = shutil.disk_usage(folder)
            yield single("store_disk_free_bytes", "The room left on the state's disk.", disk.free)
            yield single("store_disk_size_bytes", "The size of the state's disk.", disk.total)
        yield single(
            "config_last_reload_successful", "Whether the config was last read well.", not self.config_problem
        )
        yield single(
            "config_last_reload_success_timestamp_seconds",
            "When the running config was read.",
            self.config_at,
        )
