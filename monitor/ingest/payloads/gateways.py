"""The payloads of Kepware's IoT Gateway and of Neuron."""

from typing import Any

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find
from monitor.ingest.source import Reason


class Kepware(JsonDecoder):
    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        sent = body.get("timestamp")
        for item in body["values"]:
            if not isinstance(item, dict) or not isinstance(name := item.get("id"), str):
                batch.reject(Reason.MALFORMED, item)
            elif (meter := names.get(name)) is not None:
                good = item.get("q", True) in (True, "true")
                batch.add(meter, item.get("v"), item.get("t", sent), None if good else Reason.BAD_QUALITY)


class Neuron(JsonDecoder):
    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        node, stamp = body.get("node"), body.get("timestamp")
        if "tags" in body:
            values = {tag["name"]: tag.get("value") for tag in body["tags"]}
            errors = {tag["name"]: tag["error"] for tag in body["tags"] if tag.get("error")}
        else:
            values, errors = body["values"], body.get("errors") or {}
        for name, value in (values | errors).items():
            if (meter := find(names, node, name)) is not None:
                batch.add(meter, value, stamp, Reason.BAD_QUALITY if name in errors else None)
