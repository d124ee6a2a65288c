"""The payloads of Kepware's IoT Gateway and of Neuron."""

from typing import Any

import msgspec

from monitor.ingest.payloads.batch import MANY, Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find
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
    return None if item.q in (True, "true") else Reason.BAD_QUALITY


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
    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        if "tags" in body:
            values = {str(tag["name"]): tag.get("value") for tag in body["tags"]}
            errors = {str(tag["name"]): tag["error"] for tag in body["tags"] if tag.get("error")}
        else:
            values, errors = body["values"], body.get("errors") or {}
        values = values | errors
        faults = [Reason.BAD_QUALITY if name in errors else None for name in values] if errors else None
        meters = find(names, body.get("node"), values)
        batch.add_all(meters, list(values.values()), [body.get("timestamp")] * len(meters), faults)
