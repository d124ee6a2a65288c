"""The engine as the worker holds it: answers the daemon's requests, and reads and writes the checkpoint."""

import gc
import re
import sqlite3
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from monitor.domain.districts import Accounts
from monitor.domain.saved import Saved, nest, part
from monitor.engine import Engine
from monitor.publish.districts.series import render_districts
from monitor.publish.network import render_network
from monitor.publish.recent import Backlog
from monitor.publish.series import render_snapshot
from monitor.runtime.model import check_model, open_model
from monitor.runtime.worker.wire import (
    Bequeath,
    Configure,
    FindUnitChanges,
    Forget,
    Look,
    Request,
    Restore,
    Restored,
    Save,
    Step,
    Stepped,
    Stored,
    Unreadable,
    View,
)
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.folder import DamagedError, is_damage, set_aside
from monitor.store.units import unit_changes

# Which meters come late, and their own baselines, were learned too.
_OPEN_ROWS = re.compile(
    r"window/(?!arrivals/|version)|late/(?!lanes|version|strays_|lane\d+/detector/)|hindsight/rows/"
)


def without_open_rows(saved: Saved, fresh: Saved) -> Saved:
    """`fresh` is the state of a new engine for the same site."""
    return fresh | {key: value for key, value in saved.items() if not _OPEN_ROWS.match(key)}


class Analysis:
    def __init__(self, site: Configure) -> None:
        self._site, self._model = replace(site, inherited=None), open_model(site.meters, site.settings)
        self._engine = Engine(site.meters, site.settings, site.inherited, self._model)
        self._abandoned = False  # the checkpoint on the disk knows more than this engine
        self._repeating = False
        self._rows = Backlog()
        self._accounts: Accounts | None = None  # as last shown
        self._counted: Counter[tuple[str, str]] = Counter()  # of this engine's rejections

    def answer(self, request: Request[Any]) -> object:
        match request:
            case Configure():
                check_model(request.meters, request.settings)  # while the engine is still there
                self._rebuild(request, self._engine.save())
            case Restore():
                try:
                    return self._restore(request.path)
                except MemoryError:
                    return Unreadable("there is too little memory", damaged=False)
            case Step():
                return self._step(request)
            case Bequeath():
                # The heir has none of these events, so it must tell of the open leaks afresh.
                kept = part(self._engine.save(), "districts")
                return nest("districts", {key: kept[key] for key in kept if not key.startswith("booking/")})
            case Look():
                return self._look(request.has_accounts)
            case FindUnitChanges():
                return unit_changes(request.folder)
            case Save():
                return self._save(request)
        return None

    def _restore(self, path: Path) -> Restored | Unreadable:
        """Before any step, so the model is still as it was opened."""
        try:
            checkpoint = read_checkpoint(path)
        except (sqlite3.Error, DamagedError, OSError) as error:
            return Unreadable(str(error), is_damage(error))
        if checkpoint is not None:
            self._engine = Engine(self._site.meters, self._site.settings, checkpoint.saved, self._model)
        return Restored(checkpoint.position if checkpoint else 0, self._engine.snapshot().rows)

    def _step(self, step: Step) -> Stepped:
        if step.forget is Forget.OPEN_ROWS:
            fresh = Engine(self._site.meters, self._site.settings).save()
            self._rebuild(self._site, without_open_rows(self._engine.save(), fresh))
        elif step.forget is Forget.EVERYTHING:
            self._rebuild(self._site, nest("maintenance", part(self._engine.save(), "maintenance")))
            self._abandoned = True
        if self._repeating and not step.repeated:
            self._counted = Counter(self._engine.snapshot().rejected)
        self._repeating = step.repeated
        results = self._engine.step(step.inputs)
        self._rows.add(results)
        return Stepped(results.changes, results.outcomes)

    def _look(self, has_accounts: bool) -> View:
        snapshot, site = self._engine.snapshot(), self._site
        series = render_snapshot(site.meters, snapshot) + render_network(snapshot, site.settings.model)
        series += render_districts(snapshot.accounts, site.settings.timezone)
        shown, self._accounts = self._accounts, snapshot.accounts
        if has_accounts and snapshot.accounts is shown:
            snapshot = replace(snapshot, accounts=None)
        before, self._counted = self._counted, Counter(snapshot.rejected)
        rejected = Counter() if self._repeating else self._counted - before
        return View(snapshot, series, rejected, self._rows.take())

    def _save(self, save: Save) -> Stored:
        """The engine is none the worse if this fails."""
        try:
            checkpoint = Checkpoint(save.position, self._engine.save())
            if self._abandoned:
                set_aside(save.path, "replaced")
                self._abandoned = False
            try:
                return Stored(write_checkpoint(save.path, checkpoint))
            except (sqlite3.Error, DamagedError) as error:
                if not is_damage(error):
                    raise
                set_aside(save.path)
                return Stored(write_checkpoint(save.path, checkpoint))
        except Exception as error:
            return Stored(problem=f"{save.path} cannot be written: {error}")

    def _rebuild(self, site: Configure, saved: Saved) -> None:
        """The old engine goes first, as two would take twice the memory. If this fails, there is none."""
        del self._engine, self._model
        gc.collect()
        self._site, self._model = site, open_model(site.meters, site.settings)
        self._engine = Engine(site.meters, site.settings, saved, self._model)
        self._rows, self._counted = Backlog(), Counter()
