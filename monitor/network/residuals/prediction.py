"""A row as the judge needs it: against a reference that never changes, whatever is learned or found.

So no learning, and no cause that goes into the estimate, makes the residuals jump. The fit gives only the
levels and metered boundaries, and the state around which signatures and covariances are worked out.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.calibration.known import Reference, lost, switched
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit, try_point
from monitor.network.estimation.situation import Situation
from monitor.network.ledger.books import NetworkBooks, summed
from monitor.network.plant import Plant
from monitor.network.residuals.links import outflows_of
from monitor.network.residuals.places import Places
from monitor.network.residuals.source import Prediction, Survey

_LASTING = 0.01  # of a lasting error's variance is taken to wander, as no regression follows it exactly
_UNSURE, _INEXACT = 10.0, 0.25  # of a stated link's effect: as a whole, and at each gauge


def predict(
    plant: Plant,
    where: Places,
    now: Situation,
    fit: Fit,
    reference: Reference,
    found: Mapping[int, float],
    stated: Collection[int],
    blamable: Floats,
    books: NetworkBooks,
) -> Prediction:
    """`found` has the size of each candidate that the fit was told of. `stated` links count as drawn so."""
    case, inputs, nodes = now.as_drawn(fit.case), fit.trial.solution.inputs, list(now.leaks)
    demand, commands = case.demand.copy(), case.commands.copy()
    demand[nodes] -= list(now.leaks.values())
    for link, opened in switched(reference.defects).items():
        commands.status[link] = plant.controls.opened[link] * opened
    commands.status[list(stated)] = fit.case.commands.status[list(stated)]
    claimed, taken = where.leaks(found), books.taken
    fitted = inputs.demand - demand
    flows = {n: fitted[n] - fit.case.lost.get(n, 0.0) - taken.get(n, 0.0) for n in nodes if n in claimed}
    found = where.as_fitted(found, inputs, flows)

    driven = now.driven
    turned = where.turned(np.where(driven, fit.trial.point - reference.mean, np.nan), fit.case.throttles)
    told = {at: size for at, size in found.items() if at not in turned}
    swings = _swings(plant)
    strays = np.where(swings == swings[0], *reference.swings[1:])

    def effect(sizes: Mapping[int, float]) -> Floats:
        return np.nan_to_num(fit.trial.predicted - where.links.read(where.undone(inputs, sizes)))

    def survey() -> Survey:
        linear = fit.linear
        shares = np.full(plant.unknowns.size, _LASTING)
        shares[plant.unknowns.nodes][plant.model.junction | (plant.reach > 0)] = shares[swings] = 1.0
        shares[nodes], shares[driven] = 0.0, now.free[driven] ** 2
        shares[plant.unknowns.nodes][plant.model.junction] *= reference.swings[0]
        shares[swings] *= strays
        shares[where.unknowns[np.array(list(turned), int) - len(where.nodes)]] = 0.0
        wander, rows, outflows = linear.survey(shares, np.r_[swings, where.unknowns], where.nodes)
        wander += np.diag(reference.drift * now.stated**2)
        swung, devices = np.split(rows, [len(swings)])
        # Head loss grows faster than flow. The slope halfway to a leak's size gives its whole effect.
        halves = {at: size / 2 for at, size in told.items() if at < len(where.nodes)}
        if halfway := halves and where.links.linearised(where.links.pack(where.undone(inputs, halves))):
            outflows = outflows_of(halfway)[where.nodes]
        # A fit that has yet to be told of a change bends the model to it, so only its demand is taken.
        point = now.start.copy()
        point[swings], point[driven] = fit.trial.point[swings], fit.trial.point[driven]
        state = where.links.pack(where.undone(plant.unknowns.inputs(fit.case, point), told))
        # A valve beside a shut link has no slope, and yet it may be the valve that was turned.
        devices = (
            where.links.slopes(state, where.unknowns)
            if where.switches(found)
            else devices / where.units[:, None]
        )
        signatures = np.vstack([outflows, devices], dtype=np.float32)
        for at, size in told.items():
            if len(where.nodes) <= at < len(signatures):  # a valve that is set low enough has no slope left
                signatures[at] = effect({at: size}) / size
        # A stated link may have been so all along, or its crew be late. One that was found must first end.
        if stated and not where.switches(found):
            effects = where.links.effects(state, list(stated))
            wander += _UNSURE**2 * effects.T @ effects + np.diag(_INEXACT**2 * (effects**2).sum(axis=0))
        pressure = (fit.trial.solution.head - plant.model.elevation)[where.nodes]
        return Survey(wander, (swung**2).sum(axis=0), signatures, state, pressure)

    booked: Floats | float = 0.0
    try:
        followed = driven.copy()
        followed[plant.unknowns.nodes] = plant.reach > 0
        point = np.where(followed, fit.trial.point, reference.mean * (now.free == 0))
        # The further that demand strays from the model's patterns, the more it is taken from the meters.
        point[swings] += (1 - 1 / strays) * (fit.trial.point - point)[swings]
        case = replace(case, demand=demand, commands=commands, lost=lost(reference.defects))
        drawn = try_point(plant, case, point).predicted
        if taken:
            leaking = replace(case, lost=summed([*case.lost.items(), *taken.items()]))
            booked = try_point(plant, leaking, point).predicted - drawn
        drawn = drawn + reference.offset + np.nan_to_num(now.datum)
    except EpanetError:
        drawn = np.full(len(blamable), np.nan)
    # A throttle's loss comes from its own flow meter, so the model cannot check that meter.
    own = plant.metering.of_flow & np.isin(plant.metering.element, list(case.throttles))
    drawn, blamable = np.where(fit.linear.blind | own, np.nan, drawn), blamable * ~own
    mode = fit.trial.solution.status.tobytes() + np.array(sorted(found)).tobytes()
    return Prediction(
        drawn, drawn, now.stated, blamable, mode, survey, found, effect(told) if told else 0.0, turned, booked
    )


def _swings(plant: Plant) -> Ints:
    """The unknowns for all demand, and for each district's."""
    unknowns = plant.unknowns
    swings: Ints = np.r_[unknowns.common_demand, unknowns.common_roughness + 1 : unknowns.size]
    return swings
