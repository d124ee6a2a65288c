"""Makes a site's first checkpoint from historian files, so that the daemon is useful on its first day."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from dataclasses import replace

from threadpoolctl import threadpool_limits

from monitor.config import Site
from monitor.domain.errors import InputError
from monitor.domain.inputs import Flush, SourceStatus
from monitor.domain.results import Snapshot
from monitor.domain.saved import nest
from monitor.domain.settings import Clock
from monitor.engine import Engine
from monitor.ingest.historian import History
from monitor.ingest.historian.history import SOURCE
from monitor.runtime.replay import Cast
from monitor.store.checkpoint import Checkpoint, write_checkpoint
from monitor.store.earlier import Earlier
from monitor.store.folder import CHECKPOINT, set_aside
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from monitor.window.builder import learned_until


def learn_from(site: Site, history: History, cast: Cast, progress: Callable[[float], None]) -> Snapshot:
    """Call with the state locked. An earlier checkpoint is set aside."""
    engine = Engine(cast.meters, replace(site.settings, clock=Clock.DATA), absent=cast.absent)
    with threadpool_limits(1):
        engine.step([SourceStatus(SOURCE, True, 0)])
        for batch in history.batches():
            engine.step([cast.readings(batch)])
            progress(history.progress)
        engine.step([Flush()])
    with contextlib.closing(Journal(site.config.state_dir)) as journal:
        position = max(journal.last, Ledger(journal.notes).position) + 1
        earlier = Earlier(journal, site.meters, site.settings.step)
        earlier.expire(0)
        earlier.settle(None)
        asyncio.run(journal.commit())
    path = site.config.state_dir / CHECKPOINT
    try:
        set_aside(path, "replaced")
        # The time between the files' end and the first live reading is no outage, and files have no pace.
        learned = {key: value for key, value in engine.save().items() if not key.startswith("window/")}
        learned |= nest("window", learned_until(engine.snapshot().time))
        write_checkpoint(path, Checkpoint(position, learned))
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"cannot be written: {error}", path) from None
    return engine.snapshot()
