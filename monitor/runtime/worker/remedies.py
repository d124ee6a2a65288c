"""What is given up, a little more each time, so that a step which keeps failing can be passed."""

from dataclasses import replace

import numpy as np

from monitor.domain.inputs import Input, Readings
from monitor.runtime.worker.wire import Forget, Step
from monitor.store.notes import Notes

TRIES = 2  # with nothing given up, since the cause may have lain outside


def remedied(inputs: list[Input], failures: int) -> tuple[Step, str]:
    """The step to try after so many failures, and what it gives up."""
    others: list[Input] = [item for item in inputs if not isinstance(item, Readings)]
    match failures - TRIES:
        case 0:
            # Were they only left out, a meter's previous value would be held as if it still stood.
            return Step([_unknown(item) for item in inputs]), "the values of its readings"
        case 1:
            return Step(others, Forget.OPEN_ROWS), "its readings, and the rows that were still open"
        case 2:
            return Step(others, Forget.EVERYTHING), "all that was learned"
        case more if more > 2:
            return Step([], Forget.EVERYTHING), "the whole step, and all that was learned"
    return Step(inputs), ""


def _unknown(item: Input) -> Input:
    return replace(item, value=np.full(len(item.value), np.nan)) if isinstance(item, Readings) else item


class Failures:
    """How often each step has failed. It is stored, since a step might end the whole daemon."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        for position in list(notes.on("trying")):
            self.tried(int(position))
            self.add(int(position))

    def of(self, position: int) -> int:
        return int(self._notes.on("failures").get(str(position), 0))

    def add(self, position: int) -> None:
        self._notes.put("failures", str(position), self.of(position) + 1)

    def trying(self, position: int) -> None:
        """It counts as a failure, unless `tried` follows."""
        self._notes.put("trying", str(position), True)

    def tried(self, position: int) -> None:
        self._notes.remove("trying", str(position))

    def forget_up_to(self, position: int) -> None:
        for key in [key for key in self._notes.on("failures") if int(key) <= position]:
            self._notes.remove("failures", key)
