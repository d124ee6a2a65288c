"""OPC UA PubSub's JSON, with or without its headers, and the older form of a message a node."""

from typing import Any

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find, listed
from monitor.ingest.payloads.quality import is_good_status
from monitor.ingest.source import Reason

_STATUS, _DATA_VALUE = (19, "StatusCode"), (23, "DataValue")  # the types of a Variant that holds one
_NO_STAMP = ("0001-", "1601-")


class OpcUaJson(JsonDecoder):
    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        for network in listed(body):
            if network.get("MessageType") in ("ua-metadata", "ua-status", "ua-keepalive"):
                continue
            for message in listed(network.get("Messages", network)):
                self._read_message(message, names, batch)

    def _read_message(self, message: Any, names: Names, batch: Batch) -> None:
        if "NodeId" in message:
            fields = {str(message["NodeId"]): message.get("Value")}
        else:
            fields = message.get("Payload", message) or {}
        meters, sent = find(names, message.get("DataSetWriterId"), fields), _stamp(message.get("Timestamp"))
        status = message.get("Status", message.get("StatusCode"))
        # A header may carry only the upper half of a status.
        whole_is_good = is_good_status(status << 16 if type(status) is int and status < 2**16 else status)
        values, stamps, faults = [], [], []
        for field in fields.values():
            value, stamp, good = field, sent, whole_is_good
            if type(field) is dict:
                if (
                    len(field) == 2
                    and type(value := field.get("Value")) is float
                    and "SourceTimestamp" in field
                ):
                    stamp = _stamp(field["SourceTimestamp"]) or sent  # the usual form, taken sooner
                else:
                    value, stamp, good = _unwrap(field, sent, good)
            values.append(value)
            stamps.append(stamp)
            faults.append(None if good else Reason.BAD_QUALITY)
        batch.add_all(meters, values, stamps, faults)


def _unwrap(field: dict[str, Any], stamp: object, good: bool) -> tuple[object, object, bool]:
    """A DataValue and a Variant can each hold the other, and a Variant sends a Bad status as its value."""
    if "StatusCode" in field or "Status" in field:
        good &= is_good_status(field.get("StatusCode", field.get("Status")))
    stamp = _stamp(field.get("SourceTimestamp")) or _stamp(field.get("ServerTimestamp")) or stamp
    kind, value = field.get("Type") or field.get("UaType"), field.get("Value", field.get("Body"))
    if kind in _STATUS or "Code" in field:
        return value or field.get("Code"), stamp, False
    if type(value) is not dict:
        return value, stamp, good
    if kind in _DATA_VALUE or not value.keys().isdisjoint(("Body", "Type", "UaType", "Code")):
        return _unwrap(value, stamp, good)
    return None, stamp, good  # a structure, whatever numbers it has


def _stamp(given: object) -> object:
    return None if not given or (type(given) is str and given[:5] in _NO_STAMP) else given
