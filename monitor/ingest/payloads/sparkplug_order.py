"""A clustered broker can reorder a node's messages, so one that comes early waits for those before it."""

import time
from dataclasses import dataclass

from monitor.broker.packets import MAX_PAYLOAD_BYTES

REORDER_SECONDS = 2.0
NUMBERS = 256  # then they begin again


@dataclass(frozen=True, slots=True)
class Early:
    topic: str
    payload: bytes
    aged: bool
    stamp: int  # in milliseconds, by its node's clock


class Waiting:
    """One node's early messages, by number."""

    def __init__(self) -> None:
        self.messages: dict[int, Early] = {}
        self._since = 0.0

    def add(self, number: int, message: Early) -> None:
        if not self.messages:
            self._since = time.monotonic()
        self.messages[number] = message

    @property
    def overdue(self) -> bool:
        """Past half of the numbers, early could not be told from late."""
        size = sum(len(message.payload) for message in self.messages.values())
        crowded = len(self.messages) >= NUMBERS // 2 or size > MAX_PAYLOAD_BYTES
        return crowded or time.monotonic() - self._since >= REORDER_SECONDS

    def take(self, after: int, before: float = float("inf")) -> list[Early]:
        """Remove those stamped `before`, and give them in the order that follows the number `after`."""
        numbers = sorted(self.messages, key=lambda number: (number - after) % NUMBERS)
        return [self.messages.pop(number) for number in numbers if self.messages[number].stamp < before]

    def next(self, after: int | None) -> Early | None:
        """Remove the one whose turn it is."""
        return None if after is None else self.messages.pop((after + 1) % NUMBERS, None)
