"""Columns that change what a row means: names, qualities, zones, counters, and second times and values."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from monitor.domain.columns import Columns
from monitor.domain.errors import InputError
from tests.ingest.historian.seen import series
from tests.setup.commands import mainswatch

START, ROWS = datetime(2025, 2, 13, tzinfo=UTC), range(12)
FLOW, HEAD = [40.5 + row for row in ROWS], [4.25 + row / 2 for row in ROWS]
SPOILT = [None if row == 3 else FLOW[row] for row in ROWS]


def at(row, seconds=0):
    return f"{START + timedelta(minutes=15 * row, seconds=seconds):%Y-%m-%d %H:%M:%S}"


def wide(header, form, good="", bad=""):
    """With a `bad` quality, the fourth flow is a zero."""
    cells = [(0, bad) if bad and row == 3 else (FLOW[row], good) for row in ROWS]
    lines = [
        form.format(t=at(n), n=n, f=f, h=HEAD[n], q=q, s=1739404800 + 900 * n)
        for n, (f, q) in enumerate(cells)
    ]
    return "\n".join([header, *lines])


def long(header, form, names=("A", "B"), apart=0, by_name=False, good="", bad=""):
    rows = [(n, which) for n in ROWS for which in (0, 1)]
    lines = []
    for count, (n, which) in enumerate(sorted(rows, key=lambda row: row[1]) if by_name else rows):
        value, quality = (0, bad) if bad and (n, which) == (3, 0) else ((FLOW, HEAD)[which][n], good)
        times = {"t": at(n, apart * which), "late": at(n + 90, count)}
        lines.append(form.format(name=names[which], v=value, q=quality, n=count + 1, **times))
    return "\n".join([header, *lines])


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("apart", [0, 7, 450])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Zeit,Ort,Pegel", ("Ost", "West")),
        ("time,entity_id,state", "AB"),
        ("time,Logger no,head", ("17", "23")),
        ("time,Adresse,Pegel", ("17", "23")),
    ],
)
def test_two_sensors_stay_two(opened, header, names, apart, by_name):
    read = opened(long(header, "{t},{name},{v}", names, apart, by_name))
    assert series(read) == {names[0]: FLOW, names[1]: HEAD}


@pytest.mark.parametrize(
    ("header", "form", "names", "tags"),
    [
        ("Works,Channel,Time,Value", "{name},Flow,{t},{v}", "NS", ["N.Flow", "S.Flow"]),
        ("time,k,level", "{t},{name},{v}", "79", ["7", "9"]),
        ("time,tag,description,value", "{t},{name},the {name},{v}", "AB", ["A", "B"]),
        ("id,time,Ort,value", "{n},{t},{name},{v}", "AB", ["A", "B"]),
        ("key,time,Ort,value", "u{n}x,{t},{name},{v}", "AB", ["A", "B"]),
        ("from,time,Ort,value", "2025-01-01 00:00,{t},{name},{v}", "AB", ["A", "B"]),
        ("received,taken,Ort,value", "{late},{t},{name},{v}", "AB", ["A", "B"]),
        ("time,Ort,RawValue,value", "{t},{name},{n},{v}", "AB", ["A", "B"]),
        ("Channel,Works,Time,Value", "Flow,{name},{t},{v}", "NS", ["N.Flow", "S.Flow"]),
        ("date,dateTime,measure,value", "2025-02-13,{t},{name},{v}", "AB", ["A", "B"]),
        ("time,town,value", "{t},{name},{v}", ["Bad Ems", "Goodwood"], ["Bad Ems", "Goodwood"]),
    ],
)
def test_what_names_a_row(opened, header, form, names, tags):
    read = opened(long(header, form, names))
    assert series(read) == dict(zip(tags, (FLOW, HEAD), strict=True))
    assert read.seen[0][0] == "2025-02-13T00:00:00Z"


def test_a_site_that_follows_another_or_joins_late(opened):
    rows = [f"{at(row)},{'North' if row < 6 else 'South'},{FLOW[row]}" for row in ROWS]
    assert series(opened("\n".join(["time,station,flow", *rows]))) == {"North": FLOW[:6], "South": FLOW[6:]}
    rows = [f"{at(row)},Ost,1.5" for row in range(100)] + [f"{at(row)},West,2.5" for row in range(90, 100)]
    assert series(opened("\n".join(["time,Ort,flow", *sorted(rows)]))) == {
        "Ost": [1.5] * 100,
        "West": [2.5] * 10,
    }


@pytest.mark.parametrize("run", [2, 5, 40])
@pytest.mark.parametrize("heading", ["mode", "Operator name"])
def test_words_that_come_in_runs_are_no_tags(opened, heading, run):
    rows = [f"{at(row)},{['Fill,50.5', 'Draw,0.5'][row // run % 2]}" for row in range(200)]
    assert len(series(opened("\n".join([f"time,{heading},flow", *rows])))["flow"]) == 200


def test_stamps_that_lost_their_seconds_do_not_make_a_reading_a_tag(opened):
    draw = np.random.default_rng(0)
    rows = [
        f"{at(0, row // 6 * 60)},{draw.integers(40, 43)},{row % 50 // 25},{draw.random():.2f}"
        for row in range(600)
    ]
    read = opened("\n".join(["time,flow,pump,head", *rows]))
    assert read.tags == ("flow", "pump", "head")
    assert "--timezone" not in read.notes[-1]


def test_the_hour_of_the_day_is_no_tag(opened):
    rows = [f"{at(4 * row)},{row % 24},{40.5 + row % 24}" for row in range(240)]
    assert len(series(opened("\n".join(["Zeit,Stunde,flow", *rows])))["flow"]) == 240


def test_a_meter_that_wakes_late_is_no_tag(opened):
    rows = [f"{at(row)},{'No Data' if row < 300 else 2.5},1" for row in range(400)]
    assert series(opened("\n".join(["time,Level sensor,B", *rows])))["Level sensor"][-1] == 2.5


def test_files_of_one_site_or_one_quantity_each(opened):
    north, south = (wide("time,site,flow", "{t}," + cells) for cells in ("North,{f}", "South,{h}"))
    assert series(opened(north, south)) == {"North.flow": FLOW, "South.flow": HEAD}
    assert opened(north, north).tags == ("flow",)
    flows, heads = (long(f"time,site,{name}", "{t},{name},{v}") for name in ("flow", "head"))
    assert opened(flows, heads).tags == ("A.flow", "B.flow", "A.head", "B.head")


def test_two_loggers_that_write_the_same_headings(opened):
    flows, heads, rounded = (wide("time,Level", "{t}," + cell) for cell in ("{f}", "{h}", "{f:.0f}"))
    assert series(opened(flows, heads)) == {"0.Level": FLOW, "1.Level": HEAD}
    assert opened(flows, heads.replace(":00,", ":20,")).tags == ("0.Level", "1.Level")
    assert opened(flows, rounded).tags == opened(flows, heads.replace("-13 ", "-14 ")).tags == ("Level",)


def test_a_column_for_each_type_of_value(opened):
    rows = [f"{at(row)},{cells}" for row in ROWS for cells in (f"F,NULL,{FLOW[row]}", f"P,{row % 2},NULL")]
    assert series(opened("\n".join(["time,tagpath,intvalue,floatvalue", *rows]))) == {
        "F": FLOW,
        "P": [0, 1] * 6,
    }


QUALITIES = [
    ("DataQuality", "Good", "Bad"),
    ("QualityText", "Good", "Comm failure"),
    ("dataintegrity", "192", "500"),
    ("IsValid", "1", "0"),
    ("Validity", "1", "2"),
    ("Good", "True", "False"),
    ("Invalid", "false", "true"),
    ("Gültig", "ja", "nein"),
    ("Flag", "", "E"),
    ("Zustand", "Good", "Uncertain"),
    ("Code", "192", "24"),
    ("Kennung", "192", "0"),
]


@pytest.mark.parametrize(("heading", "good", "bad"), QUALITIES)
def test_a_bad_zero_is_no_reading(opened, heading, good, bad):
    rows = long(f"time,tag,value,{heading}", "{t},{name},{v},{q}", good=good, bad=bad)
    beside = wide(f"time,A,{heading},B", "{t},{f},{q},{h}", good, bad)
    named = wide(f"time,B,A,A_{heading}", "{t},{h},{f},{q}", good, bad)
    for content in (rows, beside, named):
        assert series(opened(content)) == {"A": SPOILT, "B": HEAD}


def test_the_whole_file_tells_codes_from_a_meter_that_rests_at_192(opened):
    def read(heading, last):
        rows = [f"{at(row)},{row}.5,192" for row in range(300)]
        return series(opened("\n".join([f"time,A,{heading}", *rows, f"{at(300)},0,{last}", "Total,9,57624"])))

    coded = read("B", 24)
    assert (list(coded), coded["A"][-1]) == (["A"], None)
    for heading, last in (("B", 191), ("B", 193), ("B", 192), ("B (cm)", 24)):
        assert [values[-1] for values in read(heading, last).values()] == [0, last]
    assert series(opened(wide("time,A", "{t},{q}", "192", "0")))["A"][2:5] == [192, 0, 192]
    assert series(opened(long("time,tag,value,n", "{t},{name},{q},{v}", good="192", bad="0")))["A"][3] == 0


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("Güte", "gut", "schlecht"), ("Comms", "Online", "Offline"), ("Link", "1", "0"), ("Mark", "", "E")],
)
def test_an_unused_column_that_marks_the_zeros_is_refused_until_an_option_settles_it(
    opened, heading, good, bad
):
    content = long(f"time,tag,value,{heading}", "{t},{name},{v},{q}", good=good, bad=bad)
    with pytest.raises(
        InputError, match=f"where '{heading}' is '{bad}'.* --quality-column '{heading}'"
    ) as refusal:
        opened(content)
    assert (f"--good '{good}'" in str(refusal.value)) == bool(good)
    settled = opened(content, columns=Columns(quality=[heading], good=[good] if good else []))
    assert series(settled) == {"A": SPOILT, "B": HEAD}
    for real in ({"ignore": [heading]}, {"columns": Columns(quality=["none"])}):
        assert series(opened(content, **real))["A"][3] == 0


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Mode", lambda n: "A,0,Stopped" if n == 3 else f"A,{n}.5,Running"),
        ("Comment", lambda n: "A,0,valve shut" if n == 3 else f"A,{n}.5,"),
        ("Text", lambda n: "A,0,Low" if n == 3 else "A,1,High"),
        ("Kind", lambda n: "B,0,spare" if n == 3 else f"A,{n}.5,flow"),
        ("Crew", lambda n: f"A,{n % 3 * 1.5},{'relief' if n == 3 else 'day'}"),
        ("Quality,Comms", lambda n: "A,0,Good,Offline" if n == 3 else f"A,{n}.5,Good,Online"),
    ],
)
def test_a_column_that_casts_no_doubt_on_a_zero(opened, heading, cells):
    read = opened("\n".join([f"time,tag,value,{heading}", *(f"{at(n)},{cells(n)}" for n in ROWS)]))
    assert read.seen[3][2] == 0


@pytest.mark.parametrize(("step", "other", "joins"), [(900, 4, 0), (60, 4, 0), (900, 40, 0), (900, 4, 70)])
def test_two_sensors_with_the_same_stamps_and_no_tag_are_refused(opened, step, other, joins):
    draw = np.random.default_rng(0)
    levels = [(n, level) for n in range(100) for level in ([40, other] if n >= joins else [40])]
    rows = [f"{at(0, step * n)},{level + draw.random():.3f}" for n, level in levels]
    content = "\n".join(["time,flow", *rows, f"{at(0, step * 100)},inf"])
    with pytest.raises(InputError, match=f":{joins + 3}: .* different meters.* --tag-column none"):
        opened(content)
    assert opened(content, columns=Columns(tag=["none"])).tags == ("flow",)


@pytest.mark.parametrize("second", [0, 1])
def test_rows_written_twice_or_as_the_old_value_and_the_new_are_one_meter(opened, second):
    rows = [f"{at(n)},{FLOW[n + later]}" for n in range(11) for later in (0, second)]
    assert opened("\n".join(["time,flow", *rows])).tags == ("flow",)


def test_of_two_codes_the_clear_one_counts(opened):
    content = long("time,tag,value,Quality,QualityDetail", "{t},{name},{v},{q}", good="0,192", bad="1,24")
    assert series(opened(content)) == {"A": SPOILT, "B": HEAD}


def test_each_value_of_a_long_file_has_its_own_quality(opened):
    content = long("time,site,Q,Q quality,H", "{t},{name},{v},{q},1.5", good="Good", bad="Bad")
    assert series(opened(content)) == {"A.Q": SPOILT, "B.Q": HEAD, "A.H": [1.5] * 12, "B.H": [1.5] * 12}


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("time,RECORD,A", "{t},{n},{f}"),
        ("Lfd,time,A", "{n},{t},{f}"),
        ("time,A,Time_ms", "{t},{f},{s}000"),
        ("time,Hour,A", "{t},0,{f}"),
        ("time,Serial no,A", "{t},40417,{f}"),
        ("time,calibrated,A", "{t},2024-06-01 09:00,{f}"),
        ("Uploaded at,time,A", "2025-03-01 00:{n:02},{t},{f}"),
        ("Local time,UTC time,A", "2025-02-13 09:{n:02},{t},{f}"),
    ],
)
def test_counters_and_second_times_are_no_meters(opened, header, form):
    read = opened(wide(header, form))
    assert (series(read), read.seen[1][0]) == ({"A": FLOW}, "2025-02-13T00:15:00Z")


def test_meters_that_only_look_like_something_else(opened):
    names = ("Total", "Run time", "Flow meter", "Q1", "Pump 1 fault", "Signal quality", "Zone")
    assert opened(wide(f"time,{','.join(names)}", "{t},{n},{n},{n},192.5,0,87,3")).tags == names


@pytest.mark.parametrize(
    ("header", "form", "first"),
    [
        ('"Date Time, GMT-05:00",A', "{t},{f}", "13T05:00"),
        ("Time (UTC+5:30),A", "{t},{f}", "12T18:30"),
        ("timestamp_utc,A", "{t},{f}", "13T00:00"),
        ("Time [America/Denver],A", "{t},{f}", "13T07:00"),
        ("Time (EST),A", "{t},{f}", "13T05:00"),
        ("time,A\nUTC+10,m", "{t},{f}", "12T14:00"),
        ("Time zone: UTC-03:00\ntime,A", "{t},{f}", "13T03:00"),
        ("Time zone: (UTC+01:00) Amsterdam\ntime,A", "{t},{f}", "12T23:00"),
        ("# Times are in Eastern Standard Time (UTC-5)\ntime,A", "{t},{f}", "13T05:00"),
        ("time,tz_cd,A", "{t},MST,{f}", "13T07:00"),
        ("time,A,UTC offset", "{t},{f},-3.5", "13T03:30"),
        ("time,tz_offset_minutes,A", "{t},600,{f}", "12T14:00"),
        ("time,Versatz,A", "{t},+02:00,{f}", "12T22:00"),
        ("time,Region,A", "{t},Asia/Tokyo,{f}", "12T15:00"),
        ("time,Zone,A", "{t},WEST,{f}", "12T23:00"),
        ("UTCOffset,DateTimeUTC,A", "-7,{t},{f}", "13T00:00"),
        ("Time (UTC+9),A", "{t}Z,{f}", "13T00:00"),
    ],
)
def test_the_zone_that_a_file_states(opened, header, form, first):
    read = opened(wide(header, form), timezone="Europe/Paris")
    assert (series(read), read.seen[0][0]) == ({"A": FLOW}, f"2025-02-{first}:00Z")


@pytest.mark.parametrize(("timezone", "hour"), [("UTC", "05"), ("America/New_York", "04")])
def test_a_standard_time_with_its_offset_has_a_summer_only_if_the_option_says_so(opened, timezone, hour):
    content = "Times are in Eastern Standard Time (UTC-5)\ntime,A\n2025-07-13 00:00,1\n2025-07-13 01:00,2"
    assert opened(content, timezone=timezone).seen[0][0] == f"2025-07-13T{hour}:00:00Z"


def test_a_zone_beside_each_stamp_settles_the_autumn_hour(opened):
    read = opened("time,tz,A\n2024-11-03 01:30,EST,2\n2024-11-03 01:30,EDT,1\n")
    assert read.seen == [("2024-11-03T05:30:00Z", "A", 1), ("2024-11-03T06:30:00Z", "A", 2)]


@pytest.mark.parametrize("rows", ["2025-02-13,0000,1\n2025-02-13,0015,2", "45701,00:00,1\n45701,00:15,2"])
def test_a_date_or_a_time_of_day_as_a_number(opened, rows):
    read = opened(f"Date,Time,A\n{rows}")
    assert read.seen[1] == ("2025-02-13T00:15:00Z", "A", 2)


def irregular():
    seconds = np.random.default_rng(0).integers(1, 900, 40).cumsum().tolist()
    rows = [f"{at(0, second)},{['Ost,40.5', 'West,4.5'][row % 2]}" for row, second in enumerate(seconds)]
    return "\n".join(["Zeit,Ort,Pegel", *rows])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (irregular(), "'Ort' holds 'Ost' and 'West', .* --tag-column 'Ort'"),
        (wide("time,A", "{t},{f}") + "\n" + wide("time,A", "{t},{h}"), ":15: the same times come again"),
        (wide("time,A,A_cd", "{t},{f},{q}", "A", "P"), "codes A and P in 'A_cd' .* --good"),
        (wide("time,A,Flag", "{t},{f},{q}", "0", "1"), "codes 0 and 1 in 'Flag'"),
        (wide("time,tz,A", "{t},CST,{f}"), "'CST' in 'tz' .* --timezone"),
        (wide("Time zone: Mountain Time\ntime,A", "{t},{f}"), "Mountain Time.* --timezone"),
        (wide("Time (IST),A", "{t},{f}"), "IST.* --timezone"),
        (
            wide("tag,time,value,tag,time,value", "A,{t},{f},B,{t},{h}"),
            "more than one column is headed 'tag'",
        ),
        (wide("Date,Hour,Minute,A", "2025-02-13,0,{n},{f}"), "part of the time is in 'Minute'"),
    ],
    ids=range(9),
)
def test_what_is_ambiguous_is_refused_by_name(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content)


def test_options_name_each_role_and_what_was_taken_is_said(tmp_path):
    path = tmp_path / "odd.csv"
    header = "a,b,c,d,e,f,g\nerst,dann,wo,wer,roh,wert,wie"
    path.write_text(long(header, "{late},{t},-2,{name},{n},{v},{q}", good="7", bad="9"))
    roles = {"time": "b", "zone": "c", "tag": "d", "value": "f", "quality": "g"}
    options = [f"--{role}-column={name}" for role, name in roles.items()] + ["--good=7", "--header-line=1"]
    said = mainswatch("replay", path, "--out", tmp_path / "out", *options)
    assert "Read odd.csv: time 'b'; zone 'c'; tag 'd'; value 'f'; quality 'g' (good: 7).\n" in said
    estimates = (tmp_path / "out/estimates.csv").read_text()
    assert "2025-02-13T02:15:00Z,A,41.5," in estimates
    assert "2025-02-13T02:45:00Z,A,," in estimates
    assert " ".join(options) in mainswatch("init", tmp_path / "site", "--from", path, *options)
    said = mainswatch(
        "replay", path, "--out", tmp_path / "out", "--header-line=2", "--tag-column=woo", status=2
    )
    assert "--tag-column 'woo' matches no column: did you mean 'wo'" in said


def test_options_switch_a_role_off(opened):
    read = opened(
        wide("Time (UTC+9),A,Flag", "{t},{f},{q}", "0", "1"), columns=Columns(zone=["none"], quality=["none"])
    )
    assert (read.tags, read.seen[0][0]) == (("A", "Flag"), "2025-02-13T00:00:00Z")
    assert len(series(opened(irregular(), columns=Columns(tag=["none"])))["Pegel"]) == 40
