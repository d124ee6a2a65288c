import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.ingest.payloads.sparkplug_wire import Payload
from monitor.ingest.source import MAX_PAYLOAD_BYTES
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


def test_numbers_wrap(edge):
    assert all(edge.send("NDATA", n % 256, 10 + n, B) == [(1, 10 + n, 2)] for n in range(1, 300))


@pytest.mark.parametrize(("seq", "readings"), [(1, [(1, 12, 7)]), (5, [])])
def test_aliases_outlive_a_lost_link_only_if_nothing_was_missed(edge, seq, readings):
    edge.decoder.disconnected(edge.batch)
    found = edge.send("NDATA", seq, 12, {"alias": 2, "double_value": 7})
    assert found == [(0, 10.000001, None), (1, 10.000001, None), *readings]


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
