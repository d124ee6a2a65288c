"""Sparkplug B. A node sends only changes, so its values stand only while we know that we have missed none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress, repeat
from math import nan
from typing import Any

from monitor.domain.times import MILLISECOND, MINUTE, SECOND
from monitor.ingest.inbox import now
from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.columns import Times
from monitor.ingest.payloads.decoder import Decoder
from monitor.ingest.payloads.sparkplug_wire import (
    REBIRTH,
    DataParser,
    Payload,
    Table,
    integer,
    is_good,
    parse,
)
from monitor.ingest.source import Reason

REBIRTH_EVERY = 10 * SECOND  # at most, for each node
_KINDS = {sender + kind for sender in "ND" for kind in ("BIRTH", "DATA", "DEATH")}
_LAST_MILLISECOND = 10**14


@dataclass(slots=True)
class _Device:
    """A device, or a node's own metrics."""

    meters: dict[bytes, int]
    born: bool = False
    aliases: dict[int, bytes] = field(default_factory=dict)  # to names
    aliased: dict[int, int] = field(default_factory=dict)  # and to meters
    datatypes: dict[bytes | int, int] = field(default_factory=dict)  # by name, and by alias

    def forget_birth(self) -> None:
        self.born, self.aliases, self.aliased, self.datatypes = False, {}, {}, {}

    def note_birth(self) -> None:
        """Once its metrics have been read."""
        self.born = True
        for alias, name in self.aliases.items():
            self.datatypes[alias] = self.datatypes[name]
            if name in self.meters:
                self.aliased[alias] = self.meters[name]


@dataclass(slots=True)
class _Node:
    commands: str  # a topic
    devices: dict[str, _Device] = field(default_factory=dict)
    birth: int | None = None  # its bdSeq
    sequence: int | None = None
    away: bool = False  # we have been disconnected since its last message
    stamp: int = 0  # of that message, by the node's clock
    heard: int = 0  # and by ours
    asked: int = 0


