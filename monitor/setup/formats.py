"""Which format an MQTT message is in, and which values it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from monitor.ingest.payloads.decoder import listed

_TIMES = ("timestamp", "Timestamp", "time", "Time", "ts", "received_at", "datetime")
_NAMES = ("tagName", "tag", "name", "id")
_VALUES = ("value", "Value", "v")
_QUALITIES = ("quality", "Quality", "q")
_NESTS = ("uplink_message.decoded_payload", "object", "data", "fields")  # of values by name
_NOT_METERS = {*_TIMES, *_QUALITIES, "id", "seq", "sequence"}
_PROPERTY_UNITS = (b"engUnit", b"EngUnit", b"Units", b"unit")


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    paths: tuple[tuple[str, str | tuple[str]], ...] = ()

    def keys(self) -> dict[str, Any]:
        return {"format": self.name, **({"paths": dict(self.paths)} if self.paths else {})}

    def is_meter(self, name: str) -> bool:
        return dict(self.paths).get("value") != "@" or name not in _NOT_METERS


def recognise(payload: bytes) -> Format:
    """A guess from its shape. That format's own decoder then shows whether it holds any numbers."""
    try:
        body = from_json(payload.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return Format("plain")
    record = next(iter(listed(body)), None)
    if not isinstance(record, dict):
        return Format("plain")
    if record.keys() & {"MessageType", "Messages", "Payload", "NodeId"}:
        return Format("opcua-json")
    if isinstance(record.get("values"), list):
        return Format("kepware")
    if isinstance(record.get("values"), dict) or isinstance(record.get("tags"), list):
        return Format("neuron")
    paths = _paths(record)
    plain = record is body and paths.items() <= {("value", "value"), ("time", "timestamp")}
    return Format("plain") if plain else Format("json", tuple(paths.items()))


def _paths(record: dict[str, Any]) -> dict[str, str | tuple[str]]:
    def first(keys: tuple[str, ...]) -> str | None:
        return next((key for key in keys if record.get(key) is not None), None)

    value = next((key for key in _VALUES if key in record), None)
    nest = next((path for path in _NESTS if isinstance(record.get(path.partition(".")[0]), dict)), "@")
    paths = {
        "name": value and first(_NAMES),
        "value": value or nest,
        "time": first(_TIMES),
        "quality": first(_QUALITIES),
    }
    # 192 is good wherever it is used. 0 is good in some systems and bad in others, so a person must say.
    good = {"good": ("192",)} if record.get(paths["quality"] or "") in (192, "192") else {}
    return {**{key: path for key, path in paths.items() if path}, **good}


def stated_unit(payload: bytes) -> str:
    """Of a message with one value."""
    try:
        unit = from_json(payload).get("unit")
    except (ValueError, AttributeError):
        return ""
    return unit if isinstance(unit, str) else ""


def sparkplug_metrics(metrics: Any, prefix: str = "") -> Iterator[tuple[str, str, bool]]:
    """The name and unit of each number, and whether it is a boolean."""
    for metric in metrics:
        name, form = prefix + metric.name.decode(errors="replace"), metric.WhichOneof("value")
        if not metric.name or name == "bdSeq" or name.startswith(("Node Control/", "Device Control/")):
            continue
        if form == "template_value":
            if not metric.template_value.is_definition:
                yield from sparkplug_metrics(metric.template_value.metrics, f"{name}/")
        elif 1 <= metric.datatype <= 11 or (not metric.datatype and form not in (None, "string_value")):
            properties = zip(metric.properties.keys, metric.properties.values, strict=False)
            unit = next((value.string_value for key, value in properties if key in _PROPERTY_UNITS), b"")
            yield name, unit.decode(errors="replace"), metric.datatype == 11 or form == "boolean_value"
