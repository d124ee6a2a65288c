import zlib
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.broker.packets import MAX_PAYLOAD_BYTES
from monitor.ingest.payloads.sparkplug_wire import Payload
from tests.ingest.payloads.reading import Reader
from tests.ingest.watching import DATA

A = {"name": b"A", "alias": 1, "datatype": 3, "int_value": 1}
B = {"name": b"B", "alias": 2, "datatype": 10, "double_value": 2}


class Edge(Reader):
    def __init__(self, **keys):
        super().__init__("g/n#A", "g/n#B", "g/n/d#A", format="sparkplug", settings=DATA, **keys)

    def send(self, kind, seq, second, *metrics):
        payload = Payload(timestamp=second * 1000, seq=seq, metrics=metrics).SerializeToString()
        return self(payload, f"spBv1.0/g/{kind}/n{'/d' if kind[0] == 'D' else ''}")


def session(number):
    return {"name": b"bdSeq", "datatype": 8, "long_value": number}


@pytest.fixture(autouse=True)
def _no_reordering(monkeypatch):
    monkeypatch.setattr("monitor.ingest.payloads.sparkplug_order.REORDER_SECONDS", 0)


@pytest.fixture
def edge():
    edge = Edge()
    assert edge.send("NBIRTH", 0, 10, A, B, session(4)) == [(0, 10, 1), (1, 10, 2)]
    return edge


def test_a_signed_number_by_alias_alone(edge):
    assert edge.send("NDATA", 1, 11, {"alias": 1, "int_value": 4_294_967_291}) == [(0, 11, -5)]


def test_with_no_birth_nothing_is_guessed_and_a_rebirth_is_asked_once_if_allowed():
    for allowed in (False, True):
        edge = Edge(rebirth=allowed)
        assert edge.send("NDATA", 7, 11, {"alias": 2, "double_value": 5}) == []
        assert edge.send("NDATA", 8, 12, {"name": b"A", "int_value": 251}, B) == [(0, 12, None), (1, 12, 2)]
        assert edge.rejected == {"no_birth": 2}
        assert [topic for topic, _ in edge.batch.replies] == ["spBv1.0/g/NCMD/n"] * allowed


def test_only_the_death_of_this_birth_counts_and_it_takes_every_tag_at_one_time(edge):
    edge.send("DBIRTH", 1, 11, A)
    assert edge.send("NDEATH", None, 1, session(3)) == []
    assert edge.send("NDEATH", None, 1, session(4)) == [(meter, 11.000001, None) for meter in range(3)]
    assert edge.send("NDATA", 2, 12, {"alias": 1, "int_value": 5}) == []


def test_a_birth_outdates_the_death_before_it_however_old_its_values(edge):
    (_, died, _), _ = edge.send("NDEATH", None, 1, session(4))
    ((_, born, value),) = edge.send("NBIRTH", 0, 10, A | {"timestamp": 1000}, session(5))
    assert (born > died, value) == (True, 1)


def test_a_new_birth_replaces_the_aliases_and_withdraws_what_it_omits(edge):
    assert edge.send("NBIRTH", 0, 20, B | {"alias": 1}) == [(1, 20, 2), (0, 20, None)]
    assert edge.send("NDATA", 1, 21, {"alias": 1, "double_value": 7}) == [(1, 21, 7)]


def test_a_missed_message_withdraws_what_it_may_have_changed(edge):
    assert edge.send("NDATA", 2, 12, {"alias": 2, "double_value": 7}) == [(1, 12, 7), (0, 12, None)]
    assert edge.rejected == {"overflow": 1}


def test_history_is_no_word_of_what_a_missed_message_changed(edge):
    past = B | {"is_historical": True, "timestamp": 5000}
    assert edge.send("NDATA", 2, 12, past) == [(1, 5, 2), (0, 12, None), (1, 12, None)]


def test_numbers_wrap(edge):
    assert all(edge.send("NDATA", n % 256, 10 + n, B) == [(1, 10 + n, 2)] for n in range(1, 300))


@pytest.mark.parametrize(("seq", "readings"), [(1, [(1, 12, 7)]), (5, [])])
def test_aliases_outlive_a_lost_session_only_if_nothing_was_missed(edge, seq, readings):
    edge.decoder.disconnected(edge.batch)
    edge.decoder.lost_track()
    found = edge.send("NDATA", seq, 12, {"alias": 2, "double_value": 7})
    assert found == [(0, 10.000001, None), (1, 10.000001, None), *readings]