class Sparkplug(Decoder):
    """Keeps state only for the nodes and devices that have meters."""

    def __init__(self, addresses: Mapping[int, str], rebirth: bool) -> None:
        super().__init__(addresses)
        self._rebirth, self._data = rebirth, DataParser()
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._standing: set[int] = set()  # meters whose last value is held
        self._withdrawn: dict[int, int] = {}  # when, by meter
        for owner, names in self._topics.items():
            group, name, *device = owner.split("/")
            node = self._nodes.setdefault((group, name), _Node(f"spBv1.0/{group}/NCMD/{name}"))
            node.devices["".join(device)] = _Device({key.encode(): at for key, at in names.items()})

    def restarted(self, journalled: int, batch: Batch) -> None:
        for node in self._nodes.values():
            self._cancel(_meters_of(node.devices.values()), journalled + 1, batch)

    def connected(self, batch: Batch) -> None:
        for node in self._nodes.values():
            node.asked = 0
            self._ask(node, batch)

    def disconnected(self, batch: Batch) -> None:
        for node in self._nodes.values():
            self._withdraw(node, list(node.devices.values()), batch)
            node.away = True

    def decode(self, payload: bytes, batch: Batch) -> None:
        space, group, kind, name, device_name, *_ = [*batch.topic.split("/"), "", "", "", ""]
        if group == "STATE" or kind in ("NCMD", "DCMD"):
            return
        node = self._nodes.get((group, name))
        if node is None or space != "spBv1.0" or kind not in _KINDS:
            batch.reject(Reason.UNKNOWN_TOPIC, "no meter is on this Sparkplug node")
            return
        try:
            message, table = self._data.parse(payload) if kind.endswith("DATA") else (parse(payload), None)
        except ValueError as error:
            batch.reject(Reason.MALFORMED, error)
            return
        if not payload:
            batch.reject(Reason.MALFORMED, "an empty message only clears a retained one")
        elif kind == "NDEATH":
            # A last will can arrive after the birth of the node's next connection.
            if node.birth is None or _birth_number(message) in (node.birth, None):
                self._bury(node, list(node.devices.values()), batch)
                node.birth = node.sequence = None
        else:
            self._numbered(node, kind, node.devices.get(device_name), message, table, batch)

    def _numbered(
        self, node: _Node, kind: str, device: _Device | None, message: Any, table: Table | None, batch: Batch
    ) -> None:
        sent = _instant(message.timestamp)
        node.heard = now()
        node.stamp = sent or (node.stamp if batch.played else node.heard)
        unsure = self._follow(node, kind, message, batch)
        if device is not None and kind.endswith("BIRTH"):
            unsure |= set(device.meters.values())
        if unsure:
            unsure &= self._standing
            self._standing -= unsure  # unless this message gives them present values
        if device is not None and kind == "DDEATH":
            self._bury(node, [device], batch)
        elif device is not None and kind.endswith("BIRTH"):
            device.forget_birth()
            self._read(message.metrics, b"", device, sent, True, batch)
            device.note_birth()
        elif device is not None:
            unread = self._read_together(table, device, sent, batch) if table else message.metrics
            self._read(unread, b"", device, sent, False, batch)
            if not device.born:
                self._ask(node, batch)
        if unsure:
            self._cancel(unsure - self._standing, node.stamp, batch)

    def _follow(self, node: _Node, kind: str, message: Any, batch: Batch) -> set[int]:
        """Take a message's number. Gives the meters whose values a birth or a gap puts in doubt."""
        sequence = message.seq if message.HasField("seq") else None
        missed = None not in (sequence, node.sequence) and (message.seq - (node.sequence or 0)) % 256 > 1
        if kind == "NBIRTH" or (missed and node.away):  # a birth may be among what we missed
            for each in node.devices.values():
                each.forget_birth()
            node.birth = _birth_number(message) if kind == "NBIRTH" else None
        if missed and kind != "NBIRTH":
            batch.reject(Reason.OVERFLOW, f"message {sequence} follows {node.sequence}")
            self._ask(node, batch)
        node.sequence, node.away = sequence, False
        return _meters_of(node.devices.values()) if kind == "NBIRTH" or missed else set()

    def _read_together(self, table: Table, device: _Device, sent: int | None, batch: Batch) -> list[Any]:
        """Takes each datatype's metrics at once, where all are plain changes. Gives back the others."""
        if (keys := table.keys()) is None:
            return table.metrics()
        if self._read_table(table, keys, device, sent, batch):
            return []
        unread, datatypes = [], list(map(device.datatypes.get, keys))
        for datatype in set(datatypes):
            part = table.part(alike := [each == datatype for each in datatypes])
            if not self._read_table(part, list(compress(keys, alike)), device, sent, batch):
                unread += part.metrics()
        return unread

    def _read_table(
        self, table: Table, keys: list[Any], device: _Device, sent: int | None, batch: Batch
    ) -> bool:
        values = table.values(map(device.datatypes.get, keys, repeat(0)))
        if values is None or not (stamps := table.stamps()) or not (times := _instants(stamps, sent)):
            return False
        named = isinstance(keys[0], bytes)
        meters = list(map(device.meters.get if named else device.aliased.get, keys))
        if not self._standing.issuperset(meters):
            known = named or device.aliases.keys() >= set(keys)
            if not known or set(meters) - self._standing != {None}:
                return False
        batch.add_all_at(meters, values, times)
        return True

    def _read(
        self,
        metrics: Any,
        prefix: bytes,
        device: _Device,
        sent: int | None,
        birth: bool,
        batch: Batch,
        historical: bool = False,
    ) -> None:
        meters, aliases = device.meters, device.aliases
        stamp = instant = None  # metrics in a row often share one
        for metric in metrics:
            if name := metric.name:
                name = prefix + name
                if birth and metric.HasField("alias"):
                    aliases[metric.alias] = name
            elif not ((alias := metric.alias) or metric.HasField("alias")) or not (
                name := aliases.get(alias)
            ):
                batch.reject(Reason.NO_BIRTH, f"no birth has named the alias {alias}")
                continue
            if birth:
                device.datatypes[name] = metric.datatype
            meter, form = meters.get(name), metric.WhichOneof("value")
            if meter is None and form != "template_value":
                continue
            past = historical or metric.is_historical
            if stamp != (stamp := metric.timestamp):
                instant = _instant(stamp)
            # A birth says what stands now, however long ago the value last changed.
            time = (birth and not past and sent) or instant or sent
            if form == "template_value":
                if not metric.template_value.is_definition:
                    self._read(metric.template_value.metrics, name + b"/", device, time, birth, batch, past)
            elif meter is not None:
                if not past and meter not in self._standing:
                    time = self._stand(meter, time)
                value, fault = _value(metric, form, device.datatypes, name)
                batch.add_at(meter, value, time, fault)

    def _stand(self, meter: int, time: int | None) -> int | None:
        """We can only estimate a node's clock, so a withdrawal must not outdate the value that ends it."""
        self._standing.add(meter)
        withdrawn = self._withdrawn.pop(meter, None)
        if withdrawn is not None and time is not None and 0 <= withdrawn - time < MINUTE:
            return withdrawn + 1
        return time

    def _bury(self, node: _Node, devices: list[_Device], batch: Batch) -> None:
        self._withdraw(node, devices, batch)
        for device in devices:
            device.forget_birth()

    def _withdraw(self, node: _Node, devices: list[_Device], batch: Batch) -> None:
        """As of now, by the node's clock: a last will bears the time at which its connection began."""
        time = node.stamp + (1 if batch.played else max(now() - node.heard, 1))
        self._cancel(_meters_of(devices) & self._standing, time, batch)

    def _cancel(self, meters: set[int], time: int, batch: Batch) -> None:
        for meter in sorted(meters):
            self._standing.discard(meter)
            self._withdrawn[meter] = time
            batch.samples.append(meter, time, nan)

    def _ask(self, node: _Node, batch: Batch) -> None:
        if self._rebirth and not 0 <= now() - node.asked < REBIRTH_EVERY:
            node.asked = now()
            request = Payload(timestamp=node.asked // MILLISECOND, metrics=[REBIRTH])
            batch.replies.append((node.commands, request.SerializeToString()))


def _meters_of(devices: Iterable[_Device]) -> set[int]:
    return {meter for device in devices for meter in device.meters.values()}


def _instant(milliseconds: int) -> int | None:
    """An absurd stamp stays absurd, for the engine to reject, but fits its integers."""
    return min(milliseconds, _LAST_MILLISECOND) * MILLISECOND or None


def _instants(stamps: list[int], sent: int | None) -> Times | None:
    """None unless all are the same, or none is missing or absurd."""
    if stamps.count(stamps[0]) == len(stamps):
        return _instant(stamps[0]) or sent
    usual = min(stamps) and max(stamps) <= _LAST_MILLISECOND
    return [stamp * MILLISECOND for stamp in stamps] if usual else None


def _birth_number(message: Any) -> int | None:
    return next((m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq"), None)


def _value(
    metric: Any, form: str | None, datatypes: Mapping[bytes | int, int], name: bytes
) -> tuple[object, Reason | None]:
    if metric.HasField("properties") and not is_good(metric.properties):
        return "its Quality is not 192", Reason.BAD_QUALITY
    if form is None or metric.is_null:
        return None, None
    value = getattr(metric, form)
    if form in ("int_value", "long_value"):
        value = integer(value, metric.datatype or datatypes.get(name, 0))
        if value is None:
            return "no birth has given this integer's datatype", Reason.NO_BIRTH
    return value.decode(errors="replace") if form == "string_value" else value, None
