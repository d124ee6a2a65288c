"""The search for what has been grossly wrong all along: a link shut, opened or choked, or a leak.

Every link and node is scored by its signature. The best few are solved, and the best of those are fitted.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.calibration.joint import Joint, fit_jointly
from monitor.network.calibration.known import CHOKED, LEAKING, OPENED, SHUT, Defect
from monitor.network.calibration.linear import MISPLACED
from monitor.network.calibration.problem import Errors, Problem
from monitor.network.calibration.scales import surprise
from monitor.network.calibration.zones import boundaries
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.model import PRESSURE_VALVES, Link
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.parity import GROSS

_RARE = {SHUT: 6.0, OPENED: 6.0, CHOKED: 10.0, LEAKING: 10.0}  # the χ² that one must save, beyond its place's
_WORTH_SOLVING = 8.0
_SOLVED, _FITTED, _NAMED = 16, 2, 10
_AS_GOOD = 6.0
_TWINS = 0.9999  # a cosine
_MOST_NEW, _MOST = 2, 8  # in one search, and in all


@dataclass(frozen=True, slots=True)
class Support:
    elements: tuple[int, ...]  # that cannot be told apart, likeliest first
    margin: float  # the χ² that it saves, beyond its price


class Found(NamedTuple):
    joint: Joint
    supports: dict[Defect, Support]  # of the defects that were added or tried


def search(joint: Joint, turn: int | None) -> Found:
    """New defects, and then the old must win their places again: all, or one by turns."""
    supports: dict[Defect, Support] = {}
    known = list(joint.errors.defects)
    for _ in range(min(_MOST_NEW, _MOST - len(known))):
        extended = _extend(joint, {})
        if not extended.supports:
            break
        # Its rival has had more steps, and may owe all its gain to those.
        without = _refit(extended.joint, joint.errors.defects)
        if without and _total(without) <= _total(extended.joint):
            joint = without
            break
        joint, supports = extended.joint, supports | extended.supports
    for doubted in known if turn is None or not known else [known[turn % len(known)]]:
        rest = {defect: flow for defect, flow in joint.errors.defects.items() if defect != doubted}
        if without := _refit(joint, rest):
            joint, found = _extend(without, {doubted: joint})
            supports |= found
    return Found(joint, supports)


def feeds(joint: Joint) -> dict[Defect, float]:
    """The shut links that would give cut-off loggers what they read, each with the χ² that it would save.

    Only a part with customers counts, as one without them can keep its pressure behind a shut valve.
    """
    problem, errors = joint.linear.problem, joint.errors
    model, metering = problem.plant.model, problem.plant.metering
    unread = np.isfinite(problem.readings) & np.isnan([trial.predicted for trial in joint.trials])
    if not unread.any():
        return {}
    solution, gains = joint.trials[at := int(np.argmax(unread.sum(axis=1)))].solution, {}
    parts, (shut, free) = model.parts(solution.commands.status != CLOSED), _switchable(problem, errors)
    wet = np.isin(parts, np.intersect1d(parts[metering.element[unread[at]]], parts[model.consumer]))
    fed = ~np.isnan(solution.head)
    between = (wet[model.start] & fed[model.end]) | (fed[model.start] & wet[model.end])
    for link in np.flatnonzero(shut & free & between)[:_SOLVED].tolist():
        try:
            trials = problem.solve(joint.straightened(errors.defects | {Defect(OPENED, link): 0.0}))
        except EpanetError:
            continue
        misses = (problem.readings - [trial.predicted for trial in trials])[unread]
        gains[Defect(OPENED, link)] = float(np.nansum(GROSS**2 - (2 * misses / MISPLACED) ** 2))
    return {defect: gain for defect, gain in gains.items() if gain > 0}


def _price(joint: Joint, defect: Defect) -> float:
    model = joint.linear.problem.plant.model
    return _RARE[defect.kind] + 2 * math.log(len(model.nodes if defect.kind == LEAKING else model.links))


def _total(joint: Joint) -> float:
    return joint.surprise + sum(_price(joint, defect) for defect in joint.errors.defects)


def _refit(joint: Joint, defects: dict[Defect, float], bar: float = np.inf) -> Joint | None:
    """It gives up once its surprise looks like staying above the bar."""
    problem, errors = joint.linear.problem, joint.straightened(defects)
    try:
        return fit_jointly(
            problem, problem.begin(errors.lasting, defects) if joint.disowns else errors, joint.scales, bar
        )
    except (EpanetError, np.linalg.LinAlgError):
        return None


def _extend(joint: Joint, fitted: dict[Defect, Joint]) -> Found:
    """By the best single defect, or else by a zone's whole boundary."""
    best = _add_one(joint, fitted)
    for links in _zone_boundaries(joint) if best.joint.disowns else ():
        added = {Defect(SHUT, link): 0.0 for link in links.tolist()}
        prices = sum(_price(joint, defect) for defect in joint.errors.defects | added)
        if len(added) > 1 and _switched(joint, added) is not None:
            zoned = _refit(joint, joint.errors.defects | added, _total(best.joint) - prices)
            if zoned and (margin := _total(best.joint) - zoned.surprise - prices) > 0:
                best = Found(zoned, {defect: Support((defect.element,), margin) for defect in added})
    return best


