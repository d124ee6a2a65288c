import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from monitor.domain.errors import InputError
from monitor.tables import read_numbers, read_table
from monitor.tables.text import decode
from tests.needs import shared

CLEAN = "name,Höhe m³,b\nSüd,1.5,2\nOst,3.25,4\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pl.read_csv(CLEAN.encode()).write_parquet(content)
    return content.getvalue()


ROWS = [["name", "Höhe m³", "b"], ["Süd", 1.5, 2], ["Ost", 3.25, 4]]
SAVED = {
    **{name: CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "titles": "Report, week 3\nExported,2025-01-01\nInterval,5\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "spaces": 'name , "Höhe m³" , b\n Süd, "1,5", 2\nOst, "3,25" ,4',
    "dashes for units": CLEAN.replace(",b\n", ",b\n-,-,-\n"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet(),
    "workbook": workbook(cover=[["Report"]], data=[["Title"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_table(read, form):
    table = read(SAVED[form])
    assert table.names == ("name", "Höhe m³", "b")
    assert table.text(0).to_list() == ["Süd", "Ost"]
    assert read_numbers(table, [1, 2]).values.tolist() == [[1.5, 2], [3.25, 4]]


@given(
    st.text("abcXYZ019,;. \näöüéèñß°³µ€", min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_decoding(text, encoding):
    text = f"tag,unit\nF1,{text}\n"
    assert decode(text.encode(encoding), None) == text


def test_valid_utf_8_is_never_taken_for_something_else():
    for text in ("tag,unit\nX9)€Y//1,\n", "tag,notes\nA,\x1b[32mok\x1b[0m\n"):
        assert decode(text.encode(), None) == text


def test_lines_count_blank_lines_and_breaks_in_cells(read):
    assert read('\na,b\n"x\ny",1\n\nz,2\n').lines.to_list() == [3, 6]
    assert read(workbook(data=[[], [], *ROWS])).lines.to_list() == [4, 5]


def test_inch_marks_are_text(read):
    assert read('pipe,size\n12" main,1\nspur 6",2\n').text(0).to_list() == ['12" main', 'spur 6"']


def test_node_ids_do_not_make_the_separator_a_semicolon(read):
    assert read("tag,address\nA,ns=2;s=A\nB,ns=2;s=B\n").names == ("tag", "address")


def test_a_table_may_have_no_header(read):
    table = read("?,2,3\n4,?,6\n7,8,9\n")
    assert (table.header_line, table.label(1), len(table.lines)) == (None, "column 2", 3)


def test_a_labelled_matrix(read):
    table = read(",x1,x2\nP1,1,0\nP2,0,-1\n")
    assert (table.names, table.text(0).to_list()) == (("", "x1", "x2"), ["P1", "P2"])


def test_the_dermatology_table():
    table = read_table(shared("dermatology/dermatology.data"))
    values = read_numbers(table, range(len(table.names))).values
    assert (values.shape, np.isnan(values).sum()) == ((366, 35), 8)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["0,5", "1,234"], [0.5, 1.234]),
        (["1,234", "2"], [1.234, 2]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["-1.600", "0.500"], [-1.6, 0.5]),
        (["-1.600", "1.234.567"], [-1600, 1234567]),
        (["1 234,5", "1\u202f234,5", "1'234.5"], [1234.5] * 3),
        (["−2", "(2.5)", "2.5-", "1,5E-3", "１．５"], [-2, -2.5, -2.5, 0.0015, 1.5]),
        (["ON", "false", "Closed"], [1, 0, 0]),
        (["Bad", "inf", "1e999", "#DIV/0!", "-", "1,2,3"], [np.nan] * 6),
    ],
)
def test_numbers(read, cells, values):
    table = read("k;x\n" + "".join(f"1;{cell}\n" for cell in cells))
    np.testing.assert_array_equal(read_numbers(table, [1]).values[:, 0], values)


@pytest.mark.parametrize("cell", ["-1.600", "12.345", "(1.600)", "−1.600"])
def test_a_point_that_could_be_either_mark_is_refused_among_semicolons(read, cell):
    with pytest.raises(InputError, match=r":3: the point of .* may mark decimals or thousands"):
        read_numbers(read(f"k;x\n1;2\n1;{cell}\n"), [0, 1])
    assert abs(read_numbers(read(f"k;x\n0.5;2\n1;{cell}\n"), [0, 1]).values[1, 1]) < 13
    assert abs(read_numbers(read(f"k,x\n1,2\n1,{cell}\n"), [0, 1]).values[1, 1]) < 13


def test_a_comma_that_could_be_either_mark_is_refused(read):
    with pytest.raises(InputError, match=r":3: the comma of '1,234'"):
        read_numbers(read('k,x\n1,2\n1,"1,234"\n'), [1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,4,5\n", ":3: this row has more than"),
        ("a,b\n" + "1,2\n" * 300 + "3,4,5\n", ":302: this row has more than"),
        ('a,b\n1,2\n3,"4\n5,6\n', ":3: a cell that opens with"),
        (bytes(range(256)), "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip file is damaged"),
        (parquet()[:-9], "Parquet file is damaged"),
        (workbook(data=ROWS)[:-99], "not a readable workbook"),
        ("," * 60_000 + "a", "past the limit"),
    ],
    ids=range(9),
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_size_limit_applies_once_unpacked(read):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", "0" * 2**21)
    for content in (gzip.compress(b"0" * 2**21), packed.getvalue(), b"0" * 2**21):
        with pytest.raises(InputError, match="limit of 1 MiB"):
            read(content, limit=2**20)
