import asyncio
import contextlib
import dataclasses
import sqlite3

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.domain.errors import ConfigError, InputError
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.inputs import Flush, Readings, SourceStatus, Tick
from monitor.domain.meters import Meter
from monitor.domain.news import Change
from monitor.store.entries import decode, encode
from monitor.store.folder import JOURNAL, DamagedError, bytes_on_disk, damaged_files, locked
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from monitor.store.tally import Count

INT64 = st.integers(-(2**63), 2**63 - 1)


def meters(*tags):
    return [Meter(tag) for tag in tags]


def batch(number, size=1):
    values = np.random.default_rng(number).normal(size=size)
    return Readings("plant", np.zeros(size, np.int64), np.full(size, number), values)


@contextlib.contextmanager
def opened(folder):
    with contextlib.closing(Journal(folder)) as journal:
        journal.begin(meters("F1"))
        yield journal


async def fill(journal, numbers, size=1):
    for number in numbers:
        journal.append([batch(number, size)], number, True, {})
    return await journal.commit()


async def numbers(journal):
    found, position = [], 0
    while entries := await journal.read(position):
        found += [int(item.time[0]) for entry in entries for item in entry.inputs]
        position = entries[-1].position
    return found


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(), st.lists(st.tuples(INT64, INT64, st.floats())), INT64)
def test_any_inputs_come_back_bit_for_bit(source, samples, time):
    columns = np.array(samples, [("meter", "i8"), ("time", "i8"), ("value", "f8")])
    readings = Readings(source, columns["meter"], columns["time"], columns["value"])
    others = [SourceStatus(source, True, time), Tick(np.int64(time)), Flush()]
    first, *middle, last = decode(encode([readings, *others, readings]))
    assert middle == others
    for field in dataclasses.fields(Readings):
        forms = {np.asarray(getattr(each, field.name)).tobytes() for each in (readings, first, last)}
        assert len(forms) == 1, field.name


def test_any_damage_to_an_entry_is_noticed():
    body = encode([batch(1, 20), Tick(5)])
    cut = [body[:end] for end in range(len(body))]
    flipped = [
        body[:at] + bytes([body[at] ^ 1 << bit]) + body[at + 1 :]
        for at in range(len(body))
        for bit in range(8)
    ]
    for damaged in cut + flipped:
        with contextlib.suppress(DamagedError):
            assert encode(decode(damaged)) == body  # a few bits mean nothing


def test_an_entry_reads_the_same_from_memory_as_from_the_disk(tmp_path):
    async def scenario(journal):
        await fill(journal, [1, 2], size=3)
        return [repr(await journal.read(0)) for _ in range(2)]

    with opened(tmp_path) as journal:
        first, again = asyncio.run(scenario(journal))
    assert first == again
    assert first.count("Readings") == 2


def test_entries_keep_their_tags_and_marks_across_a_restart(tmp_path):
    with opened(tmp_path) as journal:
        journal.append([batch(1)], 0, False, {"plant": [1, 2]})
        journal.begin(meters("never used"))
        journal.begin(meters("F0", "F1"))
        journal.append([batch(2)], 0, True, {"plant": [2**47], "loggers": [4]})
        assert asyncio.run(journal.commit())
    with opened(tmp_path) as journal:
        entries = asyncio.run(journal.read(0))
        assert [(e.position, e.ends_step, e.roster.tags) for e in entries] == [
            (1, False, ["F1"]),
            (2, True, ["F0", "F1"]),
        ]
        assert journal.marks == {"plant": [1, 2, 2**47], "loggers": [4]}


def test_the_oldest_analysed_entries_go_for_room_and_the_expired_ones_at_once(tmp_path):
    async def scenario(journal):
        await fill(journal, range(1, 101), size=12_500)  # about 0.1 MB each
        journal.analysed = 20
        await journal.prune(2 * 10**6, expired=0)
        assert await numbers(journal) == list(range(21, 101))
        journal.analysed = 100
        await journal.prune(2 * 10**6, expired=0)
        assert (await numbers(journal))[0] in range(80, 84)
        await journal.prune(2 * 10**6, expired=90)
        assert (await numbers(journal))[0] == journal.extent.oldest == 91

    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))
    assert bytes_on_disk(tmp_path / JOURNAL) < 7 * 10**6  # from 10 MB


def test_on_a_full_disk_entries_can_be_read_and_are_stored_later(tmp_path, no_room):
    async def scenario(journal):
        assert await fill(journal, [1])
        with no_room():
            journal.notes.put("subject", "key", 5)
            assert not await fill(journal, [2, 3])
            assert "cannot be used" in journal.problem
            assert [entry.position for entry in await journal.read(1)] == [2, 3]
        assert await fill(journal, [4])
        assert not journal.problem

    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))
    with opened(tmp_path) as journal:
        assert asyncio.run(numbers(journal)) == [1, 2, 3, 4]
        assert (journal.notes.on("subject"), damaged_files(tmp_path)) == ({"key": 5}, [])


