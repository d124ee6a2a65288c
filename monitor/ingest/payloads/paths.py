"""Any other JSON, read by the paths that the config gives."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jmespath

from monitor.config.paths import Paths
from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find, listed
from monitor.ingest.source import Reason

Getter = Callable[[Any], Any]


class JsonPaths(JsonDecoder):
    def __init__(self, addresses: Mapping[int, str], paths: Paths) -> None:
        super().__init__(addresses)
        self._paths, self._good = paths, {word.lower() for word in paths.good}
        self._records, self._value = _getter(paths.records or "@"), _getter(paths.value)
        self._about = [_getter(path) for path in (paths.name, paths.time or "timestamp", paths.quality)]

    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        if (records := self._records(body)) is None:
            raise LookupError
        shared = [get(body) for get in self._about]
        for record in listed(records):
            name, stamp, quality = (
                shared
                if record is body
                else [
                    d if (own := get(record)) is None else own
                    for get, d in zip(self._about, shared, strict=True)
                ]
            )
            fault = None
            if stamp is None and self._paths.time:  # arrival would be a silent guess
                fault = Reason.BAD_TIMESTAMP
            elif quality is not None and str(quality).lower() not in self._good:
                fault = Reason.BAD_QUALITY
            value = self._value(record)
            if (meter := names.get("" if name is None else str(name))) is not None:
                batch.add(meter, value, stamp, fault)
            elif isinstance(value, dict):
                for key, part in value.items():
                    if (meter := find(names, name, key)) is not None:
                        batch.add(meter, part, stamp, fault)
            elif name is None:
                batch.reject(Reason.MALFORMED, f"the paths find no named value in {record}")


def _getter(path: str | None) -> Getter:
    if path is None:
        return lambda _: None
    if path == "@":
        return lambda body: body
    if not re.fullmatch(r"\w+(\.\w+)*", path):
        return jmespath.compile(path).search
    keys = path.split(".")

    def get(body: Any) -> Any:
        """The commonest kind of path, without JMESPath's interpreter."""
        for key in keys:
            body = body.get(key) if isinstance(body, dict) else None
        return body

    return get
