"""Takes an operator's action to the journal, and brings back what the engine made of it."""

import asyncio
import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace

from monitor.domain.actions import Action, Outcome
from monitor.ingest.inbox import now

WAIT_SECONDS = 20.0


class OperatorActions:
    def __init__(self, record: Callable[[Action], None]) -> None:
        self._record = record
        self._waiting: dict[str, asyncio.Future[Outcome]] = {}
        self._decided: list[Outcome] = []

    async def act(self, action: Action) -> Outcome | None:
        """None if the analysis is slow to get to it. It then still will."""
        ticket = uuid.uuid4().hex
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        try:
            self._record(replace(action, time=now(), ticket=ticket))
            return await asyncio.wait_for(self._waiting[ticket], WAIT_SECONDS)
        except TimeoutError:
            return None
        finally:
            del self._waiting[ticket]

    def note(self, outcomes: Iterable[Outcome]) -> None:
        self._decided += outcomes

    def answer(self) -> None:
        """Call once the outputs show the outcomes, so that whoever is answered finds them there."""
        decided, self._decided = self._decided, []
        for outcome in decided:
            if (waiter := self._waiting.get(outcome.action.ticket)) and not waiter.done():
                waiter.set_result(outcome)
