"""Two ways to choose new meters: the paper's, and the greatest fall in variance."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.estimation.observability import dominant
from monitor.network.placement.layouts import Layouts, Posterior, head_variance
from monitor.spatial import add_missing

_EXCHANGE_PASSES = 3
_KNOWN = 1e-7  # of the largest variance: a direction with less needs no meter


@dataclass(frozen=True, slots=True)
class _Layout:
    """Some meters in place, with an entry for each instant."""

    posteriors: list[Posterior]
    squares: list[Floats]  # of each state's covariance with the reduced heads, summed

    @property
    def chosen(self) -> tuple[int, ...]:
        return self.posteriors[0].chosen

    def gains(self) -> Floats:
        """The fall in the heads' summed variance that a meter on each state would bring."""
        return _weighed(self.posteriors, self.squares)


class Rules:
    """The heads are reduced to the directions that hold nearly all of their variance."""

    def __init__(self, layouts: Layouts, candidates: Ints, count: int) -> None:
        self._layouts, self._candidates, self._count = layouts, candidates, count
        self._counted = np.array([each.counted for each in layouts.instants])
        variances, self._basis = dominant(self._summed, self._counted.shape[1], 96 + 3 * count, 3)
        # Along each of those that is not yet as good as known, as a mean over the day.
        self._variances = variances[variances > _KNOWN * variances[0]] / len(self._counted)
        self._rows, squares = np.zeros((len(candidates), len(self._variances))), []
        for instant in layouts.instants:
            cross = instant.with_heads(self._basis)
            self._rows += cross[candidates, : len(self._variances)]
            squares.append(np.einsum("ij,ij->i", cross, cross))
            del cross  # on a large network, two at once would be much of the memory in use
        self._rows /= self._variances * len(self._counted)  # each candidate's row of M, on the reduced heads
        self._empty = _Layout(layouts.start(), squares)

    def by_direction(self) -> list[int]:
        """The paper's rule: find the least observed direction, add the meter nearest to it, and repeat."""
        instants, rows, variances = self._layouts.instants, self._rows, self._variances
        # What the reduced heads do not explain of a reading is as good as noise.
        whole = np.mean([each.variance[self._candidates] for each in instants], axis=0)
        unexplained = np.maximum(whole - np.einsum("ij,ij,j->i", rows, rows, variances), 0.0)
        noise = np.median([each.noise[self._candidates] for each in instants], axis=0)
        rows = rows / np.sqrt(noise + unexplained)[:, None]
        added = add_missing(np.diag(variances**-0.5), rows.T, self._count, weighted=True)
        return [int(self._candidates[each.candidate]) for each in added]

    def by_variance(self) -> list[int]:
        """Add the meter that lowers the variance most, repeat, then swap any that has become poor."""
        layout = first = self._greedy(self._candidates)
        for _ in range(_EXCHANGE_PASSES):
            before = layout
            for state in before.chosen:
                rest = self._toggled(layout, state)
                if (best := _best(rest.gains(), self._candidates, rest.chosen)) != state:
                    swapped = self._toggled(rest, best)
                    layout = min(layout, swapped, key=lambda each: head_variance(each.posteriors))
            if layout is before:
                break
        return list((layout if layout is first else self._greedy(np.sort(layout.chosen))).chosen)

    def _greedy(self, candidates: Ints) -> _Layout:
        layout = self._empty
        for _ in range(self._count):
            layout = self._toggled(layout, _best(layout.gains(), candidates, layout.chosen))
        return layout

    def _toggled(self, layout: _Layout, state: int) -> _Layout:
        posteriors, changes, reduced, spreads = self._toggle(layout.posteriors, state)
        directions, squares = reduced @ self._basis.T * self._counted, []
        for at, before in enumerate(layout.posteriors):
            share, overlap = changes[at] / spreads[at], before.covariance(directions[at])
            squares.append(layout.squares[at] + share * (share * (reduced[at] @ reduced[at]) - 2 * overlap))
        return _Layout(posteriors, squares)

    def _toggle(self, before: list[Posterior], state: int) -> tuple[list[Posterior], Floats, Floats, Floats]:
        """What `Posterior.toggled` gives for each instant, with the changes to the reduced heads."""
        after, changes, spreads = zip(*(each.toggled(state) for each in before), strict=True)
        change = np.array(changes)
        reduced = change[:, : len(self._basis)] * self._counted @ self._basis
        return list(after), change, reduced, np.array(spreads)

    def _summed(self, weights: Floats) -> Floats:
        total = np.zeros_like(weights)
        for each in self._layouts.instants:
            total += each.with_heads(weights)[: len(total)] * each.counted[:, None]
        return total


def _weighed(posteriors: list[Posterior], squares: list[Floats]) -> Floats:
    """Each state's squared covariances, over the variance of a meter's reading there, summed."""
    spreads = [np.maximum(each.variance, 0.0) + each.instant.noise for each in posteriors]
    total: Floats = np.sum(np.divide(squares, spreads), axis=0)
    return total


def _best(scores: Floats, candidates: Ints, chosen: tuple[int, ...]) -> int:
    scores[list(chosen)] = -np.inf
    return int(candidates[scores[candidates].argmax()])
