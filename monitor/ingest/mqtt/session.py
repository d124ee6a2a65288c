"""What we keep of a lasting session between runs. No failure here stops a reading."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monitor.broker.client import made_id


class SessionFiles:
    def __init__(self, folder: Path, source: str) -> None:
        self._folder, self._source = folder, source
        self._written: dict[str, Any] = {}

    def client_id(self, identity: str) -> str:
        """The first that was made for this folder, since a broker finds our queue by nothing else."""
        kept = self._read("id", str) or made_id(identity)
        self._write("id", kept)
        return kept

    def change_filters(self, topics: Sequence[str]) -> list[str]:
        """Gives those to drop: a session outlives the config, and MQTT has no way to list its filters."""
        before = self._read("json", list)
        self._write("json", list(topics))
        return [topic for topic in before if isinstance(topic, str) and topic not in topics]

    def recall(self) -> dict[str, Any]:
        last: dict[str, Any] = self._read("last", dict)
        return last

    def keep(self, last: dict[str, Any]) -> None:
        self._write("last", last)

    def _read(self, suffix: str, kind: type) -> Any:
        with contextlib.suppress(OSError, ValueError):
            if isinstance(
                content := json.loads((self._folder / f"{self._source}.{suffix}").read_bytes()), kind
            ):
                self._written[suffix] = content
                return content
        return kind()

    def _write(self, suffix: str, content: Any) -> None:
        if content == self._written.get(suffix):
            return
        path, draft = self._folder / f"{self._source}.{suffix}", self._folder / f"{self._source}.new"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(content))
            draft.replace(path)
            self._written[suffix] = content
        except OSError:
            if suffix == "last":  # better unknown than out of date
                self._written.pop(suffix, None)
                with contextlib.suppress(OSError):
                    path.unlink()
