"""Sparkplug B. A node sends only changes, so its values stand only while we know that we have missed none."""

from collections.abc import Iterable, Mapping
from itertools import compress, repeat
from math import nan
from typing import Any

from monitor.domain.times import MILLISECOND, MINUTE, SECOND
from monitor.ingest.inbox import now
from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.columns import Times
from monitor.ingest.payloads.decoder import Decoder
from monitor.ingest.payloads.sparkplug_nodes import Device, Node
from monitor.ingest.payloads.sparkplug_order import NUMBERS, Early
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
_CHECKED = 100  # messages; checking is slow
_BAD = "its Quality is not 192", Reason.BAD_QUALITY


class Sparkplug(Decoder):
    """Keeps state only for the nodes and devices that have meters."""

    def __init__(self, addresses: Mapping[int, str], rebirth: bool) -> None:
        super().__init__(addresses)
        self._rebirth, self._data = rebirth, DataParser()
        self._nodes: dict[tuple[str, str], Node] = {}
        self._waiting: dict[str, Node] = {}  # those with early messages
        self._standing: set[int] = set()  # meters whose last value is held
        self._withdrawn: dict[int, int] = {}  # when, by meter
        for owner, names in self._topics.items():
            group, name, *device = owner.split("/")
            node = self._nodes.setdefault((group, name), Node(f"spBv1.0/{group}/NCMD/{name}"))
            node.devices["".join(device)] = Device({key.encode(): at for key, at in names.items()})

    def restarted(self, journalled: int, batch: Batch) -> None:
        for node in self._nodes.values():
            self._cancel(_meters_of(node.devices.values()), journalled + 1, batch)

    def connected(self, batch: Batch) -> None:
        for node in self._nodes.values():
            node.asked = 0
            self._ask(node, batch)

    def disconnected(self, batch: Batch) -> None:
        for node in self._nodes.values():
            self._give_up(node, batch)
            self._withdraw(node, list(node.devices.values()), batch)
            node.away = True

    def lost_track(self) -> None:
        self.births_changed = True
        for node in self._nodes.values():
            node.blind = node.away
            for device in node.devices.values():
                if device.carried:
                    device.forget_birth()

    def births(self) -> dict[str, Any]:
        return {
            "/".join((*owner, name)): device.birth()
            for owner, node in self._nodes.items()
            for name, device in node.devices.items()
            if device.born and not node.blind
        }

    def recall(self, births: dict[str, Any]) -> None:
        for owner, node in self._nodes.items():
            for name, device in node.devices.items():
                if birth := births.get("/".join((*owner, name))):
                    node.away = True
                    device.recall(birth)

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def release(self, batch: Batch) -> None:
        for node in [node for node in self._waiting.values() if node.waiting.overdue]:
            self._give_up(node, batch)

    def missed(self, topic: str | None, batch: Batch) -> None:
        _, group, kind, name, *_ = [*(topic or "").split("/"), "", "", ""]
        own = [self._nodes[group, name]] if (group, name) in self._nodes and kind in _KINDS else []
        for node in self._nodes.values() if topic is None else own:
            if not batch.played:  # there the gap in the numbers gives the time
                self._withdraw(node, list(node.devices.values()), batch)

    def decode(self, payload: bytes, batch: Batch, patient: bool = True) -> None:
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
            self.missed(batch.topic, batch)
            return
        if not payload:
            batch.reject(Reason.MALFORMED, "an empty message only clears a retained one")
        elif kind == "NDEATH":
            # A last will can arrive after the birth of the node's next connection.
            if node.birth is None or _birth_number(message) in (node.birth, None):
                self._give_up(node, batch)
                self._bury(node, list(node.devices.values()), batch)
                node.birth, node.sequence, node.dead = None, None, True
        elif patient and kind != "NBIRTH" and _out_of_turn(node, message):
            self._put_by(node, kind, node.devices.get(device_name), payload, batch)
        else:
            if kind == "NBIRTH" and node.waiting.messages:  # those of its last life come first
                self._replay(node, node.waiting.take(node.sequence or 0, message.timestamp), batch)
            self._numbered(node, kind, node.devices.get(device_name), message, table, batch)
            while patient and node.waiting.messages and (early := node.waiting.next(node.sequence)):
                self._replay(node, [early], batch)

    def _put_by(self, node: Node, kind: str, device: Device | None, payload: bytes, batch: Batch) -> None:
        message = parse(payload)
        if message.seq in node.skipped and (message.seq - (node.sequence or 0)) % NUMBERS > NUMBERS // 2:
            # It comes after we gave it up, so it says nothing of the present.
            node.skipped.remove(message.seq)
            if device is not None and kind.endswith("DATA"):
                self._read(message.metrics, b"", device, _instant(message.timestamp), False, batch, True)
            return
        if message.seq in node.waiting.messages:
            self._give_up(node, batch)
            self.decode(payload, batch)
            return
        node.waiting.add(message.seq, Early(batch.topic, payload, batch.aged, message.timestamp))
        self._waiting[node.commands] = node
        if node.waiting.overdue:
            self._give_up(node, batch)

    def _give_up(self, node: Node, batch: Batch) -> None:
        """What the early messages were waiting for is taken as lost."""
        self._replay(node, node.waiting.take(node.sequence or 0), batch)

    def _replay(self, node: Node, messages: list[Early], batch: Batch) -> None:
        current = batch.topic, batch.aged
        for early in messages:
            batch.topic, batch.aged = early.topic, early.aged
            self.decode(early.payload, batch, patient=False)
        batch.topic, batch.aged = current
        if not node.waiting.messages:
            self._waiting.pop(node.commands, None)

    def _numbered(
        self, node: Node, kind: str, device: Device | None, message: Any, table: Table | None, batch: Batch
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
            self.births_changed = True
        elif device is not None:
            if device.carried:
                self._check_birth(node, device, table.metrics() if table else message.metrics, batch)
            unread = self._read_together(table, device, sent, batch) if table else message.metrics
            self._read(unread, b"", device, sent, False, batch)
            if not device.born:
                self._ask(node, batch)
        if unsure:
            self._cancel(unsure - self._standing, node.stamp, batch)

    def _check_birth(self, node: Node, device: Device, metrics: Any, batch: Batch) -> None:
        device.carried -= 1
        if device.belied_by(metrics):
            self._bury(node, [device], batch)

    def _follow(self, node: Node, kind: str, message: Any, batch: Batch) -> set[int]:
        """Take a message's number. Gives the meters whose values a birth or a gap puts in doubt."""
        sequence = message.seq if message.HasField("seq") else None
        missed = None not in (sequence, node.sequence) and (message.seq - (node.sequence or 0)) % NUMBERS > 1
        if kind == "NBIRTH" or (node.away and (missed or node.sequence is None)):
            # A birth may be among what we missed. Data is sent at QoS 0, but a death would have been kept.
            for each in node.devices.values():
                each.carried = _CHECKED * each.born
                if kind == "NBIRTH" or node.blind:
                    each.forget_birth()
            self.births_changed, node.skipped = True, set()
            node.birth = _birth_number(message) if kind == "NBIRTH" else None
        if missed and kind != "NBIRTH":
            batch.reject(Reason.OVERFLOW, f"message {sequence} follows {node.sequence}")
            self._ask(node, batch)
            last = node.sequence or 0
            node.skipped = {(last + step) % NUMBERS for step in range(1, (message.seq - last) % NUMBERS)}
        node.sequence, node.away, node.blind, node.dead = sequence, False, False, False
        return _meters_of(node.devices.values()) if kind == "NBIRTH" or missed else set()

    def _read_together(self, table: Table, device: Device, sent: int | None, batch: Batch) -> list[Any]:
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
        self, table: Table, keys: list[Any], device: Device, sent: int | None, batch: Batch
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
        device: Device,
        sent: int | None,
        birth: bool,
        batch: Batch,
        historical: bool = False,
        good: bool = True,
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
                    members, whole = metric.template_value.metrics, good and is_good(metric.properties)
                    self._read(members, name + b"/", device, time, birth, batch, past, whole)
            elif meter is not None:
                if not past and meter not in self._standing:
                    time = self._stand(meter, time)
                value, fault = _value(metric, form, device.datatypes, name) if good else _BAD
                batch.add_at(meter, value, time, fault)

    def _stand(self, meter: int, time: int | None) -> int | None:
        """We can only estimate a node's clock, so a withdrawal must not outdate the value that ends it."""
        self._standing.add(meter)
        withdrawn = self._withdrawn.pop(meter, None)
        if withdrawn is not None and time is not None and 0 <= withdrawn - time < MINUTE:
            return withdrawn + 1
        return time

    def _bury(self, node: Node, devices: list[Device], batch: Batch) -> None:
        self._withdraw(node, devices, batch)
        self.births_changed = True
        for device in devices:
            device.forget_birth()

    def _withdraw(self, node: Node, devices: list[Device], batch: Batch) -> None:
        """As of now, by the node's clock: a last will bears the time at which its connection began."""
        time = node.stamp + (1 if batch.played else max(now() - node.heard, 1))
        self._cancel(_meters_of(devices) & self._standing, time, batch)

    def _cancel(self, meters: set[int], time: int, batch: Batch) -> None:
        for meter in sorted(meters):
            self._standing.discard(meter)
            self._withdrawn[meter] = time
            batch.samples.append(meter, time, nan)

    def _ask(self, node: Node, batch: Batch) -> None:
        if self._rebirth and not 0 <= now() - node.asked < REBIRTH_EVERY:
            node.asked = now()
            request = Payload(timestamp=node.asked // MILLISECOND, metrics=[REBIRTH])
            batch.replies.append((node.commands, request.SerializeToString()))


def _out_of_turn(node: Node, message: Any) -> bool:
    """After our own outage a gap is no surprise, and nothing will fill it."""
    if node.sequence is None or node.away:
        return node.dead and message.HasField("seq")
    return bool((message.seq - node.sequence) % NUMBERS > 1 and message.HasField("seq"))


def _meters_of(devices: Iterable[Device]) -> set[int]:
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
        return _BAD
    if form is None or metric.is_null:
        return None, None
    value = getattr(metric, form)
    if form in ("int_value", "long_value"):
        value = integer(value, metric.datatype or datatypes.get(name, 0))
        if value is None:
            return "no birth has given this integer's datatype", Reason.NO_BIRTH
    return value.decode(errors="replace") if form == "string_value" else value, None
