"""OPC UA PubSub's JSON, with or without its headers, and the older form of a message a node."""

from typing import Any

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find, listed
from monitor.ingest.source import Reason

_NOT_GOOD = 0xC000_0000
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
        whole_is_good = _is_good(message.get("Status"))
        values, stamps, faults = [], [], []
        for field in fields.values():
            value, stamp, good = field, sent, whole_is_good
            if type(field) is dict:
                if type(value := field.get("Value", field)) is dict:  # the reversible form, or only a fault
                    value = value.get("Body")
                if "StatusCode" in field or "Status" in field:
                    good &= _is_good(field.get("StatusCode", field.get("Status")))
                stamp = _stamp(field.get("SourceTimestamp")) or _stamp(field.get("ServerTimestamp")) or sent
            values.append(value)
            stamps.append(stamp)
            faults.append(None if good else Reason.BAD_QUALITY)
        batch.add_all(meters, values, stamps, faults)


def _stamp(given: object) -> object:
    return None if not given or (type(given) is str and given[:5] in _NO_STAMP) else given


def _is_good(status: object) -> bool:
    """Good is usually left out."""
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, int):
        return not status & _NOT_GOOD
    return status is None or str(status).startswith("Good")
