"""A long file is parsed in pieces, and where they are cut must not show."""

import random

import pytest

from monitor.domain.errors import InputError
from monitor.tables import delimited, read_table
from monitor.tables.text import MIB, decode

CELLS = ["1.5", "", "", " 2 ", "Bad", '"a,b"', '"two\nlines\n"', '"say ""no""\n"', '""', "\ufeffx", '6"']


def outcome(path):
    try:
        table = read_table(path)
    except InputError as error:
        return str(error)
    return table.names, [cells.to_list() for cells in table.columns], table.lines.to_list(), table.notes


@pytest.mark.parametrize("seed", range(20))
def test_pieces_of_any_size_give_the_whole_files_table(tmp_path, monkeypatch, seed):
    draw, path = random.Random(seed), tmp_path / "table.csv"
    rows = [",".join([str(row), *draw.choices(CELLS, k=draw.choice([0, 2, 3, 3]))]) for row in range(12)]
    rows = [row + draw.choice(["\n", "\n", "\n\n", "\r\n"]) for row in rows]
    path.write_text("Report\n\nn,a,b,c\n" + "".join(rows) + draw.choice(["", "9,9", "9,9,9,9,9"]), "utf-8")
    whole = outcome(path)
    monkeypatch.setattr(delimited, "PIECE_A_COLUMN", 0)
    monkeypatch.setattr(delimited, "TOP_ROWS", 3)
    for size in (0, 40):
        monkeypatch.setattr(delimited, "PIECE", size)
        assert outcome(path) == whole


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", range(MIB - 3, MIB + 1))
def test_the_encoding_is_that_of_the_whole_file(encoding, before):
    text = "x" * before + "€\n" + "y" * MIB + "Süd\n"
    assert decode(text.encode(encoding), None) == text
