"""The contract of a format, and what the JSON formats share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

from pydantic_core import from_json

from monitor.ingest.payloads.batch import Batch
from monitor.ingest.source import Reason

Names = dict[str, int]  # a meter's position, by what follows the # of its address


class Decoder(ABC):
    births_changed = False  # since whoever keeps them last looked

    def __init__(self, addresses: Mapping[int, str]) -> None:
        self._topics: dict[str, Names] = {}
        for meter, address in addresses.items():
            topic, _, name = address.partition("#")
            self._topics.setdefault(topic, {})[name] = meter

    def restarted(self, journalled: int, batch: Batch) -> None:  # noqa: B027
        """The engine may hold values from up to that time, when we stopped without warning."""

    def connected(self, batch: Batch) -> None:  # noqa: B027
        """A connection begins."""

    def disconnected(self, batch: Batch) -> None:  # noqa: B027
        """From now on, messages may be missed."""

    def lost_track(self) -> None:  # noqa: B027
        """Even messages at QoS 1 may have been missed."""

    def births(self) -> dict[str, Any]:
        """What later messages cannot be read without, as JSON values."""
        return {}

    def recall(self, births: dict[str, Any]) -> None:  # noqa: B027
        """Take back what `births` gave in an earlier run."""

    @property
    def waiting(self) -> bool:
        """Whether any message has been put by, for `release` to read."""
        return False

    def release(self, batch: Batch) -> None:  # noqa: B027
        """Read the messages that have waited long enough."""

    def missed(self, topic: str | None, batch: Batch) -> None:  # noqa: B027
        """A message on this topic, or on any, could not be read. It may have changed a value."""

    @abstractmethod
    def decode(self, payload: bytes, batch: Batch) -> None:
        """Add a message's readings to the batch. What cannot be used is counted; nothing is raised."""


class JsonDecoder(Decoder):
    def decode(self, payload: bytes, batch: Batch) -> None:
        names = self._topics.get(batch.topic)
        if names is None:
            batch.reject(Reason.UNKNOWN_TOPIC, "no meter has this address")
        elif not payload:
            batch.reject(Reason.MALFORMED, "an empty message only clears a retained one")
        else:
            body = None
            try:
                self._read(body := self._parse(payload), names, batch)
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
                batch.reject(Reason.MALFORMED, payload[:100])
                # JSON of another shape may be a heartbeat, which must not cost regular meters their rows.
                batch.withdraw(names.values(), on_change=body is not None)

    def missed(self, topic: str | None, batch: Batch) -> None:
        for names in self._topics.values() if topic is None else [self._topics.get(topic, {})]:
            batch.withdraw(names.values())

    def watch(self, topic: str, names: Names) -> None:
        """Look this topic's names up in `names` from now on."""
        self._topics[topic] = names

    def _parse(self, payload: bytes) -> Any:
        return from_json(payload.removeprefix(b"\xef\xbb\xbf"))

    @abstractmethod
    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        """Raises whatever a body of the wrong shape makes it raise."""


def find(names: Names, owner: object, keys: Collection[str]) -> list[int | None]:
    """Each key's meter. Where several devices share a topic, a name can be given as `owner/key`."""
    get = names.get
    if owner is None:
        return [get(key) for key in keys]
    prefix = f"{owner}/"
    return [get(key) if (meter := get(prefix + key)) is None else meter for key in keys]


def listed(body: Any) -> list[Any]:
    return body if isinstance(body, list) else [body]
