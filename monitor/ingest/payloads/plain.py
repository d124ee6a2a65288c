"""The `plain` payload: a bare number or boolean, or `{"value": 4.2, "timestamp": ...}`."""

from typing import Any

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names
from monitor.ingest.source import Reason


class Plain(JsonDecoder):
    def _parse(self, payload: bytes) -> Any:
        try:
            return super()._parse(payload)
        except ValueError:
            return payload.decode("utf-8-sig", "replace")  # `+4.2`, `.5` and `True` are not JSON

    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        if not isinstance(body, dict):
            batch.add(names[""], body, None)
            return
        bad = "quality" in body and str(body["quality"]).lower().startswith(("bad", "uncertain", "false"))
        batch.add(
            names[""], body.get("value", body), body.get("timestamp"), Reason.BAD_QUALITY if bad else None
        )
