"""The water that each open leak has lost: its estimated flow, summed over time."""

import math
from dataclasses import replace
from itertools import pairwise

from monitor.domain.findings import Event, Kind, Resolution
from monitor.domain.meters import Quantity
from monitor.domain.saved import Saved
from monitor.domain.times import SECOND
from monitor.domain.units import quantity_of, to_si

_MOST_STEPS = 100  # kept of one leak; older ones are averaged, which keeps their volume


class Losses:
    """Each size holds until the next. The first reaches back to the leak's start, as a ramp if it grew."""

    def __init__(self, saved: Saved) -> None:
        self._steps: dict[str, list[tuple[int, float]]] = {
            name: [(time, flow) for time, flow in steps] for name, steps in saved.get("steps", [])
        }

    def save(self) -> Saved:
        return {"steps": [[name, [list(step) for step in steps]] for name, steps in self._steps.items()]}

    def take(self, time: int, event: Event) -> None:
        steps = self._steps.get(event.id, [])
        if now := _step(event):
            first = steps[0][1] if steps else now[1] / 2 if event.finding.growth else now[1]
            steps = self._steps[event.id] = [(now[0], first), *steps[1:]]
        if steps and (flow := now[1] if now else 0.0) != steps[-1][1]:
            steps.append((time, flow))
        if len(steps) > _MOST_STEPS:
            start, until = steps[0][0], steps[2][0]
            steps[:2] = [(start, _volume(steps, until) * SECOND / max(until - start, 1))]

    def forget(self, name: str) -> None:
        self._steps.pop(name, None)

    def as_of(self, time: int, event: Event) -> Event:
        finding, steps = event.finding, self._steps.get(event.id) or list(filter(None, [_step(event)]))
        if not steps or finding.kind is not Kind.LEAK or event.outcome is Resolution.WITHDRAWN:
            return replace(event, lost=None)
        end = next(each for each in (finding.end, event.cleared, time) if each is not None)
        return replace(event, lost=_volume(steps, end))


def _step(event: Event) -> tuple[int, float] | None:
    """Its start, and its flow in m³/s. A leak that only pressures show may have no size as a flow."""
    leaks = [
        (int(part.start), max(float(part.size), 0.0) * to_si(Quantity.FLOW, part.unit))
        for part in event.parts
        if part.kind is Kind.LEAK and quantity_of(part.unit) is Quantity.FLOW
        if part.size is not None and math.isfinite(part.size)
    ]
    return (min(start for start, _ in leaks), sum(flow for _, flow in leaks)) if leaks else None


def _volume(steps: list[tuple[int, float]], end: int) -> float:
    start = steps[0][0]
    edges = [*(min(max(time, start), end) for time, _ in steps), end]
    spans = zip(steps, pairwise(edges), strict=True)
    return float(sum(flow * max(until - since, 0) for (_, flow), (since, until) in spans) / SECOND)
