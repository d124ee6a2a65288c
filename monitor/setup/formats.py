"""Which format an MQTT message is in, and which values it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from monitor.ingest.payloads.decoder import listed
from monitor.setup.json_paths import VALUES, leaves, propose_paths, says_whose

_OWNERS = ("group", "group_name", "DataSetWriterId")
_PROPERTY_UNITS = (b"engUnit", b"EngUnit", b"Units", b"unit")


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    paths: tuple[tuple[str, str | tuple[str, ...]], ...] = ()

    def keys(self) -> dict[str, Any]:
        return {"format": self.name, **({"paths": dict(self.paths)} if self.paths else {})}


class Heard:
    """One topic's messages: each that had a key, a kind of value or a name that those before it lacked."""

    def __init__(self) -> None:
        self.payloads: list[bytes] = []
        self.bodies: list[Any] = []
        self.features: set[object] = set()

    def add(self, payload: bytes) -> None:
        try:
            body = from_json(payload.removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            body = payload.decode(errors="replace")
        if not (features := set(_features(body))) <= self.features:
            self.features |= features
            self.payloads.append(payload)
            self.bodies.append(body)

    def formats(self) -> list[Format]:
        """Those that they may be in, likeliest first. Their decoders then show what each finds."""
        records = [each for body in self.bodies for each in listed(body)[:1] if isinstance(each, dict)]
        named = [Format(name) for name in dict.fromkeys(map(_format_name, records)) if name]
        paths = propose_paths(self.bodies)
        plain = paths.items() <= {("value", "value"), ("time", "timestamp")}
        if not paths or (
            plain and not self.nests("value") and not any(isinstance(body, list) for body in self.bodies)
        ):
            return [*named, Format("plain")]
        return [*named, Format("json", tuple(paths.items())), Format("plain")]

    def nests(self, key: str) -> bool:
        """Whether that key holds an object of values."""
        return any(isinstance(body, dict) and isinstance(body.get(key), dict) for body in self.bodies)

    def units(self) -> dict[str, str]:
        """Of each object that has a `unit`: by each name in it, and by its key, which a message lacks."""
        units: dict[str, str] = {}
        for found in (dict(leaves(body)) for body in self.bodies):
            stated = {
                path[:-1]: unit
                for path, unit in found.items()
                if path[-1:] == ("unit",) and type(unit) is str
            }
            units |= {str(path[-1]) if path else "": unit for path, unit in stated.items()}
            named = ((path[:-1], name) for path, name in found.items() if says_whose(path, name))
            units |= {str(name): stated[owner] for owner, name in named if owner in stated}
        return units


def _features(body: Any) -> Iterator[object]:
    """Its keys, kinds of value, names and qualities. Each is new under a new owner."""
    found = list(leaves(body))
    counter = isinstance(body, dict) and type(body.get("id")) is int and body.keys().isdisjoint(VALUES)
    named = {
        path: value
        for path, value in found
        if (says_whose(path, value) or (path and path[-1] in _OWNERS)) and not (counter and path == ("id",))
    }
    owners = tuple(value for path, value in named.items() if not any(type(key) is int for key in path))
    for path, value in found:
        keys = (*(key for key in path[:-1] if isinstance(key, str)), *path[-1:])
        telling = path in named or path[-1:] in (("quality",), ("Quality",))
        numeric = isinstance(value, str) and value.lstrip("+-.")[:1].isdigit()
        yield owners, keys, type(value), value if telling else numeric


def _format_name(record: dict[str, Any]) -> str | None:
    if record.keys() & {"MessageType", "Messages", "Payload", "NodeId"}:
        return "opcua-json"
    if isinstance(record.get("values"), list):
        return "kepware"
    if isinstance(record.get("values"), dict) or isinstance(record.get("tags"), list):
        return "neuron"
    return None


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
