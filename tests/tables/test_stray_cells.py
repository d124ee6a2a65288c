"""A small workbook with one far cell. Loading it would end the process, so each is read by another."""

import io
import signal
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from monitor.tables import read_table
from tests.servers import until

pytest_plugins = ["tests.servers"]

HISTORY = [["time", "F1"], ["2025-02-13 00:00", 1.5]]
METERS = [["tag", "source", "address"], ["F1", "loggers", "scada/F1"]]
REMEDY = "delete the cells that lie far outside the table"


def workbook(rows, stray=None, value="x"):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        if stray:
            sheet.write(stray, value, book.add_format({"bold": True}))
    return content.getvalue()


def quoted_otherwise(content):
    """Sound XML, whose extent only a trial shows."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"', b"'") if "sheet1" in name else old.read(name))
    return changed.getvalue()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (workbook(HISTORY, "XFD1048576"), "row 1,048,576 and column 16,384"),
        (quoted_otherwise(workbook(HISTORY, "XFD1048576")), "too large for the little that it holds"),
    ],
    ids=["measured", "tried"],
)
def test_as_a_history_it_is_refused(tmp_path, content, said):
    (path := tmp_path / "flows.xlsx").write_bytes(content)
    command = [sys.executable, "-m", "monitor", "replay", path, "--out", tmp_path / "out"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2
    assert said in ended.stderr
    assert REMEDY in ended.stderr


@pytest.mark.parametrize(
    "content",
    [workbook(HISTORY, "XFD1048576", None), workbook(HISTORY, "AZ2"), quoted_otherwise(workbook(HISTORY))],
    ids=["only formatted", "near", "tried"],
)
def test_a_workbook_that_spans_little_is_read(tmp_path, content):
    (path := tmp_path / "flows.xlsx").write_bytes(content)
    assert read_table(path).text(1).to_list() == ["1.5"]


def test_as_a_meters_table_it_fails_the_reload_and_not_the_daemon(tmp_path, daemon, mosquitto):
    sources = [{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}]
    running = daemon("\n".join(map(",".join, METERS)), sources=sources)
    running.wait_for_sources()
    (tmp_path / "meters.csv").write_bytes(workbook(METERS, "XFD1048576"))
    running.process.send_signal(signal.SIGHUP)
    until(lambda: REMEDY in running.log or running.process.poll())
    assert running.metrics()["mainswatch_config_last_reload_successful"] == 0
