"""Alerts cut to the size that a broker takes. Lists have the likeliest first, so their ends go."""

import json
from typing import Any

Fields = dict[str, Any]
_SUMMARY = 300  # characters


def fitted(message: Fields | list[Fields], most: int) -> bytes:
    """An event, or a list of them, as JSON. It is past `most` bytes only if it can be cut no further."""
    events = message if isinstance(message, list) else [message]
    text = json.dumps(message).encode()
    items, count = len(text), len(events)
    while len(text) > most and max(items, count) > 1:
        # An event with one meter named is better than none.
        items, count = (items // 2, count) if items > 1 else (1, count // 2)
        cut = [_cut(event, items) for event in events[:count]]
        if count < len(events):
            cut[-1].setdefault("omitted", {})["events"] = len(events) - count
        text = json.dumps(cut if isinstance(message, list) else cut[0]).encode()
    return text


def _cut(fields: Fields, items: int) -> Fields:
    lists = {key: value for key, value in fields.items() if isinstance(value, list)}
    lists["element"] = fields["element"].split(";")
    cut: Fields = fields | {key: value[:items] for key, value in lists.items()}
    cut["element"] = ";".join(cut["element"])
    if "includes" in cut:
        cut["includes"] = [_cut(finding, items) for finding in cut["includes"]]
    if len(cut["summary"]) > _SUMMARY + items:
        cut["summary"] = cut["summary"][: _SUMMARY + items] + "..."
    omitted = {key: len(value) - items for key, value in lists.items() if len(value) > items}
    return cut | {"omitted": omitted} if omitted else cut