def test_memory_is_bounded_meanwhile_and_only_analysed_entries_are_lost(tmp_path, no_room, monkeypatch):
    async def scenario(journal):
        with no_room():
            await fill(journal, range(1, 21), size=1250)
            assert (journal.full, journal.lost.entries) == (True, 0)
            journal.analysed = 20
            await fill(journal, [21], size=1250)
            assert not journal.full
        assert await journal.commit()
        assert await numbers(journal) == list(range(journal.lost.entries + 1, 22))
        assert 15 <= journal.lost.entries <= 17

    monkeypatch.setattr("monitor.store.journal.MOST_HELD_BYTES", 50_000)
    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))


def test_a_file_that_is_no_journal_is_set_aside_as_it_was(tmp_path):
    (tmp_path / JOURNAL).write_bytes(b"not a database" * 1000)
    with opened(tmp_path) as journal:
        assert asyncio.run(fill(journal, [1]))
    assert [path.read_bytes() for path in damaged_files(tmp_path)] == [b"not a database" * 1000]


@pytest.mark.parametrize(("read_at_start", "position"), [(1, 2001), (2000, 1)])
def test_damage_among_the_entries_spares_the_notes(tmp_path, monkeypatch, read_at_start, position):
    monkeypatch.setattr("monitor.store.journal.IN_FLIGHT", read_at_start)
    with opened(tmp_path) as journal:
        journal.notes.put("subject", "key", 5)
        asyncio.run(fill(journal, range(1, 2001)))
    with (tmp_path / JOURNAL).open("r+b") as file:
        file.seek(10 * 4096)
        file.write(bytes(4096))

    async def scenario(journal):
        await numbers(journal)
        assert len(damaged_files(tmp_path)) == 1
        assert await fill(journal, [2001])

    with opened(tmp_path) as journal:
        asyncio.run(scenario(journal))
    with opened(tmp_path) as journal:
        (entry,) = asyncio.run(journal.read(0))
        assert (entry.position, entry.roster.tags, journal.notes.on("subject")) == (
            position,
            ["F1"],
            {"key": 5},
        )


def test_no_damage_stops_the_journal_or_passes_for_a_reading(tmp_path):
    async def scenario(journal):
        found = await numbers(journal)
        journal.analysed = 50
        await journal.prune(1, 0)
        assert await fill(journal, [0]) or await journal.commit()
        return found

    with opened(tmp_path) as journal:
        journal.notes.put("subject", "key", "value" * 200)
        asyncio.run(fill(journal, range(1, 201), size=3))
    whole, random = (tmp_path / JOURNAL).read_bytes(), np.random.default_rng(0)
    for trial in range(60):
        folder, at, size = tmp_path / str(trial), random.integers(100, len(whole)), random.choice([1, 8, 500])
        folder.mkdir()
        (folder / JOURNAL).write_bytes(whole[:at] + random.bytes(size) + whole[at + size :])
        with opened(folder) as journal:
            assert set(asyncio.run(scenario(journal))) <= set(range(1, 201))
            assert list(journal.notes.on("subject").values()) in ([], ["value" * 200])


def test_one_damaged_entry_costs_only_itself(tmp_path):
    with opened(tmp_path) as journal:
        asyncio.run(fill(journal, [1, 2, 3]))
    whole, body = (tmp_path / JOURNAL).read_bytes(), encode([batch(2)])
    (tmp_path / JOURNAL).write_bytes(whole.replace(body, body[:-8] + bytes(8)))
    with opened(tmp_path) as journal:
        assert [asyncio.run(numbers(journal)) for _ in range(2)] == [[1, 3]] * 2
        assert journal.lost == Count(1, 1)


def test_a_later_version_and_a_second_user_are_refused(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="another mainswatch"), locked(tmp_path):
        pass
    sqlite3.connect(tmp_path / JOURNAL).execute("PRAGMA user_version = 99").connection.close()
    with locked(tmp_path), pytest.raises(ConfigError, match="a later version"):
        Journal(tmp_path)
    with pytest.raises(ConfigError, match="state_dir"), locked(tmp_path / JOURNAL):
        pass


def test_the_ledger_survives_and_owns_up_to_events_that_an_engine_forgot(tmp_path):
    def event(name, size=1.0, cleared=None):
        return Event(name, Finding(Kind.BIAS, np.int64(5), "F1 reads high.", ("F1",), size=size), 7, cleared)

    changes = [event("a"), event("b"), event("c"), event("d"), event("a", cleared=9)]
    with opened(tmp_path) as journal:
        Ledger(journal.notes).record(12, changes, to_send=True)
        asyncio.run(journal.commit())
    with opened(tmp_path) as journal:
        ledger = Ledger(journal.notes)
    assert (ledger.position, list(ledger.cleared)) == (12, changes[-1:])
    assert list(ledger.outbox) == [Change.of(each, news=True) for each in changes]
    gone, *rest = ledger.differences([event("c"), event("d", size=2.0), event("e")], 20)
    assert (gone.id, gone.cleared, rest) == ("b", 20, [event("d", size=2.0), event("e")])
    assert gone.finding.summary.startswith("No longer tracked")
