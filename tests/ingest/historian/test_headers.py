"""Headers among other rows, tables under one another, and sound files of unusual make."""

import base64
import io

import polars as pl
import pytest

from monitor.domain.errors import InputError
from tests.ingest.historian.seen import series
from tests.ingest.historian.test_columns import FLOW, HEAD, at, wide
from tests.ingest.historian.test_streaming import cut_small


@pytest.mark.parametrize(
    "head",
    [
        "LOG5,Hilltop,M1000,40417,v32\nTIMESTAMP,A,B\nTS,m^3/h,kPa\n,Avg,Avg",
        "LOG5,Hilltop,M1000\nTIMESTAMP,A,B\nTS,Volts,meters",
        "#group,false,false\n#datatype,dateTime:RFC3339,double\n#default,,\n_time,A,B",
        "LOG1,Hilltop,Min15\nTMSTAMP,A,B",
        "Site,North,Zone 3\nTime,A,B",
        "Site,North,Zone 3\n\nAika,A,B",
        "Made by us, for you, on a Monday, in haste\nDate,A,B",
        "datetime,A,B\n20d,14n,14n",
        "Tag,A,B\nDescription,Inflow,Outlet head\nUnit,L/s,m",
        "Tag,A,B\nTime,Value,Value",
    ],
)
def test_the_header_is_the_row_that_names_the_columns(opened, head):
    read = opened(wide(head, "{t},{f},{h}"))
    assert series(read) == {"A": FLOW, "B": HEAD}
    assert not any("no readable time" in note for note in read.notes)


def test_units_under_a_row_of_descriptions(opened):
    assert opened(wide("Tag,A,B\nDescription,Inflow,Head\nUnit,L/s,m", "{t},{f},{h}")).units == ("L/s", "m")


def test_merged_cells_over_repeated_headings(opened):
    read = opened(wide(",North,,South,\nTime,Flow,Head,Flow,Head", "{t},{f},{h},1,2"))
    assert read.tags == ("North.Flow", "North.Head", "South.Flow", "South.Head")


@pytest.mark.parametrize("first", [2, 12, 250])
@pytest.mark.parametrize("small", [False, True])
def test_a_second_table_is_read_by_its_own_header(opened, monkeypatch, first, small):
    if small:
        cut_small(monkeypatch)
    more = [f"C{number}" for number in range(6)]
    lines = ["time,A,B", *(f"{at(row)},1.5,2.5" for row in range(first))]
    lines += ["", "Second visit, with a new probe, and more, much more, to say", f"B,time,{','.join(more)},A"]
    lines += [f"2.5,{at(first + row)},0,1,2,3,4,5,1.5" for row in range(30)]
    added = {name: [number] * 30 for number, name in enumerate(more)}
    assert series(opened("\n".join(lines))) == {"A": [1.5] * (first + 30), "B": [2.5] * (first + 30), **added}


def test_a_footer_may_be_wider_than_the_table(opened):
    assert series(opened(wide("time,A", "{t},{f}") + "\nPrinted by us, for you, page 1")) == {"A": FLOW}


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ("Time GMT+0,A", "Time GMT+1,A", ":14: a second table's header"),
        ("time,A\n,m", "time,A\n,ft", ":15: under this header, A changes from m to ft"),
    ],
)
def test_a_second_table_that_does_not_fit_the_first(opened, one, other, message):
    with pytest.raises(InputError, match=message):
        opened(wide(one, "{t},{f}") + "\n" + wide(other, "{t},{f}"))


@pytest.mark.parametrize("zone", [b"+05:30", b"-03:30", b"local?"])
def test_parquet_with_a_zone_that_has_no_name(opened, capfd, zone):
    """Polars cannot write one, so it is put into the Arrow schema in the file's footer."""
    content, times = io.BytesIO(), pl.Series([at(0), at(1)]).str.to_datetime(time_zone="UTC")
    pl.DataFrame({"time": times.dt.convert_time_zone("Israel"), "A": [1.5, 2.5]}).write_parquet(content)
    schema = pl.read_parquet_metadata(io.BytesIO(content.getvalue()))["ARROW:schema"].encode()
    changed = base64.b64encode(base64.b64decode(schema).replace(b"Israel", zone))
    assert changed != schema
    read = opened(content.getvalue().replace(schema, changed))
    assert read.seen == [("2025-02-13T00:00:00Z", "A", 1.5), ("2025-02-13T00:15:00Z", "A", 2.5)]
    assert not capfd.readouterr().err
