import asyncio
import sys

import pytest

from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.runtime.worker import analyzer
from monitor.runtime.worker.wire import Configure, Look, frame

# Takes its site, and then never answers.
SILENT = f"import os, sys; os.write(1, {frame(None)!r}); sys.stdin.buffer.read()"


@pytest.mark.parametrize(("meters", "allowed"), [(10, "0.02"), (10_000, "0.2")])
def test_a_large_site_gets_longer_and_the_watchdog_is_fed_meanwhile(monkeypatch, meters, allowed):
    fed = []
    monkeypatch.setattr(analyzer, "COMMAND", (sys.executable, "-c", SILENT))
    monkeypatch.setattr(analyzer, "FEED_SECONDS", 0)
    monkeypatch.setattr(analyzer, "notify", fed.append)

    async def wait_in_vain():
        handle = analyzer.Analyzer(0.02)
        await handle.start(Configure((Meter("F1"),) * meters, Settings(1, 1)))
        fed.clear()
        with pytest.raises(analyzer.WorkerLostError, match=f"hung for {allowed} s"):
            await handle.ask(Look())
        assert set(fed) == {"WATCHDOG=1"}
        assert all(task.cancelling() for task in asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(wait_in_vain())
