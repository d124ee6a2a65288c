import asyncio
import contextlib
import sys
import time

import pytest

from monitor.config.schema import Store
from monitor.domain.times import DAY
from monitor.publish.health import Health
from monitor.runtime.worker import analyzer
from monitor.runtime.worker.checkpoints import Checkpoints
from monitor.runtime.worker.wire import Configure, Restored, Stored, frame
from monitor.store.checkpoint import Checkpoint, write_checkpoint
from monitor.store.folder import CHECKPOINT, damaged_files
from tests.store.test_journal import batch, numbers, opened


def worker(monkeypatch, *replies, signal=9):
    """One that takes its site and gives these replies, and is ended by a signal at the next request."""
    frames = [frame(reply) for reply in (None, *replies)]
    program = f"import os\nfor reply in {frames!r}: os.read(0, 9999); os.write(1, reply)\n"
    program += f"if os.read(0, 9999): os.kill(os.getpid(), {signal})"
    monkeypatch.setattr(analyzer, "COMMAND", (sys.executable, "-S", "-c", program))
    return analyzer.Analyzer(60)


@pytest.mark.parametrize(("signal", "set_aside"), [(9, 0), (1, 1)])
def test_a_checkpoint_is_blamed_only_for_workers_that_were_not_killed(
    tmp_path, monkeypatch, signal, set_aside
):
    async def scenario(journal):
        handle = worker(monkeypatch, signal=signal)
        checkpoints = Checkpoints(journal, handle, Health(journal), Store())
        for _ in range(4):
            await handle.start(Configure((), None))
            with pytest.raises(analyzer.WorkerLostError):
                await checkpoints.restore()

    write_checkpoint(tmp_path / CHECKPOINT, Checkpoint(1, {}))
    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))
    assert len(damaged_files(tmp_path)) == set_aside


def test_a_checkpoint_that_has_gone_is_missed(tmp_path, monkeypatch):
    async def scenario(journal):
        handle, health = worker(monkeypatch, Restored(0, 0), Stored(), Restored(0, 0)), Health(journal)
        checkpoints = Checkpoints(journal, handle, health, Store())
        await handle.start(Configure((), None))
        await checkpoints.restore()
        assert await checkpoints.save(1)
        assert not list(health.warnings())
        await checkpoints.restore()
        await handle.stop()
        return list(health.warnings())

    with opened(tmp_path) as journal:
        assert ["checkpoint.db has gone" in warning for warning in asyncio.run(scenario(journal))] == [True]


def test_the_hosts_clock_prunes_nothing(tmp_path, monkeypatch):
    """It is a year ahead, or else the daemon was stopped for that long."""

    async def scenario(journal):
        for number in (1, 2, 3):
            journal.append([batch(number)], time.time_ns() // 1000 - 365 * DAY, True, {})
        await journal.commit()
        journal.analysed = 3
        pruning = asyncio.create_task(Checkpoints(journal, None, Health(journal), Store()).keep_pruning())
        for _ in range(3):
            await rounds.get()
        pruning.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await pruning
        return await numbers(journal)

    monkeypatch.setattr("monitor.runtime.worker.checkpoints._PRUNE_SECONDS", 0)
    write_checkpoint(tmp_path / CHECKPOINT, Checkpoint(3, {}))
    with opened(tmp_path) as journal:
        rounds, prune = asyncio.Queue(), journal.prune
        journal.prune = lambda *limits: rounds.put_nowait(limits) or prune(*limits)
        assert asyncio.run(scenario(journal)) == [1, 2, 3]
