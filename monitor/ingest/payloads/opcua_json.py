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
            fields = {message["NodeId"]: message.get("Value")}
        else:
            fields = message.get("Payload", message) or {}
        writer = message.get("DataSetWriterId")
        whole_is_good = _is_good(message.get("Status"))
        for name, field in fields.items():
            if (meter := find(names, writer, name)) is None:
                continue
            data = field if isinstance(field, dict) else {"Value": field}
            value = data.get("Value", data)
            if isinstance(value, dict):  # the reversible form, or a fault with no value
                value = value.get("Body")
            good = whole_is_good and _is_good(data.get("StatusCode", data.get("Status")))
            stamps = (data.get("SourceTimestamp"), data.get("ServerTimestamp"), message.get("Timestamp"))
            stamp = next((s for s in stamps if s and not str(s).startswith(_NO_STAMP)), None)
            batch.add(meter, value, stamp, None if good else Reason.BAD_QUALITY)


def _is_good(status: object) -> bool:
    """Good is usually left out."""
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, int):
        return not status & _NOT_GOOD
    return status is None or str(status).startswith("Good")
