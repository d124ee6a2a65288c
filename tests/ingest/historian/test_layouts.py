import io
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from monitor.domain.errors import InputError
from monitor.domain.times import HOUR, MINUTE, SECOND
from monitor.ingest.historian import open_history
from tests.needs import shared

T0, T1, T2 = (f"2025-02-13T0{hour}:00:00Z" for hour in range(3))
SEEN = [(T0, "A", 1.5), (T0, "B", 2), (T1, "A", None), (T2, "A", 3), (T2, "B", 4)]
WIDE = f"time,A,B\n{T0},1.5,2\n{T1},Bad,\n{T2},3,4\n"


def long(header, row, good="Good", bad="Bad"):
    lines = [row.format(t=t, tag=tag, v=v or 9, q=good if v else bad) for t, tag, v in SEEN]
    return "\n".join([header, *lines])


def workbook(split):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet, dated = book.add_worksheet(), book.add_format({"num_format": "dd/mm/yyyy hh:mm"})
        sheet.write_row(1, 0, ["Date", "Time" if split else None, "A", "B"])
        for hour, values in enumerate([[1.5, 2], ["I/O Timeout"], [3, 4]]):
            stamp = [date(2025, 2, 13), time(hour)] if split else [datetime(2025, 2, 13, hour)]
            sheet.write_row(2 + hour, 0, stamp, dated)
            sheet.write_row(2 + hour, 2, values)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    times = pl.Series([T0, T1, T2]).str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Kolkata")
    pl.DataFrame({"A": [1.5, np.nan, 3], "B": [2, None, 4], "__index_level_0__": times}).write_parquet(
        content
    )
    return content.getvalue()


