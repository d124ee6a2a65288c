"""What is either on or off: a pump or a valve, or a tank that may or may not be full.

The likelier state is fitted first. The others are tried if they are in doubt or if the fit is bad. One that fits
better is taken, and one that the gauges cannot rule out widens the bounds.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.fit import Evidence, Fit, Trial, fit, try_point, whiten
from monitor.network.hydraulics import CLOSED, Solution
from monitor.network.model import Link
from monitor.network.parity import GROSS, Z95, misfits, screen
from monitor.network.plant import Plant
from monitor.network.toolkit import EpanetError
from monitor.network.unknowns import Case

# The χ² that a switch must save. To overrule a status meter takes more than one other meter's word.
DOUBTFUL, UNLIKELY, MISREAD = 3.0, 15.0, GROSS**2 + 15.0
_TRIES = 3  # full fits for one switch
_MOST_SWITCHES = 6  # in one row; the next goes on from there


@dataclass(frozen=True, slots=True)
class Doubts:
    prices: Floats  # for each link that may be switched, and 0 for the rest
    near: Ints  # 1 for a tank that may be full, and -1 for one that may be empty


@dataclass(frozen=True, slots=True)
class _Option:
    element: tuple[str, int]
    case: Case
    price: float
    urgent: bool = False


def fit_switches(plant: Plant, case: Case, doubts: Doubts, evidence: Evidence, start: Floats, last: Fit | None) -> tuple[Fit, Floats]:
    """The best fit, and the variance that each state gains from the switches left in doubt."""
    best, switched = fit(plant, case, evidence, start, last), set[tuple[str, int]]()
    while True:
        newly_aside = (best.screening.aside & ~evidence.held).any()
        blind = (np.isnan(best.innovation) & ~np.isnan(evidence.readings)).any()
        bad = newly_aside or blind or bool(misfits(best.chi2, int(best.used.sum()), best.screening))
        options = [
            option
            for option in _options(plant, best, doubts)
            if option.price == DOUBTFUL or (bad and option.element not in switched)
        ]
        weighed = sorted(_weigh(plant, best, evidence, options, switched), key=lambda entry: (not entry[1].urgent, entry[0]))
        promising = [
            option
            for excess, option, trial in weighed
            if option.element not in switched
            and (option.urgent or (excess < (GROSS**2 if bad else 0) and _shows(best.trial, trial, evidence.noise)))
        ]
        better = _first_better(plant, best, promising[:_TRIES], evidence, start) if len(switched) < _MOST_SWITCHES else None
        if better is None:
            return best, _widening(best.trial.solution, weighed)
        best = better[0]
        switched.add(better[1].element)


def _first_better(
    plant: Plant, best: Fit, options: list[_Option], evidence: Evidence, start: Floats
) -> tuple[Fit, _Option] | None:
    for option in options:
        with suppress(EpanetError):
            if option.price < best.cost and (rival := fit(plant, option.case, evidence, start)).cost + option.price < best.cost:
                return rival, option
    return None


def _shows(one: Trial, other: Trial, noise: Floats) -> bool:
    """Whether any gauge would tell the two apart."""
    return not np.allclose(one.predicted, other.predicted, rtol=0, atol=np.sqrt(noise), equal_nan=True)


def _options(plant: Plant, best: Fit, doubts: Doubts) -> Iterator[_Option]:
    model, metering, case = plant.model, plant.metering, best.case
    for link in np.flatnonzero(doubts.prices).tolist():
        commands = case.commands.copy()
        commands.status[link] = plant.controls.opened[link] if commands.status[link] == CLOSED else CLOSED
        yield _Option(("link", link), replace(case, commands=commands), doubts.prices[link])
    blocked = (best.trial.solution.status == CLOSED) & (case.commands.status != CLOSED)
    for tank in np.flatnonzero(doubts.near).tolist():
        links, limit = ((model.start == tank) | (model.end == tank)) & ~model.are(Link.CV), case.limit.copy()
        if not limit[tank] or blocked[links].any():
            limit[tank] = doubts.near[tank] - limit[tank]
            yield _Option(("limit", tank), replace(case, limit=limit, shut=case.shut & ~links), DOUBTFUL)
        if case.limit[tank] and not blocked[links].all():
            # A tank left open where the plant's is shut drags its head away from its level meter.
            dragged = tank in metering.element[metering.of_source & best.screening.aside]
            yield _Option(("shut", tank), replace(case, shut=case.shut | links), DOUBTFUL if dragged else UNLIKELY, dragged)


def _weigh(
    plant: Plant, best: Fit, evidence: Evidence, options: list[_Option], switched: set[tuple[str, int]]
) -> Iterator[tuple[float, _Option, Trial]]:
    """How much more each option would cost, judged by one solve and the covariance that is already known."""
    if not options:
        return
    present, read = ~np.isnan(best.innovation), ~np.isnan(evidence.readings)
    whitener = whiten(best.covariance, present)
    precision = whitener @ whitener.T

    def cost(trial: Trial) -> float:
        innovation = best.innovation + best.trial.predicted - trial.predicted
        screening = screen(precision, innovation, evidence.noise, evidence.held)
        return screening.chi2 + GROSS**2 * float(screening.aside.sum() + (read & np.isnan(trial.predicted)).sum())

    now = cost(best.trial)
    for option in options:
        try:
            trial = try_point(plant, option.case, best.trial.point)
        except EpanetError:
            continue
        yield cost(trial) - now + option.price * (-1 if option.element in switched else 1), option, trial


def _widening(solution: Solution, weighed: list[tuple[float, _Option, Trial]]) -> Floats:
    """The bounds reach the other case once it has one chance in twenty."""
    variance = np.zeros(len(solution.head) + len(solution.flow))
    for excess, _, trial in weighed:
        chance = 1 / (1 + np.exp(min(excess / 2, 50)))
        shift = np.r_[trial.solution.head - solution.head, trial.solution.flow - solution.flow]
        variance += min(1.0, 20 * chance) * (np.nan_to_num(shift) / Z95) ** 2
    return variance