@pytest.mark.parametrize("stranger", [{"alias": 9, "double_value": 1}, {"alias": 1, "double_value": 1}])
def test_aliases_from_before_an_outage_go_once_a_message_belies_them(edge, stranger):
    edge.decoder.disconnected(edge.batch)
    assert edge.send("NDATA", 5, 12, {"alias": 2, "double_value": 7})[-1] == (1, 12, 7)
    assert edge.send("NDATA", 6, 13, {"alias": 2, "double_value": 8}, stranger) == [(1, 13.000001, None)]
    assert edge.send("NDATA", 7, 14, {"alias": 2, "double_value": 9}) == []


def test_a_templates_quality_is_its_members_too():
    read = Reader("g/n#T/B", format="sparkplug")
    bad = {"keys": [b"quality"], "values": [{"int_value": 0}]}
    template = {"name": b"T", "template_value": {"metrics": [B]}, "properties": bad}
    payload = Payload(timestamp=1000, metrics=[template]).SerializeToString()
    assert (read(payload, "spBv1.0/g/NBIRTH/n"), read.rejected) == ([(0, 1, None)], {"bad_quality": 1})


def change(value):
    return {"alias": 2, "double_value": value}


class TestReordering:
    @pytest.fixture(autouse=True)
    def _no_reordering(self, monkeypatch):
        monkeypatch.setattr("monitor.ingest.payloads.sparkplug_order.REORDER_SECONDS", 3600)

    @settings(derandomize=True, deadline=None, max_examples=25)
    @given(st.permutations(range(250, 262)))
    def test_any_order_reads_as_the_right_one(self, order):
        edge = Edge(rebirth=True)
        edge.send("NBIRTH", 249, 10, A, B)
        found = [each for n in order for each in edge.send("NDATA", n % 256, n, change(n))]
        assert found == [(1, n, n) for n in range(250, 262)]
        assert (edge.rejected, edge.batch.replies, edge.decoder.waiting) == ({}, [], False)

    @pytest.mark.parametrize("died", [False, True])
    def test_data_that_overtakes_its_birth_waits_for_it(self, edge, died):
        for n in range(1, 5):
            edge.send("NDATA", n, 10 + n, change(n))
        if died:
            edge.send("NDEATH", None, 1, session(4))
        assert edge.send("NDATA", 1, 21, {"alias": 5, "double_value": 7}) == []
        assert edge.send("NBIRTH", 0, 20, A, B | {"alias": 5}) == [(0, 20, 1), (1, 20, 2), (1, 21, 7)]
        assert edge.rejected == {}

    def test_one_that_comes_after_it_was_given_up_is_only_history(self, edge, monkeypatch):
        assert edge.send("NDATA", 2, 12, change(7)) == []
        monkeypatch.setattr("monitor.ingest.payloads.sparkplug_order.REORDER_SECONDS", 0)
        edge.decoder.release(edge.batch)
        assert edge.found() == [(1, 12, 7), (0, 12, None)]
        assert edge.send("NDATA", 1, 11, change(6)) == [(1, 11, 6)]
        assert edge.send("NDATA", 3, 13, change(8)) == [(1, 13, 8)]
        assert edge.rejected == {"overflow": 1}

    def test_a_fast_node_does_not_wait_past_half_of_its_numbers(self, edge):
        found = [each for n in range(2, 300) for each in edge.send("NDATA", n % 256, 10 + n, change(n))]
        assert [value for meter, _, value in found if meter == 1] == list(range(2, 300))


def test_history_keeps_its_own_time_and_null_is_no_value(edge):
    past = B | {"is_historical": True, "timestamp": 5000}
    assert edge.send("NDATA", 1, 11, past, A | {"is_null": True}) == [(1, 5, 2), (0, 11, None)]


def test_a_payload_may_not_unpack_past_the_limit(edge):
    packed = Payload(uuid=b"SPBV1.0_COMPRESSED", body=zlib.compress(b"\x08\x01" * MAX_PAYLOAD_BYTES))
    assert edge(packed.SerializeToString(), "spBv1.0/g/NDATA/n") == []
    assert edge.rejected == {"malformed": 1}


@given(st.sampled_from([(1, 8), (2, 16), (3, 32), (4, 64)]), st.booleans(), st.data())
def test_any_signed_number_comes_through_however_its_sign_was_extended(kind, extended, data):
    datatype, bits = kind
    number = data.draw(st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1))
    raw = {"long_value" if bits == 64 else "int_value": number % 2 ** (max(bits, 32) if extended else bits)}
    assert Edge().send("NBIRTH", 0, 10, {"name": b"A", "datatype": datatype, **raw}) == [
        (0, 10, float(number))
    ]


