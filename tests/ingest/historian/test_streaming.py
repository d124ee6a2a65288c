"""A file is read in pieces and merged from disk, and neither may show in the result."""

import errno
import gc
import gzip
import io
import os
import tempfile
import threading
import tracemalloc

import numpy as np
import polars as pl
import pytest

from monitor.domain.errors import InputError
from monitor.domain.times import MINUTE, format_instant
from monitor.ingest.historian import history, open_history, runs
from monitor.ingest.historian.columns import sample
from monitor.ingest.historian.times import timeline
from monitor.tables import delimited, grid, reading, scratch
from tests.ingest.historian.messy import messy_export
from tests.ingest.historian.seen import values

START = 1_700_000_040 * 1_000_000
STAMPS = [format_instant(START + row * MINUTE) for row in range(60)]


def cut_small(patch):
    for module, name, size in [
        *((delimited, "PIECE", 500), (delimited, "PIECE_A_COLUMN", 0), (delimited, "TOP_ROWS", 20)),
        *((reading, "TOP_ROWS", 20), (grid, "PIECE_CELLS", 0), (grid, "PIECE_ROWS", 7)),
        *((history, "BATCH_CELLS", 30), (timeline, "_COMPARED_CELLS", 30), (runs, "MARK_CELLS", 4)),
        (scratch, "_IN_MEMORY", 100),
    ]:
        patch.setattr(module, name, size)


@pytest.fixture
def small(monkeypatch):
    cut_small(monkeypatch)


@pytest.mark.parametrize("seed", range(20))
def test_small_pieces_give_what_one_piece_gives(opened, monkeypatch, seed):
    def outcome():
        try:
            read = opened(content, **options)
        except InputError as error:
            return str(error)
        return read.tags, read.units, read.step, read.notes, read.seen

    content, options = messy_export(seed)
    whole = outcome()
    cut_small(monkeypatch)
    assert outcome() == whole


@pytest.mark.parametrize(
    ("header", "early", "last", "read"),
    [
        ("A", "1.234", "1.234,5", [1234, 1234.5]),
        ("A", "1.234", "2.5 m", [1.234, 2.5]),
        ("A;Quality", "5;0", "6;192", [None, 6]),
        ("A;Code", "5;24", "6;192", [None, 6]),
        ("A;Run time", "5;", "5;7", [5, 7]),
        ("A;", "5;", "6;a note", [5, 6]),
    ],
)
def test_the_last_row_settles_how_the_first_is_read(opened, small, header, early, last, read):
    rows = [f"{stamp};{early if stamp != STAMPS[-1] else last}" for stamp in STAMPS]
    found = values(opened("\n".join([f"time;{header}", *rows])))
    assert [found[0], found[-1]] == read


def test_the_last_row_settles_the_order_of_dates(opened, small):
    rows = [f"02/03/2025 10:{minute:02},1" for minute in range(60)]
    assert opened("\n".join(["time,A", *rows, "02/13/2025 10:00,1"])).seen[0][0] == "2025-02-03T10:00:00Z"


def test_a_file_sorted_by_tag_is_long_though_its_first_piece_has_one(opened, small, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 10)
    rows = [f"{stamp},{tag},{value}" for value, tag in enumerate("ABC") for stamp in STAMPS]
    read = opened("\n".join(["Zeit,Ort,Messwert", *rows]))
    assert read.seen == [(stamp, tag, value) for stamp in STAMPS for value, tag in enumerate("ABC")]


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "workbook"])
def test_shuffled_rows_come_out_in_order(opened, small, form):
    order, content = np.random.default_rng(0).permutation(60), io.BytesIO()
    frame = pl.DataFrame({"time": STAMPS, "A": np.arange(60.0)})[order]
    {"parquet": frame.write_parquet, "workbook": frame.write_excel}.get(form, frame.write_csv)(content)
    read = opened(gzip.compress(content.getvalue()) if form == "gzip" else content.getvalue())
    assert read.seen == [(stamp, "A", row) for row, stamp in enumerate(STAMPS)]


def test_the_limit_of_cells_counts_every_piece(opened, small, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CELLS", 1000)
    header = "time," + ",".join(f"T{tag}" for tag in range(60))
    with pytest.raises(InputError, match=r"past the limit of .* cells"):
        opened("\n".join([header, *(f"{stamp},1" for stamp in STAMPS)]))
    assert len(opened("\n".join([header, *(stamp + ",1" * 60 for stamp in STAMPS)])).seen) == 3600


def test_a_pipe_can_be_read_twice(tmp_path, small):
    os.mkfifo(pipe := tmp_path / "pipe")
    text = "time;A\n" + "".join(f"{stamp};1.234\n" for stamp in STAMPS[:-1]) + f"{STAMPS[-1]};0,5\n"
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    assert next(open_history([pipe]).batches()).value[0] == 1234


def test_nowhere_to_keep_the_working_copy(opened, small, monkeypatch, tmp_path):
    monkeypatch.setattr(scratch, "_folder", lambda: str(tmp_path / "gone"))
    with pytest.raises(InputError, match=r"cannot keep a working copy in .*gone .* TMPDIR"):
        opened("time,A\n" + "".join(f"{stamp},1\n" for stamp in STAMPS))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_full_disk_gets_a_message_and_nothing_more(opened, small, monkeypatch, pack):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(Full()))
    with pytest.raises(InputError, match=r"cannot keep a working copy .*No space"):
        opened(pack(("time,A\n" + "".join(f"{stamp},1\n" for stamp in STAMPS)).encode()))
    gc.collect()


@pytest.mark.parametrize("order", ["time", "tag"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, order):
    """Of Python and numpy, which hold all that outlasts a piece."""
    for module, name in [(delimited, "PIECE"), (scratch, "_IN_MEMORY")]:
        monkeypatch.setattr(module, name, 2**18)
    for module, name in [(history, "BATCH_CELLS"), (timeline, "_COMPARED_CELLS")]:
        monkeypatch.setattr(module, name, 10_000)
    peaks = []
    for rows in (10_000, 50_000):
        time = pl.Series(START + MINUTE * np.arange(rows)).cast(pl.Datetime("us"))
        frame = pl.DataFrame({"time": time}).join(
            pl.DataFrame({"tag": list("ABCD"), "value": 1.5}), how="cross"
        )
        frame.sort(order, maintain_order=True).write_csv(tmp_path / "long.csv")
        tracemalloc.start()
        count = sum(len(batch.time) for batch in open_history([tmp_path / "long.csv"]).batches(10_000))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count == 4 * rows
    assert peaks[1] < 1.3 * peaks[0]
