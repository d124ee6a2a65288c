import pytest

from tests.ingest.payloads.reading import Reader
from tests.ingest.watching import DATA

NOON = 1_719_835_200  # 2024-07-01T12:00Z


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
    read = Reader("t")
    assert [each[2] for each in read(payload)] == [value]
    assert (read.rejected, read.feed.unstamped) == ({}, 1)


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
    assert Reader("t")(payload) == [(0, NOON, 4.2)]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"4,2", "malformed"),
        (b"\xff\xfe", "malformed"),
        (b"[4.2]", "malformed"),
        (b'{"value": 4.2', "malformed"),
        (b'{"Name":"Comm Fail","Value":250,"IsSystem":true}', "malformed"),
        pytest.param(b"[" * 60_000, "malformed", id="deep"),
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
    read = Reader("t")
    assert [each[2] for each in read(payload)] == [None]
    assert read.rejected == {reason: 1}


@pytest.mark.parametrize("name", ["plain", "json"])
@pytest.mark.parametrize(
    ("said", "good"),
    [
        *(({"quality": word}, True) for word in ("Good", "Good_LocalOverride", "OK", True, 192, "216", None)),
        *(({"quality": word}, False) for word in (0, "0", 24, 64, "NotConnected", "Stale", "", False)),
        ({"Quality": "Bad"}, False),
        ({"QUALITY": {"code": 192, "name": "Good"}}, True),
        ({"quality": {"code": 0, "name": "Bad"}}, False),
        ({"q": "Uncertain"}, False),
        ({"StatusCode": 0}, True),
        ({"status_code": 0x808C_0000}, False),
        ({"status": "BadSensorFailure"}, False),
        ({"status": "running"}, True),
        ({"status": 0}, True),
        ({"valid": False}, False),
        ({"valid": 1}, True),
    ],
)
def test_a_quality_is_good_only_if_it_says_so(name, said, good):
    read = Reader("t", format=name)
    assert read({"value": 4.2, "timestamp": NOON} | said) == [(0, NOON, 4.2 if good else None)]
    assert read.rejected == ({} if good else {"bad_quality": 1})


def test_local_stamps_on_the_autumn_night_are_four_instants():
    read = Reader("t", settings=DATA)
    times = ("00:30", "01:00", "01:30", "01:00", "01:30", "02:00")
    stamps = [read({"value": 1, "timestamp": f"2024-10-27 {time}"})[0][1] for time in times]
    assert [stamp - stamps[0] for stamp in stamps] == [0, 1800, 3600, 5400, 7200, 9000]
