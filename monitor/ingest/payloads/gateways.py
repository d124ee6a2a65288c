"""The payloads of Kepware's IoT Gateway and of Neuron."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from monitor.ingest.payloads.batch import MANY, Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find
from monitor.ingest.payloads.quality import is_good
from monitor.ingest.source import Reason


class _Item(msgspec.Struct, gc=False):
    id: str
    v: Any = None
    q: Any = True
    t: Any = ...  # the message's


class _Message(msgspec.Struct, gc=False):
    values: list[_Item]
    timestamp: Any = None


_DECODE = msgspec.json.Decoder(_Message).decode


class Kepware(JsonDecoder):
    def _parse(self, payload: bytes) -> Any:
        try:
            return _DECODE(payload)  # in less than half the time that dictionaries take
        except (msgspec.DecodeError, RecursionError):
            return super()._parse(payload)

    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        message = body if isinstance(body, _Message) else _salvage(body, batch)
        items, sent, get = message.values, message.timestamp, names.get
        if len(items) < MANY:
            for item in items:
                if (meter := get(item.id)) is not None:
                    batch.add(meter, item.v, sent if item.t is ... else item.t, _fault(item))
            return
        faults = list(map(_fault, items)) if [item for item in items if item.q is not True] else None
        meters, values = [get(item.id) for item in items], [item.v for item in items]
        batch.add_all(meters, values, [sent if item.t is ... else item.t for item in items], faults)


def _fault(item: _Item) -> Reason | None:
    return None if item.q == 1 or is_good(item.q) else Reason.BAD_QUALITY


def _salvage(body: Any, batch: Batch) -> _Message:
    """One bad item, or a NaN, spoils no other."""
    message = _Message([], body.get("timestamp"))
    for item in body["values"]:
        try:
            message.values.append(msgspec.convert(item, _Item))
        except msgspec.ValidationError:
            batch.reject(Reason.MALFORMED, item)
    return message


class Neuron(JsonDecoder):
    """A tag's name is its own only within its group."""

    def __init__(self, addresses: Mapping[int, str]) -> None:
        super().__init__(addresses)
        self._groups: dict[tuple[str, int], str | None] = {}  # by node and meter; None if it is in several

    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        if "tags" in body:
            values = {str(tag["name"]): tag.get("value") for tag in body["tags"]}
            errors = {str(tag["name"]): tag["error"] for tag in body["tags"] if tag.get("error")}
        else:
            values, errors = body["values"], body.get("errors") or {}
        values = values | errors
        faults = [Reason.BAD_QUALITY if name in errors else None for name in values] if errors else None
        node, group = body.get("node", body.get("node_name")), body.get("group", body.get("group_name"))
        given, stamps = list(values.values()), [body.get("timestamp")] * len(values)
        if node is None or group is None:
            batch.add_all(find(names, node, values), given, stamps, faults)
            return
        meters, shared = self._find(names, str(node), str(group), values)
        for at in shared:
            faults = faults or [None] * len(meters)
            given[at] = f"several groups have this tag: end its address with {node}/GROUP/{list(values)[at]}"
            faults[at] = Reason.MALFORMED
        batch.add_all(meters, given, stamps, faults)

    def _find(
        self, names: Names, node: str, group: str, tags: Collection[str]
    ) -> tuple[list[Any], list[int]]:
        """Each tag's meter, and the places of those whose address also fits a tag of another group."""
        prefix, get = f"{node}/{group}/", names.get
        meters = [get(prefix + tag) for tag in tags]
        if None not in meters:
            return meters, []
        shared = []
        for at, (own, meter) in enumerate(zip(meters, find(names, node, tags), strict=True)):
            if own is None and meter is not None:
                meters[at] = meter
                if self._groups.setdefault((node, meter), group) != group:
                    self._groups[node, meter] = None
                    shared.append(at)
        return meters, shared
