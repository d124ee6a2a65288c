import math
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.ingest.plain import decode

NOON = 1_719_835_200_000_000  # 2024-07-01T12:00Z


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        (b"4.2", 4.2),
        (b" -7\r\n", -7),
        (b"+4.2", 4.2),
        (b".5", 0.5),
        (b"007", 7),
        (b"1E3", 1000),
        (b"true", 1),
        (b"FALSE", 0),
        (b'"4.2"', 4.2),
        (b'{"value": true}', 1),
        (b'{"value": "4.2", "timestamp": null, "quality": "Good"}', 4.2),
    ],
)
def test_a_value_with_no_stamp(payload, value):
    assert decode(payload, UTC) == (value, None, None)


@pytest.mark.parametrize(
    "stamp",
    [
        "1719835200",
        "1719835200.0",
        "1719835200000",
        '"1719835200000"',
        '"2024-07-01T12:00:00Z"',
        '"2024-07-01T12:00:00.0000000Z"',
        '"2024-07-01T14:00:00+02:00"',
        '"2024-07-01 13:00:00"',
    ],
)
def test_each_way_to_write_a_stamp(stamp):
    payload = f'{{"value": 4.2, "timestamp": {stamp}}}'.encode()
    assert decode(payload, ZoneInfo("Europe/London")) == (4.2, NOON, None)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b"4,2", "malformed"),
        (b"\xff\xfe", "malformed"),
        (b"[4.2]", "malformed"),
        (b'{"value": 4.2', "malformed"),
        (b'{"Name":"Comm Fail","Value":250,"IsSystem":true}', "malformed"),
        pytest.param(b"[" * 60_000, "malformed", id="deep"),
        pytest.param(b" " * 70_000 + b"1", "malformed", id="long"),
        pytest.param(b"9" * 400, "malformed", id="huge"),
        (b"NaN", "not_a_number"),
        (b"-Infinity", "not_a_number"),
        (b'{"value": null}', "not_a_number"),
        (b'{"value": 1, "quality": "Bad_CommFailure"}', "bad_quality"),
        (b'{"value": 1, "timestamp": "03/02/2025"}', "bad_timestamp"),
        (b'{"value": 1, "timestamp": 1719835200000000000}', "bad_timestamp"),
        (b'{"value": 1, "timestamp": NaN}', "bad_timestamp"),
        (b'{"value": 1, "timestamp": true}', "bad_timestamp"),
    ],
)
def test_an_unusable_payload_is_nan_with_a_reason(payload, reason):
    value, _, why = decode(payload, UTC)
    assert math.isnan(value)
    assert why == reason


@given(
    st.binary() | st.from_regex(rb'\{"value": ?[-\w."]+, "timestamp": ?"?[-\d:TZ.+e]+"?\}', fullmatch=True)
)
def test_any_payload_gives_a_number_or_a_reason(payload):
    value, stamp, reason = decode(payload, UTC)
    assert math.isfinite(value) == (reason is None)
    assert stamp is None or abs(stamp) < 2**62
