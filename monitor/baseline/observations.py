"""A change as the baseline sees it, and the signatures that it has learned for leaks."""

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.falls import BEFORE
from monitor.diagnosis.source import Candidates, Observation
from monitor.diagnosis.tuning import CLIP, METER_PRICE, MISFIT, RARE_PRICE, SYSTEMATIC, UNDERRATED
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.averages import mean

_FELT = 0.15  # of a meter's spread, that an inlet's spread must account for
_CLOSE = 4.0  # times a logger's fall for the same water spread over its district
_STEPS = 2000  # of history, that are sampled
_ROWS = 6  # that are looked at one by one


def leak_signatures(baseline: Baseline) -> tuple[Candidates, Floats]:
    """More water through each inlet, spread over its district. Less likely, it is so near the inlet that no
    pressure falls, or close to one logger, or it comes through a second inlet too.
    """
    design, routine = baseline.design, baseline.routine
    inlets = np.flatnonzero(design.inflows & design.ready)
    flows = routine.carried[:, inlets] * baseline.outward[inlets, None]
    drawn = flows @ routine.drawn
    spread, shared = flows + drawn * (np.abs(drawn) * routine.sd[inlets, None] > _FELT * routine.sd)
    near = np.where(design.layout.storage, spread, flows[0])
    inlet, logger = np.nonzero(spread < near)
    close = spread[inlet]
    close[np.arange(len(close)), logger] *= _CLOSE
    others, of = np.vstack([near, shared, close]), np.r_[np.tile(np.arange(len(inlets)), 2), inlet]
    differs = (others != spread[of]).any(axis=1)
    lead, signatures = np.r_[inlets, inlets[of[differs]]], np.vstack([spread, others[differs]])
    signatures, count = signatures * design.scale / design.scale[lead, None], len(lead)
    price = np.log(len(design.scale)) - 1 + (RARE_PRICE + 1) * (np.arange(count) >= len(inlets))
    # History does not show how tanks share a leak, so one's flow alone is as likely a leak as an error.
    alone = np.r_[np.zeros(len(inlets), bool), (np.arange(len(of)) < len(inlets))[differs]]
    price[alone & baseline.two_way[lead]] = np.log(len(design.scale)) + METER_PRICE
    every = np.ones(count, bool)
    candidates = Candidates([""] * count, every, lead, price, np.zeros(count), ~every)
    return candidates, signatures


def observe(baseline: Baseline, values: Floats, local: Ints, follows: Bools, onset: int) -> list[Observation]:
    """A few rows alone, each under its own pumps, for what is plain but of any shape. Then the step in the
    mean at the onset, for what is faint or among meters that wander: first with tanks' filling, which tells
    whether water has really gone, and then with their levels.
    """
    scale, storage, filling = (
        baseline.design.scale,
        baseline.design.layout.storage,
        leak_signatures(baseline)[1],
    )
    (departures, routine), states = baseline.departures(values, local, follows)
    rows, signatures = np.unique(np.linspace(len(values) - 1, onset, _ROWS).astype(int)), filling * ~storage
    covariances = baseline.relations.covariances(states[rows])
    seen = [
        (departures[row], own * UNDERRATED, signatures) for row, own in zip(rows, covariances, strict=True)
    ]
    usual, after = np.mean(covariances, axis=0), len(values) - onset
    before = min(max(BEFORE, 2 * after), onset)
    for view, series in [(1, routine), (0, departures)][0 if storage.any() else 1 :]:
        noise = (
            np.diag(usual.diagonal() * ~storage + baseline.routine.sd**2 * storage) * MISFIT
            if view
            else usual
        )
        covariance = _of_steps(baseline, baseline.past_sums[view], after, before, noise)
        step = mean(series[onset:], 0) - (mean(series[onset - before : onset], 0) if before else 0)
        seen.append((step, covariance, filling if view else signatures))
    return [
        Observation(each * scale, covariance * np.outer(scale, scale), known)
        for each, covariance, known in seen
    ]


def _of_steps(baseline: Baseline, sums: Floats, after: int, before: int, usual: Floats) -> Floats:
    """The covariance of such steps in history. It has seen few long ones, so rows' noise is added to it."""
    stride = baseline.history.stride
    later, earlier = (
        min(max(min(rows, BEFORE), rows // stride), len(sums) // 8 + 1) for rows in (after, before)
    )
    ends = np.arange(later + earlier, len(sums), len(sums) // _STEPS + 1)
    steps = (sums[ends] - sums[ends - later]) / later
    steps -= (sums[ends - later] - sums[ends - later - earlier]) / max(earlier, 1)
    bound = CLIP * np.abs(steps).mean(axis=0)
    steps, few = steps.clip(-bound, bound), min(sums.shape[1] * (later + earlier) / len(sums), 1.0)
    floor = np.diag(SYSTEMATIC**2 * baseline.design.layout.floor[: sums.shape[1]])
    covariance: Floats = steps.T @ steps / len(steps) * (1 + few) + usual * (few + 1 / BEFORE) / after**0.5
    return covariance + floor
