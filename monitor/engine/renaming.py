"""A meter that keeps its address under a new tag is the same meter, with its history and its open event."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitor.domain.meters import Meter
from monitor.domain.saved import Saved

_OF_METERS = re.compile(r"(^|/)(tags|meters|gauges|set_aside|meter\.names)$")


def addresses(meters: Sequence[Meter]) -> list[str]:
    return [meter.address and f"{meter.source}\n{meter.address}" for meter in meters]


def under_new_tags(saved: Saved, meters: Sequence[Meter]) -> Saved:
    """Only where the old tag has gone and the new one is new, since a swap of addresses mends a mistake."""
    was = {
        address: tag
        for address, tag in zip(saved.get("addresses", []), saved.get("tags", []), strict=False)
        if address
    }
    tags, known = {meter.tag for meter in meters}, set(saved.get("tags", []))
    renamed = {
        was[address]: meter.tag
        for meter, address in zip(meters, addresses(meters), strict=True)
        if address in was and was[address] not in tags and meter.tag not in known
    }
    return _renamed(saved, "", renamed) if renamed else saved


def _renamed(value: Any, key: str, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _renamed(each, name, names) for name, each in value.items()}
    if key == "maintenance/windows":  # each is a list, whose fourth item is its meters
        return [[*each[:3], _renamed(each[3], "meters", names), *each[4:]] for each in value]
    if isinstance(value, list):
        return [_renamed(each, key, names) for each in value]
    if key == "summary" and isinstance(value, str):  # that of a meter's fault begins with its tag
        old = next((old for old in names if value.startswith(f"{old} ")), "")
        return names.get(old, "") + value[len(old) :]
    if not _OF_METERS.search(key):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":  # a model's keys go on with the element
        starts = [next((old for old in names if each.startswith(f"{old} ")), "") for each in value.tolist()]
        return np.array(
            [names.get(old, "") + each[len(old) :] for old, each in zip(starts, value.tolist(), strict=True)],
            str,
        )
    if isinstance(value, str):
        tag, *unit = value.split("\n")
        return "\n".join([names.get(tag, tag), *unit])
    return value
