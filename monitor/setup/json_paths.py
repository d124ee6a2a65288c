"""Proposes the `paths` that read a topic's JSON, from all the shapes of message that were heard on it."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from monitor.domain.inputs import OLDEST
from monitor.domain.times import SECOND
from monitor.ingest.historian.columns.headings import Naming, is_identity, naming, tells_of_handling
from monitor.ingest.inbox import now
from monitor.ingest.payloads.decoder import listed
from monitor.ingest.payloads.quality import is_good
from monitor.tables.names import fold, is_time_heading, words

Path = tuple[str | int, ...]
Paths = dict[str, str | tuple[str, ...]]

VALUES = ("value", "Value", "val", "v")
_TIMES = ("timestamp", "time", "ts", "datetime", "t", "bt", "receivedat")  # folded, likeliest first
_NAMES = ("tagName", "tag", "name", "Name", "n", "id", "Id")
_QUALITIES = ("quality", "Quality", "q")
_DECODED = (("uplink_message", "decoded_payload"), ("object",))  # a LoRaWAN uplink's values
# What a message says of itself, or of the radio that carried it.
_ENVELOPE = re.compile(
    r"seq(uence)?(no|number)?|quality|statuscode|(is)?valid|version|fcnt|fport|a?dr|confirmed|[rt]xinfo|rxmetadata"
)
_RECENT = OLDEST / SECOND


def leaves(body: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(body, dict | list):
        for key, part in body.items() if isinstance(body, dict) else enumerate(body):
            yield from leaves(part, (*path, key))
    else:
        yield path, body


def says_whose(path: Path, value: Any) -> bool:
    """Whether this may be the name of a tag or of a device, and not of the one message."""
    if not path or type(value) not in (str, int) or re.fullmatch(r"[-\da-f]{32,}", str(value)):
        return False
    return _names_something(str(path[-1]), type(value) is str)


@lru_cache(2**14)
def _names_something(key: str, wordy: bool) -> bool:
    return (naming(key) <= Naming.PLACE or key in _NAMES) and (wordy or is_identity(key))


def is_reading(path: Sequence[str | int], value: Any = None) -> bool:
    """Whether a number there may be a meter's, and not a time, an identity or part of the envelope."""
    keys = [key for key in path if isinstance(key, str) and not key.isdigit()]
    if any(_ENVELOPE.fullmatch(fold(key)) or words(key)[-1:] in (["id"], ["ids"], ["eui"]) for key in keys):
        return False
    return not keys or not (
        is_identity(keys[-1]) or fold(keys[-1]) in _TIMES[:4] or _is_stamp(keys[-1], value)
    )


def propose_paths(bodies: Sequence[Any]) -> Paths:
    """Empty if no message is an object or a list of them."""
    records: list[Any] = [each for body in bodies for each in listed(body) if isinstance(each, dict)]
    if not records:
        return {}
    decoded = next(
        (nest for nest in _DECODED if any(isinstance(_at(each, nest), dict) for each in records)), ()
    )
    paths: Paths = {}
    messages = []  # that have the records in a list, and may say whose they are and when
    if not decoded and (inner := _sample_list(records)):
        messages, paths["records"] = records, _written(inner)
        records = [each for message in messages for each in listed(_at(message, inner)) if each is not None]
        if all(isinstance(each, list) for each in records):
            return paths | {"time": "[0]", "value": "[1]"}
    lone = None if decoded else _value_key(records)
    value: Path = (lone,) if lone else decoded
    records = [each for each in records if _at(each, value) is not None] or records
    time, own_stamp = _time_path([each for each in records if any(_readings(each))] or records)
    found = {
        "name": _name_path(records, lone) or _name_path(messages, None),
        "value": _written(value or _common_nest(records, own_stamp)),
        "time": time or _time_path(messages)[0],
        **_quality(records, lone),
    }
    return paths | {key: path for key, path in found.items() if path}


def unreadable_stamp(body: Any) -> str | None:
    """One that is plainly a stamp, in a form that no format reads."""
    for path, value in leaves(body):
        if (
            path
            and fold(str(path[-1])) in _TIMES[:4]
            and _seconds(value) is None
            and re.search(r"\d{4}", str(value))
        ):
            return f"{path[-1]}: {value}"
    return None


def _at(body: Any, path: Path) -> Any:
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body


def _written(path: Path) -> str:
    steps = (
        f"[{key}]"
        if isinstance(key, int)
        else "." + (key if re.fullmatch(r"(?a)[^\W\d]\w*", key) else json.dumps(key))
        for key in path
    )
    return "".join(steps).removeprefix(".") or "@"


def _readings(record: Any) -> Iterator[Path]:
    for path, value in leaves(record):
        numeric = isinstance(value, int | float) or (
            isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value)
        )
        if numeric and is_reading(path, value):
            yield path


def _sample_list(records: Sequence[Any]) -> Path | None:
    """The one list of named values or of pairs of a time and a value; or of stamped rows, if it holds all."""
    found: dict[Path, bool] = {}
    readings = [(record, path) for record in records for path in _readings(record)]
    all_listed = all(any(isinstance(key, int) for key in path) for _, path in readings)
    for record, path in readings:
        at = next((at for at, key in enumerate(path) if isinstance(key, int)), None)
        if at is not None and path[:at] not in found:
            item = _at(record, path[:at])[path[at]]
            pair = isinstance(item, list) and len(item) == 2 and _seconds(item[0]) is not None
            named = isinstance(item, dict) and (key := _value_key([item])) and _name_path([item], key)
            found[path[:at]] = bool(pair or named or (all_listed and _time_path([item])[0]))
    lists = [path for path, fits in found.items() if fits]
    return lists[0] if len(lists) == 1 and not _value_key(records) else None


