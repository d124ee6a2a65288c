import pytest

from monitor.domain.errors import InputError
from tests.ingest.historian.seen import values

A, B = "2025-02-13 00:00", "2025-02-13 00:10"


@pytest.mark.parametrize(
    ("heading", "cells", "unit", "read"),
    [
        ("L1", ("3.5 m", "-4m"), "m", [3.5, -4]),
        ("L1 (m)", ("3.5 m", "4"), "m", [3.5, 4]),
        ("L1 [m3/h]", ("1.234,5 m³/h", "2,5\xa0m3/h"), "m3/h", [1234.5, 2.5]),
        ("L1", ("1e2 L/s", "Bad"), "L/s", [100, None]),
        ("L1", ("35%", "7 errors"), "%", [35, None]),
        ("L1", ("20 °C", "12A"), "°C", [20, None]),
        ("L1（m）", ("1", "2"), "m", [1, 2]),
        ("L1　［L/s］", ("1", "2"), "L/s", [1, 2]),
        ("L1【bar】", ("1 bar", "2"), "bar", [1, 2]),
        ("L1\n;（m）", ("1", "2"), "m", [1, 2]),
    ],
)
def test_units_in_cells_and_in_wide_brackets(opened, heading, cells, unit, read):
    history = opened(f"time;{heading}\n{A};{cells[0]}\n{B};{cells[1]}\nTotal;9 m3\n")
    assert (history.tags, history.units, values(history)) == (("L1",), (unit,), read)


@pytest.mark.parametrize("heading", ["value", "measured"])
def test_each_tag_of_a_long_file_has_its_own_unit(opened, heading):
    history = opened(f"time,tag,{heading}\n{A},L1,3.5 m\n{A},F1,7 L/s\n{B},L1,3.6 m\n{B},F1,8 l/s\n")
    assert (history.units, values(history)) == (("m", "L/s"), [3.5, 7, 3.6, 8])


@pytest.mark.parametrize(("heading", "first"), [("L1 (m)", "3"), ("L1", "3 m")])
def test_a_cell_in_another_unit_is_refused(opened, heading, first):
    with pytest.raises(InputError, match=":3: L1 changes from m to ft"):
        opened(f"time,{heading}\n{A},{first}\n{B},11 ft\n")
