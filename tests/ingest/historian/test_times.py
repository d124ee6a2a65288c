import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.domain.errors import InputError
from monitor.domain.times import HOUR, MINUTE, SECOND, format_instant, to_instant
from monitor.ingest.historian import open_history
from monitor.ingest.historian.times.rhythm import find_rhythm
from tests.ingest.historian.seen import values


def table(stamps):
    return "time;A\n" + "".join(f"{stamp};{row}\n" for row, stamp in enumerate(stamps))


def hours(count, start=datetime(2014, 1, 6)):
    return [start + timedelta(hours=hour) for hour in range(count)]


def times(history):
    return [time for time, _, _ in history.seen]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2025-02-13 14:00", "2025-02-13T13:00:00Z", "2025-02-13T08:00:00.0000000-05:00", "2025/2/13 14:00"),
        *("13/02/25 14", "13.02.2025 14.00.00", "2/13/2025 2:00:00 PM", "13-Feb-25 14:00:00,000"),
        *("Thu, 13 Feb 2025 13:00:00 GMT", "February 13, 2025 2:00 pm", "2025-02-13 14:00 CET"),
        *("20250213T140000", "202502131400", "2025021314", "45701,58333", "45701.583333333"),
        *("1739451600", "1739451600000", "1739451600000000", "1739451600000000000"),
    ],
)
def test_forms_of_one_instant(opened, stamp):
    assert times(opened(table([stamp]), timezone="Europe/Paris")) == ["2025-02-13T13:00:00Z"]


def test_midnight(opened):
    stamps = ["2/13/2025 12:00 AM", "2/13/2025 12:00 PM", "2/13/2025 24:00"]
    assert times(opened(table(stamps))) == [
        "2025-02-13T00:00:00Z",
        "2025-02-13T12:00:00Z",
        "2025-02-14T00:00:00Z",
    ]


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        ["%d/%m/%y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:00", "%d-%b-%Y %H:%M", "%Y%m%d%H%M"]
    ),
    st.integers(26, 100),
    st.sampled_from([1, -1]),
)
def test_hourly_stamps_that_pass_midnight_are_read_back(start, form, count, direction):
    moments = hours(count, start.replace(second=0, microsecond=0, tzinfo=UTC))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        path.write_text(table(moment.strftime(form) for moment in moments[::direction]))
        (batch,) = open_history([path]).batches()
    assert batch.time.tolist() == [to_instant(moment) for moment in moments]


def test_an_unsettled_date_order_is_refused_unless_something_gives_it(opened):
    alone = table(["03.02.2025"])
    with pytest.raises(InputError, match=r":2: '03.02.2025' .* --date-order"):
        opened(alone)
    assert times(opened(alone, date_order="mdy")) == ["2025-03-02T00:00:00Z"]
    assert times(opened(alone.replace("time", "Date (DD.MM.YYYY)"))) == ["2025-02-03T00:00:00Z"]
    assert times(opened(alone, table(["13.02.2025"])))[0] == "2025-02-03T00:00:00Z"


@pytest.mark.parametrize(
    ("stamps", "options", "message"),
    [
        (["01/01/2025", "01/02/2025", "01/03/2025"], {}, "--date-order"),
        (["12/02/2025", "13/02/2025"], {"date_order": "mdy"}, ":3: .*give --date-order dmy"),
        (["2025-02-13 14:00 CET"], {}, "--timezone"),
        (["2025-02-13 14:00"], {"timezone": "Rome"}, "did you mean 'Europe/Rome'"),
        ([*hours(20), *["14h of the 7th"] * 9], {}, ":22: the time '14h of the 7th' cannot be read"),
    ],
)
def test_refusals(opened, stamps, options, message):
    with pytest.raises(InputError, match=message):
        opened(table(stamps), **options)


@pytest.mark.parametrize(
    ("clocks", "order"),
    [
        ("00:30 01:00 01:30 01:00 01:30 02:00", [0, 1, 2, 3, 4, 5]),
        ("02:00 01:30 01:00 01:30 01:00 00:30", [5, 4, 3, 2, 1, 0]),
        ("00:30 01:00 01:00 01:30 01:30 02:00", [0, 1, 3, 2, 4, 5]),
    ],
)
def test_the_repeated_autumn_hour(opened, clocks, order):
    history = opened(table(f"2024-10-27 {clock}" for clock in clocks.split()), timezone="Europe/London")
    first = to_instant(datetime(2024, 10, 26, 23, 30, tzinfo=UTC))
    assert times(history) == [format_instant(first + half * 30 * MINUTE) for half in range(6)]
    assert values(history) == order


@pytest.mark.parametrize("by_tag", [False, True])
def test_the_repeated_hour_in_a_long_file(opened, by_tag):
    rows = [f"{tag},2024-10-27 0{hour}:00,1" for hour in "0112" for tag in "AB"]
    rows = sorted(rows) if by_tag else rows
    history = opened("\n".join(["tag,time,value", *rows]), timezone="Europe/London")
    assert [time[11:13] + tag for time, tag, _ in history.seen] == [
        h + t for h in ("23", "00", "01", "02") for t in "AB"
    ]


def test_repeats_and_the_skipped_spring_hour_are_noted(opened):
    assert "give --timezone" in opened(table(["2024-10-27 01:00"] * 2)).notes[0]
    history = opened(table(hours(3, datetime(2024, 3, 31))), timezone="Europe/London")
    assert values(history) == [0, 2]
    assert "jump over (line 3)" in history.notes[0]


@pytest.mark.parametrize("row", [0, 1, 20, 38, 39])
@pytest.mark.parametrize("year", [1970, 2004, 2099])
def test_a_lone_wild_stamp_is_dropped(opened, row, year):
    stamps = hours(40)
    stamps[row] = stamps[row].replace(year=year)
    history = opened(table(stamps))
    assert values(history) == [other for other in range(40) if other != row]
    assert history.notes == (f"0.csv: skipped 1 row with a time far from the rest (line {row + 2})",)


def test_a_wild_stamp_that_lands_among_good_ones_is_dropped(opened):
    stamps = [*hours(20), *hours(20, datetime(2016, 1, 6))]
    stamps[30] = stamps[5]
    assert values(opened(table(stamps))) == [row for row in range(40) if row != 30]


def test_a_lasting_jump_is_followed_either_way(opened):
    early, late = hours(20), hours(20, datetime(2016, 1, 6))
    assert len(opened(table(early + late)).seen) == len(opened(table(late + early)).seen) == 40


@pytest.mark.parametrize(
    ("gap", "offset", "jitter", "rhythm"),
    [
        (10 * MINUTE, -3 * SECOND, 3 * SECOND, (10 * MINUTE, 0)),
        (15 * MINUTE, 7 * MINUTE, 0, (15 * MINUTE, 7 * MINUTE)),
        (15 * MINUTE, 7 * MINUTE, 5 * SECOND, (15 * MINUTE, 7 * MINUTE)),
        (HOUR, 30 * MINUTE, 0, (HOUR, 30 * MINUTE)),
        (6 * MINUTE, 0, 0, (6 * MINUTE, 0)),
        (SECOND, 0, SECOND // 50, (SECOND, 0)),
    ],
)
def test_rhythm_comes_from_the_first_stamps(gap, offset, jitter, rhythm):
    time = np.arange(1, 31) * gap + offset + np.random.default_rng(0).integers(-jitter, jitter + 1, 30)
    faster = np.append(time, time[-1] + np.arange(1, 500) * gap // 7)
    assert find_rhythm(0 * time, time) == find_rhythm(0 * faster, faster) == rhythm
