import numpy as np
import pytest

from monitor.domain.errors import InputError
from monitor.domain.times import DAY
from simulators.faults import Fault, inject

NAN = np.nan
TAGS = ("a", "b")
TIME = np.arange(5) * DAY
CLEAN = np.array([[1.0, 2, 3, 4, 5], [10, 20, 30, 40, 50]]).T
CASES = [
    ("bias", {"size": 0.5}, [1, 2.5, 3.5, 4.5, 5]),
    ("drift", {"size": 2}, [1, 2, 5, 8, 5]),
    ("scale", {"size": 3.0}, [1, 6, 9, 12, 5]),
    ("reversed", {}, [1, -2, -3, -4, 5]),
    ("swapped", {"other": "b"}, [1, 20, 30, 40, 5]),
    ("frozen", {}, [1, 1, 1, 1, 5]),
    ("out_of_range", {"size": 32767}, [1, 32767, 32767, 32767, 5]),
    ("dropout", {}, [1, NAN, NAN, NAN, 5]),
]


@pytest.mark.parametrize(("kind", "details", "expected"), CASES)
def test_each_kind_changes_only_its_span_of_a_copy(kind, details, expected):
    table = CLEAN.copy()
    faulty = inject(TIME, table, TAGS, [Fault(kind, "a", DAY, 4 * DAY, **details)])
    np.testing.assert_array_equal(faulty[:, 0], expected)
    np.testing.assert_array_equal(faulty[:, 1], [10, 2, 3, 4, 50] if kind == "swapped" else CLEAN[:, 1])
    np.testing.assert_array_equal(table, CLEAN)


@pytest.mark.parametrize(("kind", "details"), [case[:2] for case in CASES])
@pytest.mark.parametrize("cut", [1, 2, 3])
def test_a_table_in_pieces_gets_the_same_faults(kind, details, cut):
    faults = [Fault(kind, "a", DAY, **details), Fault("bias", "a", 0, size=7)]
    first = inject(TIME[:cut], CLEAN[:cut], TAGS, faults)
    second = inject(TIME[cut:], CLEAN[cut:], TAGS, faults, previous=first[-1])
    np.testing.assert_array_equal(np.vstack([first, second]), inject(TIME, CLEAN, TAGS, faults))


@pytest.mark.parametrize(("column", "held"), [([1, NAN, 3, 4, 5], 1), ([NAN, NAN, NAN, 4, 5], 4)])
def test_a_meter_freezes_on_a_reading_and_not_on_a_hole(column, held):
    faulty = inject(TIME, np.array([column]).T, ["a"], [Fault("frozen", "a", 2 * DAY)])
    assert faulty[2:, 0].tolist() == [held] * 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "melted"}, "not a kind of fault"),
        ({"kind": "bias"}, "needs a size"),
        ({"kind": "frozen", "size": 1}, "takes no size"),
        ({"kind": "swapped"}, "second, different tag"),
        ({"kind": "swapped", "other": "a"}, "second, different tag"),
        ({"kind": "swapped", "other": "c"}, "no meter is called 'c'"),
        ({"kind": "frozen", "end": 0}, "must end after it starts"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        inject(TIME, CLEAN, TAGS, [Fault(tag="a", start=0, **fields)])
