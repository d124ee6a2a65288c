"""A watched folder, looked at by a clock that the tests move."""

import asyncio
import gzip
import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.config import load_config
from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.times import DAY, HOUR, format_instant
from monitor.ingest.folder import source as watching
from monitor.ingest.folder.spans import covered, extended
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed
from monitor.ingest.sources import build_sources
from tests.feeding import START
from tests.servers import until

pytest_plugins = ["tests.servers"]

METERS = "tag,quantity,unit,source,address\nP1,pressure,m,drop,\nP2,pressure,m,drop,north/*#Pressure\n"
SETTLE = 30


def table(hours, heading="P1", start=START):
    """Each value is its hour."""
    return f"time,{heading}\n" + "".join(f"{format_instant(start + hour * HOUR)},{hour}\n" for hour in hours)


class Drop:
    def __init__(self, folder):
        self.folder, self.config, self.clock = folder / "drop", folder / "site.yaml", 0.0
        self.folder.mkdir()
        self.inbox = Inbox()
        self.feed = Feed("drop", self.inbox)
        self.start()

    def start(self, meters=METERS, **keys):
        self.config.with_name("meters.csv").write_text(meters)
        sources = [{"name": "drop", "folder": {"path": "drop"} | keys}]
        self.config.write_text(json.dumps({"site": "north", "meters": "meters.csv", "sources": sources}))
        self.feed.notes = json.loads(json.dumps(self.feed.notes))
        self.source = build_sources(load_config(self.config))["drop"]

    def put(self, name, text, mode="w"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        with (self.folder / name).open(mode + "b") as file:
            file.write(text if isinstance(text, bytes) else text.encode())

    def look(self, after=0):
        """The values that come."""
        self.clock += after
        asyncio.run(self.source.look(self.feed))
        self.batches = [each for each in self.inbox.take() if isinstance(each, Readings)]
        return [value for each in self.batches for value in each.value.tolist()]

    def settle(self):
        assert not self.look()
        return self.look(SETTLE)


@pytest.fixture
def drop(tmp_path, monkeypatch):
    drop = Drop(tmp_path)
    monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: drop.clock))
    return drop


def test_files_are_read_together_once_they_rest_and_are_left_as_they_were(drop):
    drop.put("a.csv", table([0, 2]))
    drop.put("North/7.csv.gz", gzip.compress(table([1, 3], "pressure (m)").encode()))
    for unfinished in ("b.csv.part", ".c.csv", "~$d.csv"):
        drop.put(unfinished, table([8, 9]))
    before = {path: path.stat().st_ctime_ns for path in drop.folder.rglob("*")}
    assert not drop.look() + drop.look(SETTLE - 1)
    assert drop.look(1) == [0, 1, 2, 3]
    (batch,) = drop.batches
    assert (batch.meter.tolist(), batch.time[1]) == ([0, 1, 0, 1], START + HOUR)
    assert (drop.feed.up, drop.feed.readings, drop.feed.refused) == (True, 4, {})
    assert before == {path: path.stat().st_ctime_ns for path in drop.folder.rglob("*")}


def test_a_writer_that_stalls_within_a_number_is_waited_for(drop):
    drop.put("a.csv", table([10, 11, 12])[:-2])
    assert not drop.settle() + drop.look(5 * SETTLE)
    drop.put("a.csv", "2", "a")
    assert not drop.settle()
    assert drop.look(9 * SETTLE) == [10, 11, 12]


def test_a_file_that_changes_while_it_is_read_is_read_again(drop, monkeypatch):
    def overtaken(*given):
        monkeypatch.setattr(watching, "Dropped", read)
        stale = read(*given)
        drop.put("a.csv", table([5, 6, 7]))
        return stale

    read = watching.Dropped
    monkeypatch.setattr(watching, "Dropped", overtaken)
    drop.put("a.csv", table([0, 1]))
    assert not drop.settle()
    assert drop.settle() == [5, 6, 7]


@pytest.mark.parametrize("restart", [False, True])
def test_nothing_comes_twice_and_nothing_is_lost(drop, restart):
    drop.put("a.csv", table([0, 1, 2, 5, 6, 7]))
    assert drop.settle() == [0, 1, 2, 5, 6, 7]
    for name, text, mode, new in [
        ("a.csv", table([8, 9]).partition("\n")[2], "a", [8, 9]),
        ("a.csv", table(range(20, 23)), "w", [20, 21, 22]),
        ("overlap.csv", table(range(21, 25)), "w", [23, 24]),
        ("copy.csv", table(range(21, 25)), "w", []),
        ("missed.csv", table(range(12)), "w", [3, 4, 10, 11]),
    ]:
        if restart:
            drop.start()
        drop.put(name, text, mode)
        assert drop.settle() == new
    for path in drop.folder.iterdir():
        path.unlink()
    assert not drop.settle()
    assert list(drop.feed.notes) == ["meter P1"]


