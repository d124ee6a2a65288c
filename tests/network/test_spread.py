"""The leak search's limits, on scores whose spread is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from monitor.network.leaks.angles import Angles, Sums, swing_misfit
from monitor.network.leaks.candidate import Suspect
from monitor.network.leaks.spread import Spread

from monitor.domain.times import HOUR

NORMAL, SHAPE = np.full((4, 1), 5.0), (2000, 4, 20)


def learn(spread, scores):
    """How many of the scores passed their limits."""
    passed = 0
    for each in np.abs(scores):
        limits = spread.limits(NORMAL, 2.0)
        passed += (each >= limits).sum()
        spread.learn(each, NORMAL, limits, HOUR)
    return passed


def test_only_the_score_that_strays_further_gets_a_higher_limit():
    spread, scores = Spread(20), np.random.default_rng(0).standard_normal(SHAPE)
    scores[:, :, 0] *= 2.5
    learn(spread, scores)
    limits = spread.limits(NORMAL, 2.0)
    assert limits[:, 0] / limits[:, 1] == pytest.approx(2.5, rel=0.1)
    assert ((limits[:, 1:] >= 5) & (limits[:, 1:] < 6.5)).all()


def test_heavy_tails_raise_the_limits_though_the_spread_is_as_assumed():
    spread, scores = Spread(20), np.random.default_rng(0).laplace(scale=0.5**0.5, size=SHAPE)
    assert (np.abs(scores) > 5).sum() > 100
    assert learn(spread, scores[:500]) < 10
    assert learn(spread, scores[500:]) <= 2


def test_a_growing_leak_raises_no_limit_while_it_grows_or_once_it_is_known():
    spread = Spread(20)
    assert learn(spread, np.linspace(1, 5.01, 200)[:, None, None] * np.ones(SHAPE[1:])) == 80
    spread.excuse()
    learn(spread, np.zeros((1, *SHAPE[1:])))
    assert (spread.limits(NORMAL, 2.0) == 5).all()


@pytest.mark.parametrize(
    ("size", "precision", "stands"), [(6.0, 1.0, True), (0.0, 1.0, False), (6.0, 0.01, True)]
)
def test_a_suspect_lapses_if_it_has_shrunk_but_not_if_it_is_only_harder_to_see(size, precision, stands):
    def angles(size, precision):
        return Angles(np.full((4, 1), size * precision), np.full((4, 1), precision), 0.0, 1)

    causes = SimpleNamespace(names=["n A"], restraint=np.full(1, 1e-12))
    scan, suspect = Sums(causes.restraint), Suspect(causes, 0, 0)
    scan.add(angles(6.0, 1.0), HOUR)
    suspect.begin(scan.totals, 0, 0)
    for _ in range(3):
        suspect.evidence.add(angles(size, precision), HOUR)
    suspect.weigh(np.array([[5.0], [5.0], [6.5], [9.0]]))
    assert suspect.stands is stands


def test_round_off_does_not_choose_among_nodes_that_tie():
    suspect = Suspect(SimpleNamespace(names=list("ABC"), restraint=np.full(3, 1e-12)), 0, 0)
    for noise in np.random.default_rng(0).normal(0, 1e-13, (20, 2, 3)):
        suspect.place[:] = np.array([[7.3], [1.1]]) * (1 + noise)
        assert suspect.alike().tolist() == [0, 1, 2]


def test_a_swing_in_demand_is_doubted_but_a_burst_cannot_hide_in_that():
    scatter, wander = 0.01 * np.eye(3), np.ones((3, 3))
    assert swing_misfit(np.array([1.0, 1.0, np.nan]), scatter, wander) == pytest.approx(0.08**2, rel=0.02)
    assert swing_misfit(np.array([1.0, -1.0, 0.0]), scatter, wander) == pytest.approx(0, abs=1e-12)
    assert swing_misfit(np.full(3, 1e3), scatter, wander) == pytest.approx(0.16**2)
