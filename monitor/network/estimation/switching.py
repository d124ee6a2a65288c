"""What is either on or off: a pump or a valve, or a tank that may or may not be full.

The likelier state is fitted first. The others are tried if they are in doubt or if the fit is bad. One that
fits better is taken, and one that the gauges cannot rule out widens the bounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.model import Link
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Evidence, Fit, Trial, fit, try_point, whiten
from monitor.network.estimation.parity import GROSS, Z95, misfits, screen
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

# The χ² that a switch must save. To overrule a status meter takes more than one other meter's word.
DOUBTFUL, UNLIKELY, MISREAD = 3.0, 15.0, GROSS**2 + 15.0
_DRAGGED = 0.1  # m
_TRIES = 3  # full fits, at each of those prices
_MOST_SWITCHES = 6  # in one row; the next goes on from there


@dataclass(frozen=True, slots=True)
class Doubts:
    prices: Floats  # for each link that may be switched, and 0 for the rest
    near: Ints  # 1 for a tank that may be full, and -1 for one that may be empty


@dataclass(frozen=True, slots=True)
class _Option:
    name: tuple[str, int]
    case: Case
    price: float
    urgent: bool = False


@dataclass(slots=True)
class _Weighed:
    """A full fit, if the option gets one, replaces the rough trial and excess."""

    option: _Option
    trial: Trial
    excess: float  # its likely cost, over the present fit's


def fit_switches(
    plant: Plant, case: Case, doubts: Doubts, evidence: Evidence, start: Floats, last: Fit | None
) -> tuple[Fit, Floats]:
    """The best fit, and the variance that each state gains from the switches left in doubt."""
    best, switched = fit(plant, case, evidence, start, last), set[tuple[str, int]]()
    made: list[tuple[str, int]] = []
    while True:
        bad = _is_bad(best, evidence)
        # An early switch may only have stood in for a later one, so a fit that is still bad may undo it.
        barred = {name for name in made if not bad or name[0] != "link" or name == made[-1]}
        links = doubts.prices > 0 if bad else doubts.prices == DOUBTFUL
        options = [
            option
            for option in (
                *_link_options(plant, best.case, doubts, links),
                *_tank_options(plant, best, doubts),
            )
            if option.price == DOUBTFUL or (bad and option.name not in barred)
        ]
        weighed = sorted(_weigh(plant, best, evidence, options, switched), key=lambda each: each.excess)
        promising = [
            each
            for each in weighed
            if each.option.name not in barred
            and len(made) < _MOST_SWITCHES
            and _promises(best, each, evidence, bad)
        ]
        if (better := _try(plant, best, promising, evidence, start, switched)) is None:
            return best, _widening(best, weighed)
        best = better[0]
        made.append(better[1].name)
        switched ^= {better[1].name}


def _is_bad(best: Fit, evidence: Evidence) -> bool:
    newly_aside = best.screening.aside & ~evidence.held
    blind = np.isnan(best.innovation) & ~np.isnan(evidence.readings)
    return bool((newly_aside | blind).any() or misfits(best.chi2, int(best.used.sum()), best.screening))


def _link_options(plant: Plant, case: Case, doubts: Doubts, links: Bools) -> Iterator[_Option]:
    for link in links.nonzero()[0].tolist():
        commands = case.commands.copy()
        commands.status[link] = plant.controls.opened[link] if commands.status[link] == CLOSED else CLOSED
        yield _Option(("link", link), replace(case, commands=commands), doubts.prices[link])


def _tank_options(plant: Plant, best: Fit, doubts: Doubts) -> Iterator[_Option]:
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
        if not limit[tank] or blocked[links].any():
            limit[tank] = 0 if limit[tank] else side
            head[tank] = head[tank] if doubts.near[tank] else (high if side > 0 else low)
            changed = replace(case, head=head, limit=limit, shut=case.shut & ~links)
            yield _Option(
                ("limit", tank), changed, DOUBTFUL if dragged or doubts.near[tank] else UNLIKELY, dragged
            )
        links = links & ~model.are(Link.CV)
        if case.limit[tank] and not blocked[links].all():
            price = DOUBTFUL if dragged else UNLIKELY
            yield _Option(("shut", tank), replace(case, shut=case.shut | links), price, dragged)


def _weigh(
    plant: Plant, best: Fit, evidence: Evidence, options: list[_Option], switched: set[tuple[str, int]]
) -> Iterator[_Weighed]:
    """Judge each option roughly, by one solve and the covariance that is already known."""
    if not options:
        return
    read, present, precision = ~np.isnan(evidence.readings), ~np.isnan(best.innovation), best.precision
    if (present != best.used).any():
        whitener = whiten(best.covariance, present)
        precision = whitener @ whitener.T

    def cost(trial: Trial) -> float:
        innovation = best.innovation + best.trial.predicted - trial.predicted
        screening = screen(precision, innovation, evidence.noise, evidence.held)
        lost = np.count_nonzero(screening.aside) + np.count_nonzero(read & np.isnan(trial.predicted))
        return screening.chi2 + GROSS**2 * float(lost)

    now = cost(best.trial)
    for option in options:
        try:
            trial = try_point(plant, option.case, best.trial.point)
        except EpanetError:
            continue
        yield _Weighed(
            option, trial, cost(trial) - now + option.price * (-1 if option.name in switched else 1)
        )


def _promises(best: Fit, weighed: _Weighed, evidence: Evidence, bad: bool) -> bool:
    """Whether an option is worth a full fit. The rough judgement is harsh on a large change."""
    now, then, option = best.trial.predicted, weighed.trial.predicted, weighed.option
    if option.urgent or (option.name[0] == "limit" and weighed.excess < UNLIKELY and best.used.sum() > 1):
        return True
    if not (((now - then) ** 2 > evidence.noise) | (np.isnan(now) != np.isnan(then))).any():
        return False
    relieves = best.screening.aside & (np.abs(evidence.readings - then) < np.abs(evidence.readings - now) / 2)
    return bool(relieves.any()) or weighed.excess < (GROSS**2 if bad else 0)


def _try(
    plant: Plant,
    best: Fit,
    promising: list[_Weighed],
    evidence: Evidence,
    start: Floats,
    switched: set[tuple[str, int]],
) -> tuple[Fit, _Option] | None:
    """The best option that pays its price. Cheaper ones come first, and a good fit ends the search."""
    found, least = None, 0.0
    for price in (DOUBTFUL, UNLIKELY, MISREAD):
        priced = [each for each in promising if each.option.price == price]
        for each in sorted(priced, key=lambda each: not each.option.urgent)[:_TRIES]:
            try:
                rival = fit(plant, each.option.case, evidence, start)
            except EpanetError:
                continue
            paid = -price if each.option.name in switched else price
            each.trial, each.excess = rival.trial, rival.surprise + paid - best.surprise
            if each.excess < least and not (price == MISREAD and _is_bad(rival, evidence)):
                found, least = (rival, each.option), each.excess
                if not _is_bad(rival, evidence):
                    return found
    return found


def _widening(best: Fit, weighed: list[_Weighed]) -> Floats:
    """The bounds reach a quarter past the other case once it has one chance in twenty."""
    solution = best.trial.solution
    variance = np.zeros(len(solution.head) + len(solution.flow))
    for each in weighed:
        chance, other = 1 / (1 + np.exp(min(each.excess / 2, 50))), each.trial.solution
        shift = np.concatenate([other.head - solution.head, other.flow - solution.flow])
        variance += min(1.0, 20 * chance) * (1.25 / Z95) ** 2 * np.where(np.isnan(shift), 0.0, shift**2)
    return variance