def test_a_new_meter_gets_what_the_files_already_had(drop):
    drop.put("a.csv", "time,P1,P3\n2025-03-13 00:00,1,2\n2025-03-13 01:00,3,4\n")
    assert drop.settle() == [1, 3]
    drop.start(METERS + "P3,pressure,m,drop,\n")
    assert drop.settle() == [2, 4]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\x1f\x8b\x08 half\n", "gzip file is damaged"),
        (table([1, 2], "P9"), "no meter's address is among its tags, which are P9"),
        (table([1, 2], "P1 (bar)"), "P1 is in bar here, but in m in the meters table"),
        ("time,P1\n03/04/2025 01:00,1\n03/04/2025 02:00,2\n", "`date_order`"),
    ],
)
def test_a_bad_file_is_named_and_counted_once_and_blocks_no_other(drop, content, said):
    drop.put("bad.csv", content)
    drop.put("good.csv", table([7, 8]))
    assert drop.settle() == [7, 8]
    assert not drop.look(100 * SETTLE)
    assert said in drop.feed.refused["bad.csv"]
    assert drop.feed.rejected["bad_file"] == 1
    drop.put("bad.csv", table([1, 2]))
    assert (drop.settle(), drop.feed.refused) == ([1, 2], {})


def test_its_keys_are_replays_options(drop):
    drop.start(date_order="dmy", timezone="Europe/Rome", quality_column="Q", good=1, files="*.TXT")
    drop.put("a.txt", "time;P1;Q\n03/03/2025 01:00;1,5;1\n03/03/2025 02:00;2,5;0\n")
    drop.put("notes.md", "Not for us.\n")
    np.testing.assert_array_equal(drop.settle(), [1.5, np.nan])
    assert drop.batches[0].time[0] == START
    assert (drop.feed.rejected["bad_quality"], drop.feed.refused) == (1, {})


def test_a_file_that_never_rests_and_a_folder_that_has_gone_are_not_passed_over(drop):
    for hour in range(25):
        drop.put("a.csv", table(range(hour + 2)))
        assert not drop.look(SETTLE - 1)
    assert "never rests" in drop.feed.refused["a.csv"]
    drop.folder.rename(drop.folder.with_name("elsewhere"))
    with pytest.raises(InputError, match=r"drop: cannot be read \(No such file"):
        drop.look()


def test_what_is_remembered_of_a_meter_stays_small():
    times, spans = START + np.cumsum(np.random.default_rng(0).integers(1, 5000, 20_000) ** 2 * 20), []
    for day in np.array_split(times, 40):
        spans = extended(spans, day, 1, START + 999 * DAY)
    assert len(spans) <= 201
    assert covered(spans, times).all()
    assert not covered(spans, np.array([times[0] - 1, times[-1] + 1])).any()


def test_check_gives_each_meters_latest_reading_and_names_a_bad_file(drop):
    drop.put("a.csv", table([41, 42]))
    drop.put("b.csv", table([1, 2], "P9"))
    result = CliRunner().invoke(main, ["check", str(drop.config), "--connect"])
    assert result.exit_code == 1
    lines = [line.split() for line in result.output.splitlines()]
    assert ["P1", "42", "m"] in [line[:3] for line in lines]
    assert "no file has its address" in result.output
    assert "Problem: source drop, b.csv: no meter's address" in result.output


def test_a_daemon_that_is_killed_takes_up_where_its_journal_ends(daemon, tmp_path):
    def start():
        sources = [{"name": "drop", "folder": {"path": "drop", "settle": "100ms"}}]
        return daemon(METERS, sources=sources, analysis={"step": "1h"})

    def exported():
        CliRunner().invoke(main, ["export", str(running.config), "--out", str(tmp_path / "all.csv")])
        lines = (tmp_path / "all.csv").read_text().splitlines() if (tmp_path / "all.csv").exists() else []
        return [float(line.split(",")[2]) for line in lines[1:]]

    yesterday = int(time.time() * 1e6) // HOUR * HOUR - DAY
    (folder := tmp_path / "drop").mkdir()
    (folder / "a.csv").write_text(table(range(4), start=yesterday))
    running = start()
    until(lambda: exported() == [0, 1, 2, 3])
    running.stop()
    (folder / "a.csv").rename(folder / "b.csv")
    (folder / "a.csv").write_text(table(range(2, 6), start=yesterday))
    running = start()
    until(lambda: 5 in exported())
    metrics = running.metrics()
    assert (metrics["mainswatch_readings_total", "drop"], metrics["mainswatch_source_up", "drop"]) == (2, 1)
    assert exported() == [0, 1, 2, 3, 4, 5]
