"""What is either on or off: a pump or a valve, or a tank that may or may not be full.

The likelier state is fitted first. The others are tried if they are in doubt or if the fit is bad. One that
fits better is taken, and one that the gauges cannot rule out widens the bounds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Evidence, Fit, fit
from monitor.network.estimation.lead import Lead
from monitor.network.estimation.options import (
    DOUBTFUL,
    MISREAD,
    UNLIKELY,
    Doubts,
    Effect,
    Effects,
    Name,
    Option,
    link_options,
    tank_options,
)
from monitor.network.estimation.parity import GROSS, Z95, screen, whiten
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

_TRIES = 3  # full fits, at each price
_MOST_TURNS = 6  # in one row
_MOST_NODES = 60_000  # over all of one row's rival fits


@dataclass(slots=True)
class _Weighed:
    """A full fit, if the option gets one, replaces the rough effect and excess."""

    option: Option
    effect: Effect
    paid: float  # its price, which comes back if it undoes a switch
    excess: float  # its likely cost, over the present fit's


_Better = tuple[Fit, list[Name]] | None


class _Rivals:
    """Fits of one row with other switches. A large network gets only a few, or its row would overrun."""

    def __init__(self, plant: Plant, evidence: Evidence, start: Floats) -> None:
        self._plant, self.evidence, self._start = plant, evidence, start
        self.left = max(_MOST_NODES // len(plant.model.nodes), _TRIES)

    def fit(self, case: Case) -> Fit | None:
        if not self.left:
            return None
        self.left -= 1
        try:
            return fit(self._plant, case, self.evidence, self._start)
        except EpanetError:
            return None


def fit_switches(
    plant: Plant,
    effects: Effects,
    case: Case,
    doubts: Doubts,
    evidence: Evidence,
    start: Floats,
    last: Lead | None,
) -> tuple[Fit, Floats]:
    """The best fit, and the variance that each state gains from the switches left in doubt."""
    best, switched, made = fit(plant, case, evidence, start, last), set[Name](), list[list[Name]]()
    rivals = _Rivals(plant, evidence, start)
    while True:
        bad = _is_bad(best, evidence)
        # An early switch may only have stood in for a later one, so a fit that is still bad may undo it.
        barred = {
            name for turn in made for name in turn if not bad or name[0] != "link" or [name] == made[-1]
        }
        if not (solved := effects.of(best, _options(plant, best, doubts, bad, barred))):
            return best, _widening(best, [])
        cost, now, weighed = _rough_cost(best, evidence), best.trial.predicted, []
        present = cost(now)
        for option, effect in solved:
            paid = -option.price if option.name in switched else option.price
            weighed.append(_Weighed(option, effect, paid, cost(effect.on(now)) + paid - present))
        promising = [
            each
            for each in sorted(weighed, key=lambda each: each.excess)
            if each.option.name not in barred
            and len(made) < _MOST_TURNS
            and _promises(best, each, evidence, bad)
        ]
        better = _try_together(rivals, best, _paying(best, promising, cost)) or _try(rivals, best, promising)
        if not better:
            return best, _widening(best, weighed)
        best = better[0]
        made.append(better[1])
        switched ^= {*better[1]}


def _options(plant: Plant, best: Fit, doubts: Doubts, bad: bool, barred: set[Name]) -> list[Option]:
    """A doubtful one is weighed even if it is barred, since it may widen the bounds."""
    links = doubts.prices > 0 if bad else doubts.prices == DOUBTFUL
    return [
        option
        for option in (*link_options(plant, best.case, doubts, links), *tank_options(plant, best, doubts))
        if option.price == DOUBTFUL or (bad and option.name not in barred)
    ]


def _is_bad(best: Fit, evidence: Evidence) -> bool:
    newly_aside = best.screening.aside & ~evidence.held
    blind = np.isnan(best.innovation) & ~np.isnan(evidence.readings)
    return bool((newly_aside | blind).any() or best.misfit)


def _rough_cost(best: Fit, evidence: Evidence) -> Callable[[Floats], float]:
    """Of other predictions, by the covariance that is already known."""
    read, present, precision = ~np.isnan(evidence.readings), ~np.isnan(best.innovation), best.precision
    if (present != best.used).any():
        whitener = whiten(best.covariance, present)
        precision = whitener @ whitener.T

    def cost(predicted: Floats) -> float:
        innovation = best.innovation + best.trial.predicted - predicted
        screening = screen(precision, innovation, evidence.noise, evidence.held)
        lost = np.count_nonzero(screening.aside) + np.count_nonzero(read & np.isnan(predicted))
        return screening.chi2 + GROSS**2 * float(lost)

    return cost


def _promises(best: Fit, weighed: _Weighed, evidence: Evidence, bad: bool) -> bool:
    """Whether an option is worth a full fit. The rough judgement is harsh on a large change."""
    now, then, option = best.trial.predicted, weighed.effect.on(best.trial.predicted), weighed.option
    if option.urgent or (option.name[0] == "limit" and weighed.excess < UNLIKELY and best.dof > 1):
        return True
    if not (((now - then) ** 2 > evidence.noise) | (np.isnan(now) != np.isnan(then))).any():
        return False
    relieves = best.screening.aside & (np.abs(evidence.readings - then) < np.abs(evidence.readings - now) / 2)
    return bool(relieves.any()) or weighed.excess < (GROSS**2 if bad else 0)


def _paying(best: Fit, promising: list[_Weighed], cost: Callable[[Floats], float]) -> list[_Weighed]:
    """The links that each pay their price, roughly, once the better ones are switched."""
    predicted, paying = best.trial.predicted, []
    least = cost(predicted)
    for each in promising:
        if each.option.name[0] == "link" and each.option.price < MISREAD:
            then = each.effect.on(predicted)
            if (spent := cost(then)) + each.paid < least:
                predicted, least = then, spent
                paying.append(each)
    return paying


def _try_together(rivals: _Rivals, best: Fit, paying: list[_Weighed]) -> _Better:
    """Where too many pumps seem to have switched to fit them one by one.

    They cannot wait for the next row, which takes a gauge that this one has set aside to be wrong.
    """
    if len(paying) <= np.clip(rivals.left // _TRIES, 1, _TRIES):
        return None
    commands = best.case.commands.copy()
    commands.status[[each.option.name[1] for each in paying]] = [each.option.state for each in paying]
    rival = rivals.fit(replace(best.case, commands=commands))
    if rival and rival.surprise + sum(each.paid for each in paying) < best.surprise:
        return rival, [each.option.name for each in paying]
    return None


def _try(rivals: _Rivals, best: Fit, promising: list[_Weighed]) -> _Better:
    """The best option that pays its price. Cheaper ones come first, and a good fit ends the search."""
    found, least, evidence = None, 0.0, rivals.evidence
    for price in (DOUBTFUL, UNLIKELY, MISREAD):
        priced = [each for each in promising if each.option.price == price]
        for each in sorted(priced, key=lambda each: not each.option.urgent)[:_TRIES]:
            if not (rival := rivals.fit(each.option.case)):
                continue
            each.effect = Effect.between(best.trial, rival.trial)
            each.excess = rival.surprise + each.paid - best.surprise
            if each.excess < least and not (price == MISREAD and _is_bad(rival, evidence)):
                found, least = (rival, [each.option.name]), each.excess
                if not _is_bad(rival, evidence):
                    return found
    return found


def _widening(best: Fit, weighed: list[_Weighed]) -> Floats:
    """The bounds reach a quarter past the other case once it has one chance in twenty."""
    solution = best.trial.solution
    variance = np.zeros(len(solution.head) + len(solution.flow))
    for each in weighed:
        chance = 1 / (1 + np.exp(min(each.excess / 2, 50)))
        variance += min(1.0, 20 * chance) * (1.25 / Z95) ** 2 * each.effect.shift.astype(float) ** 2
    return variance
