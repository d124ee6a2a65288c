"""What may be otherwise than a fit took it to be, and what each such switch would do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.model import Link
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit, Trial, try_point
from monitor.network.estimation.parity import GROSS
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

# The χ² that a switch must save. To overrule a status meter takes more than one other meter's word.
DOUBTFUL, UNLIKELY, MISREAD = 3.0, 15.0, GROSS**2 + 15.0
_DRAGGED = 0.1  # m
_RENEWED = 12  # effects that are solved again at one weighing; a network with more takes them by turns

Name = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Doubts:
    prices: Floats  # for each link that may be switched, and 0 for the rest
    near: Ints  # 1 for a tank that may be full, and -1 for one that may be empty


@dataclass(frozen=True, slots=True)
class Option:
    name: Name
    state: int  # the link's status or the tank's limit that it leads to
    case: Case
    price: float
    urgent: bool = False


class Effect(NamedTuple):
    before: Floats  # the gauges
    after: Floats
    shift: Singles  # of every head and flow

    @classmethod
    def between(cls, before: Trial, after: Trial) -> Self:
        one, other = before.solution, after.solution
        shift = np.concatenate([other.head - one.head, other.flow - one.flow], dtype=np.float32)
        return cls(before.predicted, after.predicted, np.nan_to_num(shift, copy=False))

    def on(self, predicted: Floats) -> Floats:
        """A gauge that was cut off has only what it then read to go by."""
        return np.where(np.isnan(predicted - self.before), self.after, self.after + (predicted - self.before))


class Effects:
    """Each takes a solve, and a network may have a hundred pumps with no meter. So they are kept.

    One that is not asked for is dropped, since the network may be in any state when it next is.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._solved: dict[tuple[Name, int], Effect | None] = {}  # the latest last

    def of(self, best: Fit, options: list[Option]) -> list[tuple[Option, Effect]]:
        """Options with which the model has no solution are left out."""
        wanted = {(option.name, option.state): option for option in options}
        kept = dict([each for each in self._solved.items() if each[0] in wanted][_RENEWED:])
        self._solved = kept | {key: self._solve(best, wanted[key]) for key in wanted if key not in kept}
        return [(option, effect) for key, option in wanted.items() if (effect := self._solved[key])]

    def _solve(self, best: Fit, option: Option) -> Effect | None:
        try:
            return Effect.between(best.trial, try_point(self._plant, option.case, best.trial.point))
        except EpanetError:
            return None


def link_options(plant: Plant, case: Case, doubts: Doubts, links: Bools) -> Iterator[Option]:
    for link in links.nonzero()[0].tolist():
        commands = case.commands._replace(status=case.commands.status.copy())
        status = plant.controls.opened[link] if commands.status[link] == CLOSED else CLOSED
        commands.status[link] = status
        yield Option(("link", link), status, replace(case, commands=commands), doubts.prices[link])


def tank_options(plant: Plant, best: Fit, doubts: Doubts) -> Iterator[Option]:
    """For tanks near a limit, and those whose level is not known."""
    model, metering, case, solution = plant.model, plant.metering, best.case, best.trial.solution
    blocked = (solution.status == CLOSED) & (case.commands.status != CLOSED)
    unread = model.tank.copy()
    unread[metering.element[metering.of_source & best.used]] = False
    for tank in np.flatnonzero(unread | (doubts.near != 0)).tolist():
        low, high = (
            model.elevation[tank] + model.min_level[tank],
            model.elevation[tank] + model.max_level[tank],
        )
        side = doubts.near[tank] or (1 if solution.head[tank] > (low + high) / 2 else -1)
        # A tank in the wrong state has its head dragged past the limit.
        dragged = unread[tank] and not low - _DRAGGED < solution.head[tank] < high + _DRAGGED
        links, limit, head = (model.start == tank) | (model.end == tank), case.limit.copy(), case.head.copy()
        # A limit shuts only the links that take a tank towards it, so with none there is nothing to try.
        towards = side * np.where(model.end[links] == tank, 1, -1) * solution.flow[links] > 0
        receding = doubts.near[tank] and not dragged and not towards.any()
        in_doubt = blocked[links].any() if limit[tank] else not receding
        if in_doubt:
            limit[tank] = 0 if limit[tank] else side
            head[tank] = head[tank] if doubts.near[tank] else (high if side > 0 else low)
            changed = replace(case, head=head, limit=limit, shut=case.shut & ~links)
            yield Option(
                ("limit", tank),
                limit[tank],
                changed,
                DOUBTFUL if dragged or doubts.near[tank] else UNLIKELY,
                dragged,
            )
        links = links & ~model.are(Link.CV)
        if case.limit[tank] and not blocked[links].all():
            price = DOUBTFUL if dragged else UNLIKELY
            yield Option(
                ("shut", tank), case.limit[tank], replace(case, shut=case.shut | links), price, dragged
            )
