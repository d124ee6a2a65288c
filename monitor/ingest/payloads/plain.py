"""The `plain` payload: a bare number or boolean, or `{"value": 4.2, "timestamp": ...}`."""

from typing import Any

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names
from monitor.ingest.payloads.quality import is_bad, judges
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
        bad = len(body) > 1 + ("timestamp" in body) and is_bad(body, judges(tuple(body), lone=True))
        batch.add(
            names[""], body.get("value", body), body.get("timestamp"), Reason.BAD_QUALITY if bad else None
        )
