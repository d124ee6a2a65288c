"""Whatever befalls the files, a reading is in the journal or in its count of losses."""

import asyncio
import os
import shutil
import sqlite3
from types import SimpleNamespace

import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.errors import InputError
from monitor.domain.times import DAY, HOUR
from monitor.store.ages import Ages
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.folder import JOURNAL, DamagedError, damaged_files, is_damage, locked
from monitor.store.notes import Notes
from monitor.store.tally import Count
from tests.store.test_journal import batch, fill, numbers, opened


def garble(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4].ljust(len(whole), b"?"))


HARMS = {
    "a garbled log": lambda folder: garble(folder / f"{JOURNAL}-wal"),
    "a deleted log": lambda folder: (folder / f"{JOURNAL}-wal").unlink(),
    "an emptied file": lambda folder: os.truncate(folder / JOURNAL, 0),
    "a deleted file": lambda folder: (folder / JOURNAL).unlink(),
    "rubbish": lambda folder: [path.write_bytes(b"rubbish" * 999) for path in folder.glob(f"{JOURNAL}*")],
}


async def one_by_one(journal, first, last):
    for number in range(first, last + 1):
        await fill(journal, [number], size=3)


@pytest.mark.parametrize("harm", HARMS)
def test_what_is_missing_after_a_crash_is_counted_once(tmp_path, harm):
    (running := tmp_path / "running").mkdir()
    with opened(running) as journal:
        asyncio.run(one_by_one(journal, 1, 10))
        asyncio.run(journal.prune(10**6, expired=4))
        asyncio.run(one_by_one(journal, 11, 11))
    with opened(running) as journal:
        asyncio.run(one_by_one(journal, 12, 30))
        crashed = shutil.copytree(running, tmp_path / "crashed")
    HARMS[harm](crashed)
    for start in range(3):
        with opened(crashed) as journal:
            kept = len(asyncio.run(numbers(journal)))
            assert kept < 26
            assert journal.lost == Count(26 - kept, 3 * (26 - kept))
            assert start or "the journal lost" in journal.loss
            assert not start or asyncio.run(journal.commit())


@pytest.mark.parametrize("pattern", [JOURNAL, f"{JOURNAL}-wal", f"{JOURNAL}*", "."])
def test_a_journal_that_is_deleted_while_in_use_is_put_back(tmp_path, pattern):
    (running := tmp_path / "running").mkdir()
    with opened(running) as journal:
        asyncio.run(one_by_one(journal, 1, 5))
        if pattern == ".":
            shutil.rmtree(running)
        else:
            for path in running.glob(pattern):
                path.unlink()
        asyncio.run(journal.prune(10**6, expired=0))
        asyncio.run(one_by_one(journal, 6, 9))
        crashed = shutil.copytree(running, tmp_path / "crashed")
    with opened(crashed) as journal:
        assert (asyncio.run(numbers(journal)), journal.lost) == (list(range(1, 10)), Count())
    assert sorted(path.name for path in running.iterdir()) == [JOURNAL, "tally"]


def test_one_that_is_emptied_while_in_use_is_begun_again_and_counted(tmp_path):
    with opened(tmp_path) as journal:
        journal.notes.put("subject", "key", 5)
        asyncio.run(one_by_one(journal, 1, 5))
        os.truncate(tmp_path / JOURNAL, 0)
        asyncio.run(one_by_one(journal, 6, 9))
        assert journal.lost == Count(5, 15)
    with opened(tmp_path) as journal:
        assert (asyncio.run(numbers(journal)), journal.lost) == ([6, 7, 8, 9], Count(5, 15))
        assert (journal.notes.on("subject"), len(damaged_files(tmp_path))) == ({"key": 5}, 1)


@pytest.mark.parametrize(("mended", "lost"), [(False, Count(4, 2 + 1 + 8)), (True, Count())])
def test_a_stop_on_a_full_disk_counts_what_no_sender_will_give_again(tmp_path, no_room, mended, lost):
    async def scenario(journal):
        await fill(journal, [1])
        with no_room():
            journal.append([batch(2, size=2)], 0, True, {})
            journal.append([batch(3, size=4)], 0, True, {"plant": [1]}, repeatable=3)
            journal.append([batch(4, size=8)], 0, True, {"plant": [2]}, repeatable=8)
            journal.append([Action(Verb.ACK, "1")], 0, True, {})
            assert not await journal.commit()
            await journal.answer_for([4])
        assert not mended or await journal.commit()

    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))
    with opened(tmp_path) as journal:
        assert journal.lost == lost


def test_entries_age_only_while_the_daemon_runs():
    notes = Notes({})
    expired = [Ages(notes).advance(HOUR, hour, 30 * DAY) for hour in range(40 * 24)]
    assert not any(expired[: 30 * 24])
    assert all(0 <= hour - 30 * 24 - expired[hour] < 8 for hour in range(30 * 24, 40 * 24))
    assert len(notes.on("ages")) <= 101


def test_an_empty_checkpoint_is_a_damaged_one(tmp_path, no_room):
    path = tmp_path / "checkpoint.db"
    with no_room(), pytest.raises(sqlite3.Error):
        write_checkpoint(path, Checkpoint(1, {"rows": 5}))
    assert read_checkpoint(path) is None
    path.touch()
    with pytest.raises(DamagedError, match="empty"):
        read_checkpoint(path)


def flipped(path):
    """Each bit of SQLite's header in turn, but for the bytes that it reserves."""
    whole = path.read_bytes()
    for at, bit in ((at, bit) for at in (*range(15, 72), *range(92, 100)) for bit in range(8)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
        yield at


def test_a_flipped_bit_in_the_checkpoints_header_is_harmless_or_damage(tmp_path):
    path, sound = tmp_path / "checkpoint.db", set()
    write_checkpoint(path, Checkpoint(1, {"rows": 5}))
    for at in flipped(path):
        try:
            assert read_checkpoint(path).saved == {"rows": 5}
            if at == 18:
                write_checkpoint(path, Checkpoint(2, {}))
            sound.add(at)
        except (sqlite3.Error, DamagedError) as error:
            assert is_damage(error), at  # noqa: PT017 - either outcome is right
    assert sound >= {60, 61, 62, 63}  # the format's number


def test_a_read_only_disk_is_no_mistake_in_the_config(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_RDONLY))
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(InputError) as refusal, locked(tmp_path):
        pass
    assert (refusal.value.exit_code, "read-only" in str(refusal.value)) == (74, True)
