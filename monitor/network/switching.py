"""What is either on or off and is not measured: an unmetered pump, or a tank that may or may not be full.

The likelier state is fitted first. The others are tried if they are in doubt or if the fit is bad. One that fits
better is taken, and one that the gauges cannot rule out widens the bounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.network.fit import Evidence, Fit, Trial, fit, try_point, whiten
from monitor.network.hydraulics import CLOSED, Solution
from monitor.network.parity import GROSS, Z95, misfits, screen
from monitor.network.plant import Plant
from monitor.network.toolkit import EpanetError
from monitor.network.unknowns import Case

_DOUBTFUL, _UNLIKELY = 3.0, 15.0  # the χ² that a switch must save
_MOST_SWITCHES = 6  # in one row; the next goes on from there


@dataclass(frozen=True, slots=True)
class Doubts:
    """Links, by how far their statuses can be trusted."""

    doubtful: Bools
    unmeasured: Bools


@dataclass(frozen=True, slots=True)
class _Option:
    element: tuple[str, int]
    case: Case
    price: float


def fit_switches(plant: Plant, case: Case, doubts: Doubts, evidence: Evidence, start: Floats) -> tuple[Fit, Floats]:
    """The best fit, and the variance that each state gains from the switches left in doubt."""
    best, switched = fit(plant, case, evidence, start), set[tuple[str, int]]()
    while True:
        newly_aside = (best.screening.aside & ~evidence.held).any()
        blind = (np.isnan(best.innovation) & ~np.isnan(evidence.readings)).any()
        bad = newly_aside or blind or bool(misfits(best.chi2, int(best.used.sum()), best.screening))
        options = [
            option
            for option in _options(plant, case, best, doubts)
            if option.price == _DOUBTFUL or (bad and option.element not in switched)
        ]
        weighed = sorted(_weigh(plant, best, evidence, options, switched), key=lambda entry: entry[0])
        untried = [(excess, option) for excess, option, _ in weighed if option.element not in switched]
        if not untried or len(switched) == _MOST_SWITCHES or untried[0][0] > (GROSS**2 if bad else 0):
            return best, _widening(best.trial.solution, weighed)
        option = untried[0][1]
        switched.add(option.element)
        try:
            rival = fit(plant, option.case, evidence, start)
        except EpanetError:
            return best, _widening(best.trial.solution, weighed)
        if rival.cost + option.price >= best.cost:
            return best, _widening(best.trial.solution, weighed)
        best = rival


def _options(plant: Plant, first: Case, best: Fit, doubts: Doubts) -> Iterator[_Option]:
    model, case = plant.model, best.case
    for link in np.flatnonzero(doubts.unmeasured).tolist():
        commands = case.commands.copy()
        commands.status[link] = plant.controls.opened[link] if commands.status[link] == CLOSED else CLOSED
        price = _DOUBTFUL if doubts.doubtful[link] else _UNLIKELY
        yield _Option(("link", link), replace(case, commands=commands), price)
    blocked = (best.trial.solution.status == CLOSED) & (case.commands.status != CLOSED)
    for tank in np.flatnonzero(first.limit).tolist():
        if not case.limit[tank] or tank in model.start[blocked] or tank in model.end[blocked]:
            limit = case.limit.copy()
            limit[tank] = first.limit[tank] - limit[tank]
            yield _Option(("tank", tank), replace(case, limit=limit), _DOUBTFUL)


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
