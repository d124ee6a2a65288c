import pytest

from monitor.tables.formulas import as_text, unguarded


@pytest.mark.parametrize("cell", ["=A", "+A", "-A", "@A", "\t=A", "\r=A", "'=A", "''-A"])
def test_a_guard_comes_off_again(cell):
    assert as_text(cell) == f"'{cell}"
    assert unguarded(as_text(cell)) == cell


@pytest.mark.parametrize("cell", ["", "A-B", "'", "'s-Hertogenbosch"])
def test_other_text_is_left_alone(cell):
    assert as_text(cell) == unguarded(cell) == cell
