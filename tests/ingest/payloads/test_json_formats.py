import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.ingest.payloads.paths import getter
from tests.ingest.payloads.reading import Reader
from tests.ingest.watching import DATA

T, MS, ISO = 1_719_835_200, 1_719_835_200_000, "2024-07-01T12:00:00.0000001Z"
COMM_FAIL = {"Name": "Comm Fail", "Value": 250, "IsSystem": True}


def test_kepware_takes_the_samples_time_and_one_bad_item_spoils_no_other():
    read = Reader("t#PS1.Flow", "t#PS1.On", format="kepware")
    values = [
        {"id": "PS1.Flow", "v": 41.7, "q": True, "t": MS},
        "rubbish",
        {"id": "Unwatched", "v": "text", "q": True, "t": MS},
        {"id": "PS1.On", "v": True, "q": True},
        {"id": "PS1.Flow", "v": 0, "q": False, "t": MS + 1000},
    ]
    assert read({"timestamp": MS + 9000, "values": values}) == [(0, T, 41.7), (1, T + 9, 1), (0, T + 1, None)]
    assert read.rejected == {"malformed": 1, "bad_quality": 1}


@pytest.mark.parametrize(
    "content",
    [
        {"values": {"flow": 41.7}, "errors": {"press": 3002}},
        {"tags": [{"name": "flow", "value": 41.7}, {"name": "press", "error": 3002}]},
    ],
)
def test_neuron_in_both_forms_with_nodes_told_apart(content):
    read = Reader("t#ps1/flow", "t#press", "t#ps2/flow", format="neuron")
    assert read({"timestamp": MS, "node": "ps1", **content}) == [(0, T, 41.7), (1, T, None)]


def test_neurons_groups_are_told_apart_and_never_merged(caplog):
    read = Reader("t#ps1/in/flow", "t#ps1/out/flow", "t#ps1/level", format="neuron")

    def send(group, value):
        return read(
            {"timestamp": MS, "node": "ps1", "group": group, "values": {"flow": value, "level": value}}
        )

    assert send("in", 1) == [(0, T, 1), (2, T, 1)]
    assert send("out", 2) == [(1, T, 2), (2, T, None)]
    assert send("in", 3) == [(0, T, 3), (2, T, None)]
    assert "end its address with ps1/GROUP/level" in caplog.text


def test_in_json_a_meter_may_be_named_quality():
    read = Reader("t#quality", "t#q", format="json", paths={"value": "@"})
    assert read({"timestamp": T, "quality": 87, "q": 0}) == [(0, T, 87), (1, T, 0)]


GOOD = {"Value": 41.7, "SourceTimestamp": ISO}


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ({"MessageType": "ua-data", "Messages": [{"Payload": {"F1": GOOD, "F2": GOOD}}]}, 41.7),
        ({"Messages": {"Timestamp": ISO, "Payload": {"F1": 41.7}}}, 41.7),
        ({"Payload": {"F1": GOOD | {"Value": {"Type": 11, "Body": 41.7}}}}, 41.7),
        ({"Timestamp": ISO, "Payload": {"F1": {"Type": 11, "Body": 41.7}}}, 41.7),
        ({"F1": GOOD | {"StatusCode": {"Code": 0, "Symbol": "Good"}}}, 41.7),
        ({"NodeId": "F1", "Value": GOOD}, 41.7),
        ([{"NodeId": "F1", "Value": GOOD | {"SourceTimestamp": "0001-01-01", "ServerTimestamp": ISO}}], 41.7),
        ({"F1": GOOD | {"StatusCode": 0x4000_0000}}, None),
        ({"F1": GOOD | {"StatusCode": {"Code": 0x8031_0000}}}, None),
        ({"F1": GOOD | {"Status": {"Symbol": "BadSensorFailure"}}}, None),
        ({"F1": GOOD | {"Value": COMM_FAIL}}, None),
        ({"Status": 0x8000_0000, "Payload": {"F1": GOOD}}, None),
        ({"Timestamp": ISO, "Payload": {"F1": {"Code": 0x8031_0000}}}, None),
        ({"Timestamp": ISO, "Payload": {"F1": {"Type": 19, "Body": 0x808C_0000}}}, None),
        ({"Timestamp": ISO, "Payload": {"F1": {"UaType": 19, "Value": 0x808C_0000}}}, None),
        ({"F1": GOOD | {"Value": {"Type": 19, "Body": 0x808C_0000}}}, None),
        ({"F1": GOOD | {"StatusCode": {"Type": 19, "Body": 0x808C_0000}}}, None),
        ({"F1": {"Type": 23, "Body": GOOD | {"Status": 0x4000_0000}}}, None),
        ({"F1": {"Type": 23, "Body": GOOD | {"Value": {"Type": 11, "Body": 41.7}}}}, 41.7),
        ({"F1": GOOD | {"UaType": 11}}, 41.7),
        ({"Status": 0x8000, "Payload": {"F1": GOOD}}, None),
        ({"NodeId": "F1", "StatusCode": "BadNoCommunication", "Value": GOOD}, None),
    ],
)
def test_opcua_json(body, value):
    assert Reader("t#F1", format="opcua-json")(body) == [(0, T, value)]