def _zone_boundaries(joint: Joint) -> Iterator[Ints]:
    """From the snapshot with the least demand, in which the pipes' own losses matter least."""
    problem, defects = joint.linear.problem, joint.errors.defects
    model, metering = problem.plant.model, problem.plant.metering
    night = int(np.argmin([each.means["demand"].sum() for each in problem.snapshots]))
    try:
        trial = problem.solve(problem.begin(0 * joint.errors.lasting, defects))[night]
    except EpanetError:
        return
    errors, inputs = problem.readings[night] - trial.predicted, trial.solution.inputs
    read = metering.of_head & ~metering.unplaced & np.isfinite(errors)
    joining = (inputs.commands.status != CLOSED) & ~model.are(Link.PUMP, *PRESSURE_VALVES, Link.FCV)
    joining[list(inputs.throttles)] = False
    yield from boundaries(
        model, joining, _switchable(problem, joint.errors)[1], metering.element[read], errors[read], MISPLACED
    )


def _add_one(joint: Joint, fitted: dict[Defect, Joint]) -> Found:
    scan = _Scan(joint)
    ranked = sorted(scan.gains, key=lambda defect: _price(joint, defect) - scan.gains[defect])
    switches = [defect for defect in ranked if defect.kind in (SHUT, OPENED)]
    for defect in [*switches[:_FITTED], *[defect for defect in ranked if defect not in switches][:1]]:
        least = min(
            [joint.surprise, *(each.surprise + _price(joint, other) for other, each in fitted.items())]
        )
        rival = max(
            [_price(joint, defect) / 2, *(scan.gains.get(other, 0.0) - _AS_GOOD / 2 for other in fitted)]
        )
        worth, bar = defect not in fitted and scan.gains[defect] > rival, least - _price(joint, defect)
        if worth and (refitted := _refit(joint, joint.errors.defects | {defect: 0.0}, bar)):
            fitted[defect] = refitted
    _shut_the_choked(joint, fitted)
    margins = {
        defect: joint.surprise - each.surprise - _price(joint, defect) for defect, each in fitted.items()
    }
    if not margins or margins[best := max(margins, key=margins.__getitem__)] <= 0:
        return Found(joint, {})
    least = scan.gains.get(best, np.inf) - _AS_GOOD
    alike = [
        defect
        for defect in ranked
        if defect.kind == best.kind
        and (margins[defect] > margins[best] - _AS_GOOD if defect in margins else scan.gains[defect] > least)
    ]
    twins = [twin for defect in (best, *alike) for twin in scan.twins.get(defect, ())]
    elements = dict.fromkeys([best.element, *(defect.element for defect in alike), *twins])
    return Found(fitted[best], {best: Support(tuple(elements)[:_NAMED], margins[best])})


def _shut_the_choked(joint: Joint, fitted: dict[Defect, Joint]) -> None:
    """A closure is too large a step for the scan to judge well, but is a small one from a choked pipe."""
    for choke in [defect for defect in fitted if defect.kind == CHOKED]:
        shut, choked = Defect(SHUT, choke.element), fitted[choke]
        least = min(joint.surprise, choked.surprise + _price(joint, choke))
        if shut not in fitted and least < joint.surprise and _switched(joint, {shut: 0.0}) is not None:
            rest = {defect: flow for defect, flow in choked.errors.defects.items() if defect != choke}
            if refitted := _refit(choked, rest | {shut: 0.0}, least - _price(joint, shut)):
                fitted[shut] = refitted


def _switched(joint: Joint, added: dict[Defect, float]) -> Floats | None:
    """The misfit with links shut or opened. None if that cuts customers off, who would have rung."""
    linear, errors = joint.linear, joint.straightened(joint.errors.defects | added)
    consumer, trials = linear.problem.plant.model.consumer, []
    try:
        for now, before in zip(linear.problem.solving(errors), joint.trials, strict=True):
            if (np.isnan(now.solution.head) & ~np.isnan(before.solution.head) & consumer).any():
                return None
            trials.append(now)
    except EpanetError:
        return None
    misfit = linear.left(trials) + linear.push(errors)
    return np.where(np.isnan(misfit), linear.misfit, misfit)


