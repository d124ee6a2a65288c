"""A file says which format last wrote to it, so that an earlier version refuses it."""

import asyncio
import contextlib
import shutil
import sqlite3

import pytest

from monitor.domain.errors import ConfigError
from monitor.store import folder
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.folder import CHECKPOINT, FORMAT, JOURNAL
from monitor.store.reader import journalled_ledger
from tests.runtime.make_stored_state import STATES
from tests.store.test_journal import fill, opened


def format_of(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(STATES / "format-1", tmp_path / "state")


def test_reading_an_earlier_state_leaves_its_format(state):
    assert read_checkpoint(state / CHECKPOINT).saved
    assert journalled_ledger(state).open
    assert (format_of(state / CHECKPOINT), format_of(state / JOURNAL)) == (1, 1)


def test_a_checkpoint_takes_the_format_only_with_a_write_that_succeeds(state):
    with pytest.raises(TypeError):
        write_checkpoint(state / CHECKPOINT, Checkpoint(1, {"rows": object()}))
    assert format_of(state / CHECKPOINT) == 1
    write_checkpoint(state / CHECKPOINT, Checkpoint(1, {"rows": 5}))
    assert format_of(state / CHECKPOINT) == FORMAT


def test_a_journal_takes_each_new_format_with_its_first_commit(state, monkeypatch):
    for version in (FORMAT, 4):
        monkeypatch.setattr(folder, "FORMAT", version)
        with opened(state) as journal:
            assert asyncio.run(fill(journal, [version]))
            assert format_of(state / JOURNAL) == version
    monkeypatch.setattr(folder, "FORMAT", 1)
    with pytest.raises(ConfigError, match="a later version"):
        journalled_ledger(state)