def test_opcua_json_keep_alives_and_metadata_are_neither_readings_nor_faults():
    read = Reader("t#F1", "t#MetaData", format="opcua-json")
    assert read({"MessageType": "ua-data", "Messages": [{"MessageType": "ua-keepalive"}]}) == []
    assert read({"MessageType": "ua-metadata", "MetaData": {"Fields": []}}) == []
    assert read.rejected == {}


@pytest.mark.parametrize(
    ("address", "paths", "body"),
    [
        ("t#f", {"name": "tagName"}, {"timestamp": MS, "value": 41.7, "tagName": "f"}),
        (
            "t#pit 4/flow",
            {"name": "deviceInfo.deviceName", "time": "time", "value": "object"},
            {"time": ISO, "deviceInfo": {"deviceName": "pit 4"}, "object": {"flow": 41.7, "battery": 3}},
        ),
        (
            "t#flow",
            {"time": "received_at", "value": "uplink_message.decoded_payload"},
            {"received_at": ISO, "uplink_message": {"decoded_payload": {"flow": 41.7}}},
        ),
        ("t", {"records": "log", "time": "[0]", "value": "[1]"}, {"log": [[T, 41.7]]}),
        ("t#f", {"records": "log", "name": "id"}, {"id": "f", "log": [{"timestamp": T, "value": 41.7}]}),
        (
            "t",
            {"value": '"m3-h"', "quality": "q", "good": ["192"]},
            [{"timestamp": T, "m3-h": 41.7, "q": 192}],
        ),
    ],
)
def test_json_by_paths(address, paths, body):
    read = Reader(address, format="json", paths=paths)
    assert read(body) == [(0, T, 41.7)]
    assert read.rejected == {}


def test_json_never_guesses_at_a_state_a_quality_code_or_a_missing_time():
    read = Reader("t", format="json", paths={"time": "t", "value": "Value", "quality": "q"})
    samples = [{"Value": 3.1}, {"Value": COMM_FAIL}, {"Value": 3.2}, {"Value": 3.3, "q": 0}]
    assert [each[2] for each in read([{"t": T} | sample for sample in samples])] == [3.1, None, 3.2, None]
    assert [each[2] for each in read({"Value": 3.4})] == [None]
    assert read.rejected == {"malformed": 1, "bad_quality": 1, "bad_timestamp": 1}


def test_a_loggers_day_keeps_each_stamp():
    day = [(0, T + 900 * n, n) for n in range(96)]
    assert Reader("t", format="json")([{"timestamp": time, "value": value} for _, time, value in day]) == day


