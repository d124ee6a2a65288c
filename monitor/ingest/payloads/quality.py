"""What a sender says of a value's quality. A code that is good in one system and bad in another is bad."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

Judge = Callable[[Any], bool]  # whether a quality is good

_NOT_GOOD = 0xC000_0000  # in an OPC UA status
_GOOD_CODES = range(192, 220)  # of OPC DA, Sparkplug, Ignition and Geo SCADA
_GOOD_WORDS = ("true", "ok", "valid")


def is_good(quality: Any) -> bool:
    if isinstance(quality, dict):  # a code beside its name
        return any(is_good(part) for part in quality.values() if not isinstance(part, dict))
    word = str(quality).strip().lower()
    if word.removesuffix(".0").isdecimal():
        return float(word) in _GOOD_CODES
    return word in _GOOD_WORDS or word.startswith("good")


def is_good_status(status: Any) -> bool:
    """Of OPC UA's, where Good is 0 and is usually left out."""
    if isinstance(status, dict):
        status = next((status[key] for key in ("Code", "Symbol", "Body", "Value") if key in status), None)
        return not isinstance(status, dict) and is_good_status(status)
    if type(status) is int:
        return not status & _NOT_GOOD
    return status is None or status == "0" or str(status).lower().startswith("good")


def _is_not_plainly_bad(state: Any) -> bool:
    """Under a key that may mean something else, such as a pump's status, or q for a flow."""
    if type(state) is int:
        return not 0x4000_0000 <= state < 0xC000_0000
    return not (type(state) is str and state.lower().startswith(("bad", "uncertain")))


_JUDGES: dict[str, Judge] = {
    **dict.fromkeys(("quality", "qualitycode", "dataquality", "isgood"), is_good),
    **dict.fromkeys(("valid", "isvalid"), lambda valid: valid == 1 or is_good(valid)),
    **dict.fromkeys(("status", "q"), _is_not_plainly_bad),
    "statuscode": is_good_status,
}


@lru_cache(256)  # a sender has few shapes of message
def judges(keys: Iterable[str], lone: bool) -> list[tuple[str, Judge]]:
    """Those of a record's keys that tell of its quality. Beside a `lone` value, q is no other value."""
    known = _JUDGES | {"q": is_good} if lone else _JUDGES
    return [(key, known[name]) for key in keys if (name := key.lower().replace("_", "")) in known]


def is_bad(record: Any, by: list[tuple[str, Judge]]) -> bool:
    return type(record) is dict and any(
        record.get(key) is not None and not good(record[key]) for key, good in by
    )