def _value_key(records: Sequence[Any]) -> str | None:
    """Of records that each hold one value. Among other numbers, `v` is more likely a voltage."""
    for key in VALUES:
        holding = [
            each
            for each in records
            if isinstance(each, dict) and not isinstance(each.get(key, []), dict | list)
        ]
        others = {path[0] for each in holding for path in _readings(each)} - {key, "q", "t"}
        if holding and (key != "v" or not others or _name_path(holding, key)):
            return key
    return None


def _common_nest(records: Sequence[Any], stamp: str | None) -> Path:
    """The innermost object that holds every reading, short of any that has a stamp of its own."""
    nest: Path = ()
    paths = [(record, path) for record in records for path in _readings(record) if path]
    while len(keys := {path[len(nest)] for _, path in paths}) == 1:
        inner = (*nest, *keys)
        parts = [_at(record, inner) for record, _ in paths]
        if not all(isinstance(part, dict) and stamp not in part and not _value_key([part]) for part in parts):
            break
        nest = inner
    return nest


def _name_path(records: Sequence[Any], lone: str | None) -> str | None:
    """What names a lone value, and whatever else tells apart the devices that share a topic."""

    def count(paths: Sequence[Path]) -> int:
        return len({tuple(str(_at(each, path)) for path in paths) for each in records})

    found = dict.fromkeys(
        path
        for record in records
        for path, value in leaves(record)
        if all(isinstance(key, str) for key in path) and says_whose(path, value)
    )
    keyed: list[Path] = [(key,) for key in _NAMES if (key,) in found]
    keyed += [path for path in found if naming(str(path[-1])) is Naming.SIGNAL]
    chosen = keyed[:1] if lone else []
    for path in found:
        counter = not lone and path == ("id",) and any(type(_at(each, path)) is int for each in records)
        if not counter and count([path, *chosen]) > count(chosen):
            chosen = [path, *chosen]
    if len(chosen) > 1:
        return f"join('/', [{', '.join(f'to_string({_written(path)})' for path in chosen)}])"
    return _written(chosen[0]) if chosen else None


def _quality(records: Sequence[Any], lone: str | None) -> Paths:
    """0 is good in some systems and bad in others, so a person must add it."""
    for key in _QUALITIES if lone else _QUALITIES[:2]:
        if seen := [given for each in records if (given := _at(each, (key,))) is not None]:
            if any(isinstance(given, dict) for given in seen):
                return {}
            good = {str(given).lower() for given in seen if is_good(given)}
            good |= {"192"} if any(type(given) is int for given in seen) else set()
            return {"quality": key} | (
                {} if good <= {"good", "true", "ok"} else {"good": tuple(sorted(good))}
            )
    return {}


def _time_path(records: Sequence[Any]) -> tuple[str | None, str | None]:
    """And the key, if each value or item has a stamp of its own."""
    stamps: dict[Path, tuple[int, bool, bool, int]] = {}
    for path, value in (leaf for record in records for leaf in leaves(record)):
        key = str(path[-1]) if path else ""
        written = fold(key) in _TIMES[:4] and isinstance(value, str) and re.search(r"\d{4}", value)
        if (written or _is_stamp(key, value)) and is_reading(path[:-1]):
            known = 0 if fold(key) in _TIMES else 1 if is_time_heading(key) else 2
            stamps[path] = known, not _is_recent(value), tells_of_handling(key), len(path)
    ranked = sorted(stamps, key=stamps.__getitem__)
    whole = next((path for path in ranked if _is_alone(path, ranked)), None)
    own = next((path[-1] for path in ranked if not _is_alone(path, ranked) and stamps[path][0] < 2), None)
    if isinstance(own, str):
        return " || ".join(dict.fromkeys(map(_written, [(own,), *([whole] if whole else [])]))), own
    return _written(whole) if whole else None, None


def _is_alone(path: Path, stamps: Sequence[Path]) -> bool:
    """Whether a stamp is the whole record's: it is in no list, and no other object at its depth has one."""
    if any(isinstance(key, int) for key in path[1:]):
        return False
    return not any(other != path and (len(other), other[-1]) == (len(path), path[-1]) for other in stamps)


def _is_stamp(key: str, value: Any) -> bool:
    """A totaliser may pass a billion too, so a number needs a fitting key or must be about now."""
    if _seconds(value) is None:
        return False
    return (
        (isinstance(value, str) and "-" in value)
        or fold(key) in _TIMES
        or is_time_heading(key)
        or _is_recent(value)
    )


def _is_recent(value: Any) -> bool:
    return abs((_seconds(value) or 0) - now() / SECOND) < _RECENT


def _seconds(value: Any) -> float | None:
    """Since 1970, if this can be a time of our era in a form that the formats read."""
    try:
        if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d.\d\d:", value):
            return datetime.fromisoformat(value).timestamp()
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        return None
    return next((seconds for seconds in (number, number / 1000) if 1e9 < seconds < 4e9), None)
