from datetime import datetime

import pytest

from monitor.domain.times import MINUTE, format_instant, format_local, to_instant
from monitor.domain.typed_times import parse_start

NOW = to_instant(datetime.fromisoformat("2025-10-24T23:30Z"))  # 00:30 on the 25th, the day before the change


def parsed(text):
    return parse_start(text, "Europe/London", NOW, 20 * MINUTE)


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("8:00", "10-25T07:00"),
        (" 08.00 ", "10-25T07:00"),
        ("00:20", "10-24T23:20"),
        ("00:05", "10-25T23:05"),
        ("Tomorrow  08:00", "10-26T08:00"),
        ("2025-10-25 8:00", "10-25T07:00"),
        ("25 Oct 2025 08:00", "10-25T07:00"),
        ("2025-10-26T01:30+01:00", "10-26T00:30"),
        ("2025-10-25t08:00z", "10-25T08:00"),
    ],
)
def test_a_time_is_read_by_the_sites_clock(text, utc):
    assert format_instant(parsed(text)) == f"2025-{utc}:00Z"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tomorrow 01:30", "clocks change"),
        ("3/4/2025 08:00", "not a time"),
        ("25:00", "not a time"),
        ("0001-01-01", "far off"),
    ],
)
def test_one_that_is_ambiguous_or_no_time_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        parsed(text)


def test_now_is_at_once_and_people_are_given_the_sites_time():
    assert (parsed("Now"), parsed("")) == (None, None)
    assert format_local(NOW, "Europe/London") == "25 Oct 2025 00:30 BST"
