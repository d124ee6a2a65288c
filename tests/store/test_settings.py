import pytest
from pydantic import ValidationError

from monitor.config.schema import Store


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 5 * 10**8), ("1.5 gib", 3 * 2**29), ("2000000", 2 * 10**6)]
)
def test_a_size_is_read_as_typed(text, size):
    assert Store(max_size=text).max_size == size


@pytest.mark.parametrize(
    ("text", "words"),
    [("1,5GB", "not a size"), ("2G", "not a size"), ("-1GB", "not a size"), ("500", "too small")],
)
def test_an_unclear_or_tiny_size_is_refused(text, words):
    with pytest.raises(ValidationError, match=words):
        Store(max_size=text)