class _Scan:
    """`gains` has the χ² that each promising defect would save, with the scales as they are."""

    def __init__(self, joint: Joint) -> None:
        self._joint, linear, self._weights = joint, joint.linear, joint.weights
        problem, model = linear.problem, linear.problem.plant.model
        # A logger that the fit has all but left out adds no more than its count of readings to a χ².
        self._least = 2.0 if joint.disowns else _WORTH_SOLVING
        self.gains: dict[Defect, float] = {}
        self.twins: dict[Defect, list[int]] = {}
        flow = np.array([trial.solution.flow for trial in linear.trials])
        head = np.array([trial.solution.head for trial in linear.trials])
        drop = np.nan_to_num(head[:, model.start] - head[:, model.end])
        shut, free = _switchable(problem, joint.errors)
        # To shut a link is to send its flow back. What an opened one would pass goes by the root of its drop.
        passed = np.where(shut, np.sign(drop) * np.sqrt(np.abs(drop)), -flow)
        dipoles = linear.signatures[:, model.start] - linear.signatures[:, model.end]
        dipoles *= passed[linear.snapshot]
        for link, gain, twins in self._best(dipoles, free, _SOLVED):
            switch = Defect(OPENED if shut[link] else SHUT, link)
            self._note(switch, self._solved(switch), twins)
            if model.pipe[link] and not shut[link]:
                self._note(Defect(CHOKED, link), gain - np.log(gain) - 1, twins)
        dry = model.junction & ~problem.beliefs.followed[: len(model.nodes)]
        dry[[node for _, node in linear.leaks]] = False
        for node, gain, twins in self._best(linear.signatures, dry, _NAMED):
            self._note(Defect(LEAKING, node), gain - np.log(gain) - 1, twins)
        self.gains = {defect: gain for defect, gain in self.gains.items() if gain > 0} | feeds(joint)

    def _note(self, defect: Defect, gain: float, twins: list[int]) -> None:
        self.gains[defect], self.twins[defect] = gain, twins

    def _best(self, columns: Floats, allowed: Bools, count: int) -> list[tuple[int, float, list[int]]]:
        """The columns that lie best along the misfit, each with its χ² and the columns that are the same."""
        along = self._weights @ columns
        at = np.flatnonzero(allowed & (along > 0))
        columns = columns[:, at]
        white = self._joint.precision @ columns
        lengths = (white * columns).sum(axis=0).clip(1e-12)
        gains, best = along[at] ** 2 / lengths, list[tuple[int, float, list[int]]]()
        while len(best) < count and gains.max(initial=0.0) > self._least:
            top = int(np.argmax(gains))
            twins = (white[:, top] @ columns > _TWINS * np.sqrt(lengths * lengths[top])) & (gains > 0)
            best.append((int(at[top]), float(gains[top]), at[twins].tolist()))
            gains[twins] = gains[top] = 0.0
        return best

    def _solved(self, defect: Defect) -> float:
        joint = self._joint
        if (misfit := _switched(joint, {defect: 0.0})) is None:
            return 0.0
        gain = float(self._weights @ joint.linear.misfit - misfit @ joint.precision @ misfit)
        return self._before - self._surprise(misfit) if gain > _WORTH_SOLVING or joint.disowns else gain

    @cached_property
    def _before(self) -> float:
        return self._surprise(self._joint.linear.misfit)

    def _surprise(self, misfit: Floats) -> float:
        """Scales that have grown to cover a defect hide most of its gain, until they are learned again."""
        linear = self._joint.linear
        scales = linear.rescaled(misfit, self._joint.scales)
        return surprise(linear.terms.covariance(scales.of(linear.terms)), misfit) + scales.price


def _switchable(problem: Problem, errors: Errors) -> tuple[Bools, Bools]:
    """The links that the model has shut, and those whose status nothing reports or controls."""
    plant, states = problem.plant, [each.state for each in problem.snapshots]
    shut = plant.controls.initial().status == CLOSED
    free = ~plant.model.are(Link.CV, Link.PUMP) & ~plant.controls.reactive
    for state in states:
        free &= (((state["status"] == CLOSED) == shut) | state["overruled"]) & ~state["throttled"]
    free &= ~np.all([state["overruled"] for state in states], axis=0)
    free[[link for _, link in plant.metering.statuses]] = False
    free[[link for kind, link in errors.defects if kind != LEAKING]] = False
    return shut, free
