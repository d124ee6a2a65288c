import random
from dataclasses import replace

from monitor.domain.actions import Action, Outcome, Verb
from monitor.domain.findings import Event, Finding, Kind
from monitor.store.ledger import Entry
from monitor.store.records import Records, Search

EVENT = Event("first", Finding(Kind.BIAS, 0, "It reads high.", ("P1",)), 0)


def test_filing_again_after_a_crash_changes_nothing_but_an_equal_change_is_kept(tmp_path):
    records, seen = Records(tmp_path / "records.db"), replace(EVENT, acknowledged=True)
    action = Entry(outcome=Outcome(Action(Verb.ACK, EVENT.id, by="day shift")))
    entries = [Entry(EVENT, key="1"), Entry(seen, key="2"), action, Entry(EVENT, key="3")]
    records.file(entries)
    records.file(entries[:3])
    record = records.read(EVENT.id)
    assert (record.event, record.changes, record.actions) == (EVENT, (EVENT, seen, EVENT), (action.outcome,))


def test_a_long_life_keeps_its_beginning_and_its_end(tmp_path):
    records = Records(tmp_path / "records.db")
    records.file(Entry(replace(EVENT, changed=time)) for time in range(300))
    record = records.read(EVENT.id)
    assert [change.changed for change in record.changes] == [*range(50), *range(150, 300)]
    assert record.dropped == 100


def test_the_oldest_cleared_events_make_room_and_an_open_one_never_does(tmp_path):
    records, chance = Records(tmp_path / "records.db", most_bytes=200_000), random.Random(0)
    records.file([Entry(EVENT)])
    for time in range(1, 41):
        event = replace(EVENT, id=str(time), raised=time, cleared=time)
        records.file([Entry(event)])
        records.keep_evidence([(event, chance.randbytes(10_000).hex())])
    count, events = records.search(Search(), 0, 100)
    assert 8 < count < 20
    assert [event.id for event in events] == [*map(str, range(40, 41 - count, -1)), EVENT.id]
    assert records.path.stat().st_size < 250_000
    assert [record.event for record in records.unfinished()] == [EVENT]
