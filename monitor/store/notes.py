"""Small facts that are held in memory, and stored with the journal's next commit."""

import json
from collections.abc import Mapping
from typing import Any

Key = tuple[str, str]  # a subject, and a key within it


class Notes:
    def __init__(self, stored: dict[str, dict[str, Any]]) -> None:
        self._subjects = stored
        self._changed: set[Key] = set()
        self._stored = {(subject, key) for subject, notes in stored.items() for key in notes}

    def on(self, subject: str) -> Mapping[str, Any]:
        return self._subjects.setdefault(subject, {})

    def put(self, subject: str, key: str, value: Any) -> None:
        self._subjects.setdefault(subject, {})[key] = value
        self._changed.add((subject, key))

    def remove(self, subject: str, key: str) -> None:
        self._subjects.get(subject, {}).pop(key, None)
        if (subject, key) in self._stored:
            self._changed.add((subject, key))
        else:  # so that what is waiting stays bounded while the disk is full
            self._changed.discard((subject, key))

    def take_changes(self) -> dict[Key, str | None]:
        """As JSON, or None for a note that was removed."""
        changes: dict[Key, str | None] = {}
        for subject, key in self._changed:
            if key in self.on(subject):
                changes[subject, key] = json.dumps(self.on(subject)[key])
                self._stored.add((subject, key))
            else:
                changes[subject, key] = None
                self._stored.discard((subject, key))
        self._changed.clear()
        return changes

    def put_back(self, changes: Mapping[Key, str | None]) -> None:
        """They could not be written."""
        self._changed.update(changes)

    def change_all(self) -> None:
        """The file is a new one."""
        self._changed = {(subject, key) for subject, notes in self._subjects.items() for key in notes}
        self._stored.clear()