WRITERS = {
    "plain": lambda value, ms: {"value": value, "timestamp": ms},
    "json": lambda value, ms: [{"value": {"f": value}, "timestamp": ms}],
    "kepware": lambda value, ms: {"values": [{"id": "f", "v": value, "q": True, "t": ms}]},
    "neuron": lambda value, ms: {"timestamp": ms, "values": {"f": value}},
    "opcua-json": lambda value, ms: {"Payload": {"f": {"Value": value, "SourceTimestamp": ms}}},
}
FORMATS = pytest.mark.parametrize("name", WRITERS)
WORDS = "f value timestamp quality values id v q t tags name error errors node Messages Payload NodeId Value"
KEYS = st.sampled_from([*WORDS.split(), "Body", "Status", "Code", "SourceTimestamp", "MessageType"])
BODIES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


def reader(name):
    return Reader("t" if name == "plain" else "t#f", format=name)


@FORMATS
@given(value=st.floats(allow_nan=False, allow_infinity=False), ms=st.integers(10**11, 10**13))
def test_any_number_and_time_come_through_unchanged(name, value, ms):
    assert reader(name)(WRITERS[name](value, ms)) == [(0, ms / 1000, value)]


@FORMATS
@given(body=BODIES, stamp=BODIES, noise=st.binary())
def test_anything_else_raises_nothing_and_each_gap_has_a_reason(name, body, stamp, noise):
    read = reader(name)
    readings = read(body) + read(noise) + read(WRITERS[name](body, stamp)) + read(WRITERS[name](body, MS))
    assert sum(value is None for _, _, value in readings) <= sum(read.rejected.values())
    assert read(WRITERS[name](4.2, MS)) == [(0, T, 4.2)]


@pytest.mark.parametrize(("depth", "readings"), [(190, [(0, T, 1)]), (210, [])])
def test_the_limit_on_nesting(depth, readings):
    payload = f'{{"timestamp": {T}, "value": 1, "more": {"[" * depth}{"]" * depth}}}'
    assert Reader("t", format="json")(payload.encode()) == readings


def test_kepware_takes_a_nan_and_a_byte_order_mark():
    read = Reader("t#a", "t#b", format="kepware")
    payload = f'\ufeff{{"timestamp": {T}, "values": [{{"id": "a", "v": NaN}}, {{"id": "b", "v": 1}}]}}'
    assert read(payload.encode()) == [(0, T, None), (1, T, 1)]


ITEMS = st.fixed_dictionaries(
    {"id": st.sampled_from("abc"), "v": st.floats(-9, 9) | st.integers() | st.booleans()},
    optional={"t": st.sampled_from([MS, MS + 1]), "q": st.just(True)},
)
ODD = st.sampled_from(
    [{}, {"q": False}, {"q": "true"}]
    + [{"v": value} for value in (None, "4.2", "off", 10**400, float("inf"), [])]
    + [{"t": stamp} for stamp in (T, T + 0.5, ISO, -1, 10**15, True, "soon")]
)


@given(st.lists(ITEMS, min_size=8, max_size=12), ODD, st.integers(0, 7))
def test_a_long_message_reads_as_its_values_do_one_at_a_time(items, odd, at):
    items[at] |= odd
    whole, apart = (Reader("t#a", "t#b", format="kepware", settings=DATA) for _ in range(2))
    expected = [each for item in items for each in apart({"timestamp": MS, "values": [item]})]
    assert whole({"timestamp": MS, "values": items}) == expected
    assert whole.rejected == apart.rejected


@given(
    st.sampled_from(["@", "f", "f.v", '"f"', "[0]", "[-2]", "f[1].v", "[0][0]", "f[:1]", "f[*].v"]), BODIES
)
def test_a_path_finds_what_jmespath_finds(path, body):
    records = [body, [body, 1], {"f": body}, {"f": [2, {"v": body}]}]
    assert repr(getter(path)(records)) == repr([jmespath.search(path, record) for record in records])