METRICS = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from([b"A", b"B", b"bdSeq", b"\xff"]),
        "alias": st.integers(0, 2),
        "timestamp": st.integers(0, 2**64 - 1),
        "datatype": st.integers(0, 20),
        "is_historical": st.booleans(),
        "long_value": st.integers(0, 2**64 - 1),
        "double_value": st.floats(),
    },
)
KINDS = st.sampled_from([sender + kind for sender in "ND" for kind in ("BIRTH", "DATA", "DEATH")])


@given(st.lists(st.tuples(KINDS, st.integers(0, 3), st.lists(METRICS, max_size=3), st.binary()), max_size=6))
def test_a_birth_puts_right_whatever_came_before(messages):
    edge = Edge()
    for kind, seq, metrics, noise in messages:
        edge.send(kind, seq, 10, *metrics)
        edge(noise, f"spBv1.0/g/{kind}/n")
    assert edge.send("NBIRTH", 0, 20, A, B)[:2] == [(0, 20, 1), (1, 20, 2)]


FORMS = {10: "double_value", 9: "float_value", 11: "boolean_value", 3: "int_value", 4: "long_value"}
NUMBERS = {"int_value": st.integers(0, 2**32 - 1), "long_value": st.integers(0, 2**64 - 1)}
NUMBERS |= {"double_value": st.floats(), "float_value": st.floats(width=32), "boolean_value": st.booleans()}
ODDITIES = [
    *({"properties": {"keys": [b"Quality"], "values": [{"int_value": code}]}} for code in (0, 192)),
    *({"timestamp": stamp} for stamp in (0, 10_500, 2**63)),
    *({flag: state} for flag in ("is_null", "is_historical") for state in (False, True)),
    *({"datatype": 7}, {"name": b"M1"}, {"name": b""}, {"alias": 99}, {"string_value": b"4.2"}, {}),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from(list(FORMS)), min_size=1, max_size=3),
    st.sampled_from(["alias", "name"]),
    st.data(),
)
def test_a_long_message_reads_as_it_would_metric_by_metric(datatypes, by, data):
    datatypes = datatypes * 9
    known = [{"name": b"M%d" % at, "alias": at, "datatype": kind} for at, kind in enumerate(datatypes)]
    usual = data.draw(st.sampled_from(ODDITIES))
    metrics = [
        {by: each[by], (form := FORMS[each["datatype"]]): data.draw(NUMBERS[form])} | usual for each in known
    ]
    metrics[data.draw(st.integers(0, 8))] |= data.draw(st.sampled_from(ODDITIES))
    messages = [("NBIRTH", 0, known), ("NDATA", data.draw(st.integers(1, 2)), metrics), ("NDATA", 3, metrics)]
    messages = messages[data.draw(st.integers(0, 1)) :]

    def outcome():
        read = Reader(*(f"g/n#M{at}" for at in range(8)), format="sparkplug", settings=DATA)
        found = [
            read(Payload(timestamp=10_000, seq=seq, metrics=sent).SerializeToString(), f"spBv1.0/g/{kind}/n")
            for kind, seq, sent in [*messages, ("NDEATH", None, [])]
        ]
        return [sorted(each, key=lambda reading: reading[0]) for each in found], read.rejected

    with patch("monitor.ingest.payloads.sparkplug_wire._SHORT_BYTES", 0):
        together = outcome()
    with patch("monitor.ingest.payloads.sparkplug_wire.MANY", 1000):
        assert together == outcome()


def test_plain_metrics_of_several_types_watched_or_not_are_not_visited_one_by_one(monkeypatch):
    metrics = [each | {"name": b"M%d" % at, "alias": at} for at, each in enumerate([A, B] * 10)]
    read = Reader(*(f"g/n#M{at}" for at in range(15)), format="sparkplug")
    payload = Payload(timestamp=1000, metrics=metrics).SerializeToString()
    born = read(payload, "spBv1.0/g/NBIRTH/n")
    monkeypatch.delattr("monitor.ingest.payloads.sparkplug_wire.Table.metrics")
    assert sorted(read(payload, "spBv1.0/g/NDATA/n")) == born


@pytest.mark.parametrize("field", [b"\x4a", b"\x92\x01"])  # its properties, and a template
def test_a_long_message_with_a_broken_part_is_malformed_and_counts_as_missed(edge, field):
    metric = b"\x10\x02" + field + b"\x01\xff"
    payload = Payload(timestamp=11_000, seq=1, metrics=[B] * 20).SerializeToString()
    assert edge(payload + bytes([0x12, len(metric)]) + metric, "spBv1.0/g/NDATA/n") == []
    edge.send("NDATA", 2, 12, B)
    assert edge.rejected == {"malformed": 1, "overflow": 1}
