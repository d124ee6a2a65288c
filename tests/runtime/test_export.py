import asyncio
import contextlib
from math import nan

import numpy as np
import pytest

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings, Tick
from monitor.domain.meters import Meter
from monitor.runtime.export import export_journal
from monitor.runtime.steps import Steps
from monitor.store.journal import Journal
from tests.store.test_journal import meters


def batch(*samples):
    return Readings("plant", *map(np.array, zip(*samples, strict=True)))


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "state").mkdir()
    with contextlib.closing(Journal(tmp_path / "state")) as journal:
        journal.begin(meters("F1", '=a,"b"', "F3"))
        journal.append([batch((0, 0, 0.1 + 0.2), (1, 1_000_001, nan), (2, 0, 3.0))], 0, False, {})
        journal.begin(meters('=a,"b"', "F1"))
        journal.append([batch((0, 1_000_001, nan), (1, 0, 7.0), (1, 2**62, 8.0)), Tick(5)], 0, True, {})
        asyncio.run(journal.commit())
        yield journal


def test_each_reading_is_written_once_and_in_full(tmp_path, journal):
    assert export_journal(journal.folder, tmp_path / "out.csv", pytest.fail) == 4
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "time,tag,value,quality",
        "1970-01-01T00:00:00Z,F1,0.30000000000000004,Good",
        '1970-01-01T00:00:01.000001Z,"\'=a,""b""",,Bad',
        "1970-01-01T00:00:00Z,F3,3.0,Good",
        "1970-01-01T00:00:00Z,F1,7.0,Good",
    ]


@pytest.mark.parametrize(
    ("folder", "out", "words"),
    [
        ("state", "state/journal.db", "in the state folder"),
        ("state", "absent/out.csv", "cannot write"),
        ("state", ".", "not a plain file"),
        ("elsewhere", "out.csv", "no journal here"),
    ],
)
def test_a_mistake_is_a_message_and_overwrites_nothing(tmp_path, journal, folder, out, words):
    (tmp_path / "out.csv").write_text("mine")
    with pytest.raises(InputError, match=words):
        export_journal(tmp_path / folder, tmp_path / out, pytest.fail)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "state"]
    assert (tmp_path / "out.csv").read_text() == "mine"


def test_a_step_follows_its_meters_through_a_changed_table(journal):
    meters = [Meter("new", source="plant"), Meter("F3", source="other"), Meter("F1", source="plant")]
    assert asyncio.run(Steps(journal, meters, 0).next(1)) is None
    position, (*batches, tick) = asyncio.run(Steps(journal, meters, 0).next(2))
    assert (position, tick) == (2, Tick(5))
    assert {each.source: (each.meter.tolist(), each.value.tolist()) for each in batches} == {
        "other": ([1], [3.0]),
        "plant": ([2, 2, 2], [0.1 + 0.2, 7.0, 8.0]),
    }