PAIRS = f"{T0},1.5,{T0},2\n{T1},Bad,{T2},4\n{T2},3,,\n"
FORMS = {
    "wide": WIDE,
    "newest first": f"time,A,B\n{T2},3,4\n{T1},Bad,\n{T0},1.5,2\n",
    "titles and totals": f"Export\nFrom,{T0}\n\n{WIDE}\ntime,A,B\nTotal,4.5,6\n",
    "units": WIDE.replace("A,B\n", "A (m³/h),B [bar]\n"),
    "unit row": WIDE.replace("A,B\n", "A,B\n,m³/h,bar\n"),
    "row numbers and remarks": f",time,A,B,Comment\n0,{T0},1.5,2,\n1,{T1},Bad,,flushing\n2,{T2},3,4,\n",
    "two time columns": f"start,end,A,B\n{T0},{T1},1.5,2\n{T1},{T2},Bad,\n{T2},{T2},3,4\n",
    "date and time": "Date;Time;A;B\n13.02.2025;00:00;1,5;2\n13.02.2025;01:00;Bad;\n13.02.2025;02:00;3;4\n",
    "system state": WIDE.replace("Bad", '"{""Name"":""Comm Fail"",""Value"":250,""IsSystem"":true}"'),
    "wide quality": f"time,A,A quality,B,B.Status\n{T0},1.5,192,2,Good\n{T1},9,0,,\n{T2},3,192,4,Good\n",
    "long": long("DateTime,TagName,Value,Quality", "{t},{tag},{v},{q}"),
    "long uncertain": long("TAG,VALUE,QUALITY,TIME", "{tag},{v},{q},{t}", bad="UncertainLastUsableValue"),
    "long classic": long("time,tag,value,quality", "{t},{tag},{v},{q}", 192, 0),
    "long ua": long("time,tag,value,StatusCode", "{t},{tag},{v},{q}", 0, "0x80000000"),
    "long by tag": f"tag,time,value\nA,{T2},3\nA,{T1},Bad\nA,{T0},1.5\nB,{T2},4\nB,{T0},2\n",
    "long in German": long("Zeit;Messstelle;Messwert;Status", "{t};{tag};{v};{q}"),
    "paired": "A time,A,B time,B\n" + PAIRS,
    "paired under tags": "A,,B,\nTime,Value,Time,Value\n" + PAIRS,
    "paired, time last": f"A,Time,B,Time\n1.5,{T0},2,{T0}\nBad,{T1},4,{T2}\n3,{T2},,\n",
    "paired, times first": f"B time,A time,A,B\n{T0},{T0},1.5,2\n{T2},{T1},Bad,4\n,{T2},3,\n",
    "workbook": workbook(split=False),
    "workbook, date and time": workbook(split=True),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_readings(opened, form):
    history = opened(FORMS[form])
    assert sorted(history.seen, key=lambda reading: reading[:2]) == SEEN
    assert [reading[0] for reading in history.seen] == [reading[0] for reading in SEEN]
    assert (history.step, history.origin, history.progress) == (HOUR, 0, 1)
    assert history.reporting == ("auto" if form.startswith(("long", "paired")) else "periodic",) * 2


def test_units(opened):
    assert opened(FORMS["units"]).units == opened(FORMS["unit row"]).units == ("m³/h", "bar")
    assert opened(f"time,tag,value,unit\n{T0},A,1,bar\n").units == ("bar",)
    headings = ("Pump (A)", "F[2]", "P (bar)", "P (L/s)")
    assert opened(f"time,{','.join(headings)}\n{T0},1,2,3,4\n").tags == headings


def test_what_was_skipped_is_said(opened):
    assert opened(FORMS["titles and totals"]).notes == (
        "0.csv: skipped 2 title rows",
        "0.csv: took 1 cell with no number as bad, such as 'Bad'",
        "0.csv: skipped 2 rows with no readable time (line 9, 10)",
    )


def test_a_pump_status_is_a_meter(opened):
    assert opened(f"time,P1,P1 status,Water quality\n{T0},3,0,1\n").tags == (
        "P1",
        "P1 status",
        "Water quality",
    )


def test_a_long_file_with_several_values(opened):
    history = opened(f"site,time,flow,level\nN,{T0},1,2\nS,{T0},3,4\nN,{T1},5,6\nS,{T1},7,8\n")
    assert history.tags == ("N.flow", "N.level", "S.flow", "S.level")
    assert history.seen[-1] == (T1, "S.level", 8)


@pytest.mark.parametrize("first", [0, 1, 5])
@pytest.mark.parametrize("cells", [("1", "0"), ("on", "off")])
def test_a_paired_file_whose_first_tag_has_the_fewest_readings(opened, first, cells):
    stamps = [f"2025-02-13T10:{row:02}:00Z" for row in range(30)]
    rows = [f"{f'{at},7' if row < first else ','},{at},{cells[row % 2]}" for row, at in enumerate(stamps)]
    read = opened("\n".join(["A time,A,B time,B", *rows]))
    assert read.tags == ("A", "B")
    expected = [(at, "A", 7) for at in stamps[:first]]
    assert read.seen == sorted(expected + [(at, "B", 1 - row % 2) for row, at in enumerate(stamps)])


def test_a_second_time_column_is_not_a_column_of_tags(opened):
    rows = [f"2025-02-13 10:0{row // 3},2025-02-13 11:{row:02},{row}" for row in range(30)]
    assert opened("\n".join(["time,logged,A", *rows])).tags == ("A",)


def test_ignore(opened):
    assert opened(FORMS["units"], ignore=["b"]).tags == opened(FORMS["long"], ignore=["B"]).tags == ("A",)
    with pytest.raises(InputError, match="did you mean 'Label'"):
        opened(WIDE.replace(",B\n", ",Label\n"), ignore=["lable"])


def test_files_merge_in_time_and_side_by_side(opened):
    history = opened(f"time, a\n{T2},3\n", f"time,B\n{T0},2\n{T2},4\n", f"time,A\n{T0},1.5\n{T1},Bad\n")
    assert [time for time, _, _ in history.seen] == [time for time, _, _ in SEEN]
    assert {(time, tag.upper(), value) for time, tag, value in history.seen} == set(SEEN)
    assert [batch.time.size for batch in history.batches(cells=1)] == [2, 1, 2]


def test_a_column_that_starts_with_no_numbers_is_a_meter_from_the_start(opened):
    lines = ["time,A,B,C", f"{T0},1,,Bad", f"{T1},2,,Bad", f"{T2},3,4,5"]
    cut, whole = opened("\n".join(lines[:3])), opened("\n".join(lines))
    assert (cut.tags, cut.seen) == (whole.tags, whole.seen[:4])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (["A,B\n45000,2\n45001,4\n"], "no time column"),
        (["time,A\n0,2\n60,4\n"], "'time' starts with '0'"),
        ([f"{T0},1\n{T1},2\n"], "no header"),
        (["time,A\n"], "no rows"),
        ([f"time,A\n{T0},Bad\n"], "no usable reading"),
        ([f"time,A,A\n{T0},1,2\n"], "more than one column is headed 'A'"),
        ([long("time,tag,value,quality", "{t},{tag},{v},{q}", 0, 1)], "cannot tell which of the codes"),
        ([f"time,tag,value,unit\n{T0},A,1,bar\n{T1},A,10,m\n"], ":3: A changes from bar to m"),
        ([f"time,A (bar)\n{T0},1\n", f"time,A (m)\n{T1},10\n"], "in m here but in bar"),
    ],
)
def test_refusals(opened, contents, message):
    with pytest.raises(InputError, match=message):
        opened(*contents)


BATADAL = ["batadal/BATADAL_dataset03.csv", "batadal/BATADAL_dataset04.csv"]


@pytest.mark.parametrize(
    ("names", "options", "tags", "step", "instants"),
    [
        (BATADAL, {"ignore": ["ATT_FLAG"]}, 43, HOUR, 8761 + 4177),
        (["ltown/Flows.csv", "ltown/Levels.csv"], {}, 4, 5 * MINUTE, 365 * 288),
        (["exports/InflowData.xlsx"], {"timezone": "Europe/Rome"}, 10, HOUR, 19_679),
        (["exports/tenDayData_v2.csv"], {}, 36, 10 * MINUTE, 1437),
        (["skab/other/2.csv"], {"ignore": ["anomaly", "changepoint"]}, 8, SECOND, 780),
        (["skab/anomaly-free.csv"], {}, 8, SECOND, 9405),
    ],
)
def test_public_data_opens_as_it_is(names, options, tags, step, instants):
    history = open_history(map(shared, names), **options)
    times = np.concatenate([batch.time for batch in history.batches()])
    assert (len(history.tags), history.step, history.origin) == (tags, step, 0)
    assert (len(times), np.count_nonzero(np.diff(times) > 0) + 1) == (tags * instants, instants)
