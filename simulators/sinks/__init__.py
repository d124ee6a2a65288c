"""Places to send readings, which a monitor can subscribe to as it would to a plant."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from monitor.domain.inputs import Readings


class Sink(AbstractAsyncContextManager[Any], Protocol):
    """Use with `async with`. Leaving the block without an error first delivers what is left."""

    name: str  # of the source, in a meters table
    tags: Sequence[str]

    @property
    def url(self) -> str:
        """Where to subscribe."""

    def address(self, tag: str) -> str:
        """The node id or topic."""

    async def subscribed(self) -> None:
        """Wait until there is someone to receive every tag, as far as this sink can know."""

    async def send(self, readings: Readings) -> None:
        """Send readings, oldest first, waiting rather than losing one. `meter` is a position in `tags`."""

    async def drain(self) -> None:
        """Wait until everything sent has been handed over."""
