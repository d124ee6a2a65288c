"""Whether a link shut or opened explains a change: every link is screened, and the best few are solved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.diagnosis.directions.likelihood import Hypotheses
from monitor.diagnosis.source import Observation
from monitor.diagnosis.tuning import AT_ONCE_PRICE, MISFIT, RARE_PRICE, WOBBLE
from monitor.domain.arrays import Floats, Ints, Singles
from monitor.network.residuals.places import SOLVED_WITHIN, Places

_SCREENED, _SOLVED = 64, 20  # links: at the plainest state, and at the others
_WORTH_SOLVING = 0.8  # of what the best other signature explains, as a direction is only how an effect begins


def with_links(
    where: Places, observations: Sequence[Observation], states: Sequence[Singles], scale: Floats
) -> list[Observation]:
    """Each observation is of one state. They get the best links' signatures, or are dropped if none fits."""
    first, links, switched = where.surveyed, where.links, where.switched
    others = np.array(
        [_explained(each, np.vstack([each.signatures, np.eye(len(scale))])) for each in observations]
    )
    # One that cannot pay the price of its place is no answer, and none is plain where all else is so faint.
    rival, price = others.sum(axis=0).max(), 2 * where.candidates.price[-1]
    if rival < price:
        return []
    pairs = zip(observations, states, strict=True)
    explained = np.sum(
        [_explained(each, links.directions(state)[switched] * scale) for each, state in pairs], axis=0
    )
    best = np.argsort(-explained, kind="stable")[:_SCREENED]
    best = best[explained[best] > max(_WORTH_SOLVING * rival, price)]
    if not len(best):
        return []
    plainest = int(np.argmax(others.max(axis=1)))

    def fittest(some: Ints) -> Ints:
        effects = links.effects(states[plainest], switched[some].tolist()) * scale
        return some[
            np.argsort(-_explained(observations[plainest], effects, SOLVED_WITHIN), kind="stable")[:_SOLVED]
        ]

    best = fittest(best)
    beside = links.in_line(states[plainest], int(switched[best[0]]))[:_SOLVED]
    if len(more := np.setdiff1d(np.flatnonzero(np.isin(switched, beside)), best)):
        best = fittest(np.r_[best, more])
    tried = []
    for each, state in zip(observations, states, strict=True):
        solved = np.zeros((best.max() + 1, len(scale)))
        solved[best] = links.effects(state, switched[best].tolist()) * scale
        tried.append(replace(each, signatures=np.vstack([each.signatures, solved])))
    hypotheses = Hypotheses(tried, where.candidates.first(len(tried[0].signatures)))
    odds = hypotheses.weigh(np.zeros(len(hypotheses.row), bool)).odds
    return tried if odds[hypotheses.row >= len(scale) + first].max() > odds.max() - AT_ONCE_PRICE else []


def odds_of_ends(observation: Observation, effects: Floats) -> Floats:
    """That each of these effects has ceased. Its size and place are known, as those of its rivals are not."""
    rivals = np.vstack([observation.signatures, np.eye(len(observation.residual))])
    own, best = (
        _explained(observation, -effects, within=2 * WOBBLE, signed=True),
        _explained(observation, rivals).max(),
    )
    return np.where(own > _WORTH_SOLVING * best - 2 * RARE_PRICE, own / 2, 0.0).clip(0)


def _explained(
    observation: Observation, signatures: Floats, within: float = 0.0, signed: bool = False
) -> Floats:
    """The χ² that each takes away: at any size, or at one `within` so much of ±1, or of 1 if `signed`."""
    seen = np.isfinite(observation.residual)
    residual = observation.residual[seen]
    root = np.linalg.cholesky(observation.covariance[np.ix_(seen, seen)] + np.diag((MISFIT * residual) ** 2))
    whitener = np.linalg.inv(root).T
    white = signatures.compress(seen, axis=1) @ whitener
    along, length = white @ (residual @ whitener), np.einsum("ij,ij->i", white, white) + 1e-300
    along = along if signed else np.abs(along)
    size = np.clip(along / length, 1 - within, 1 + within) if within else along / length
    explained: Floats = size * (2 * along - size * length)
    return explained
