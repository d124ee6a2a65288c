"""The days so far, as means over periods that are the longer the older they are."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity
from monitor.domain.saved import Saved
from monitor.network.jacobian.sparsity import Workspace
from monitor.network.metering import Metering
from monitor.network.plant import Plant

SINGLE_DAYS = 5
_MOST = {1: SINGLE_DAYS, 2: 2, 4: 3, 8: 3, 16: 3, 32: 2, 64: 2}  # periods of each length: most of a year
_MOST_GAUGES, _MOST_TANKS, _MOST_SLOPES = 80, 20, 200_000  # the algebra among them is dense
_LEAK, _LARGEST_LEAK = 0.07, 0.005  # the usual size of a leak: a share of all demand, up to so many m³/s
_GROSS = 10.0  # standard deviations: the usual size of a change in a pipe or a device
_BIAS, _FAR = 0.1, 1000.0  # m
_LEAST_HEAD, _LEAST_FLOW = 0.002, 0.015  # m, and a share of the usual leak: no daily mean is more exact


class Frame:
    """What a period's arrays are of.

    Its rows are the gauges and then the tanks' filling. Its columns are nodes and links, each in units of
    the usual size of a change there. A large network has only some of each, evenly chosen.
    """

    def __init__(self, plant: Plant) -> None:
        model, metering, unknowns = plant.model, plant.metering, plant.unknowns
        levels = np.flatnonzero(metering.of_source & model.tank[metering.element * metering.of_source])
        levels = levels[np.unique(metering.element[levels], return_index=True)[1]]
        self.levels = _some(levels[model.area[metering.element[levels]] > 0], _MOST_TANKS)
        self.tanks = metering.element[self.levels]
        others = _some(np.flatnonzero(~metering.of_pressure), _MOST_GAUGES // 2)
        loggers = _some(np.flatnonzero(metering.of_pressure), _MOST_GAUGES - len(others))
        self.gauges: Ints = np.unique(np.r_[self.levels, others, loggers])
        self.of_head: Bools = np.r_[metering.of_head[self.gauges], np.zeros(len(self.tanks), bool)]

        inward = (model.end == self.tanks[:, None]) * 1.0 - (model.start == self.tanks[:, None])
        links = np.flatnonzero(inward.any(axis=0))
        self._plant, self._meters = plant, [metering.gauges[at] for at in self.gauges]
        self._meters += [Meter(model.links[at], Quantity.FLOW, element=model.links[at]) for at in links]
        self.mix = np.eye(len(self.of_head), len(self._meters))  # from the gauges of `plant`
        self.mix[len(self.gauges) :] = 0.0
        self.mix[len(self.gauges) :, len(self.gauges) :] = inward[:, links]

        self.leak = min(_LEAK * max(float(model.demands.base.clip(0).sum()), 1e-3), _LARGEST_LEAK)
        room = _MOST_SLOPES // max(len(self.of_head), 1) // 2
        self.nodes = _some(np.flatnonzero(model.junction), room)
        pipes = _some(np.flatnonzero(model.pipe), room)
        sources, devices = np.flatnonzero(~model.junction), np.flatnonzero(~model.pipe)
        self.columns: Ints = np.r_[self.nodes, len(model.nodes) + np.r_[pipes, devices], sources]
        counts = [len(self.nodes), len(pipes), len(devices), len(sources)]
        self.units = np.repeat([self.leak, _GROSS, _GROSS, _GROSS * unknowns.priors.reservoir_head], counts)
        self.of_node, self.of_pipe = (np.repeat(np.arange(4) == kind, counts) for kind in (0, 1))
        # Each column that is kept stands for those that are not.
        self.per_node = np.sqrt(model.junction.sum() / max(len(self.nodes), 1)) / self.leak
        self.per_pipe = np.sqrt(model.pipe.sum() / max(len(pipes), 1)) / _GROSS
        self.per_device = 1 / _GROSS
        self.biases = np.where(self.of_head, _BIAS, self.leak)
        self.least = np.where(self.of_head, _LEAST_HEAD, _LEAST_FLOW * self.leak)
        own = unknowns.district[:, None] == np.arange(unknowns.common_roughness + 1, unknowns.size)
        self.districts: Bools = np.column_stack([model.junction, own])  # nodes by: all, and each district

    @cached_property
    def plant(self) -> Plant:
        """With these gauges, and one on each link of a tank."""
        plant, metering = self._plant, Metering(self._plant.model, self._meters, None)
        return replace(plant, metering=metering, space=Workspace(plant.model, metering, plant.unknowns))

    def distances(self, some: Ints, others: Ints) -> Floats:
        """Along the pipes, between the nodes of these columns."""
        distances: Floats = dijkstra(self._mains, False, self.columns[some], limit=_FAR)[
            :, self.columns[others]
        ]
        return distances.clip(max=_FAR)

    @cached_property
    def _mains(self) -> "csr_array[np.float64]":
        model = self._plant.model
        return csr_array((model.length.clip(1e-3), (model.start, model.end)), (len(model.nodes),) * 2)

    def at_nodes(self, leaks: Floats) -> dict[int, float]:
        """In m³/s, from sizes by column."""
        return {int(self.columns[at]): float(leaks[at] * self.leak) for at in np.flatnonzero(leaks)}


def _some(among: Ints, most: int) -> Ints:
    return among if len(among) <= most else among[np.linspace(0, len(among) - 1, most).astype(int)]


@dataclass(frozen=True, slots=True)
class Period:
    days: Ints
    left: Floats  # the readings, less the model with its usual demand and no leak
    seen: Floats  # the share of its days on which each was read
    noise: Floats  # the variance that the meters table gives a day's mean
    slopes: Floats  # rows by columns
    swings: Floats  # rows by districts: what twice the demand does
    usual: Floats  # the demand at each of the columns' nodes
    free: Floats  # the covariance that comes of levels and settings that follow their meters
    solved_with: Floats  # these leaks, by column
    slip: Floats  # how far `left` has been moved since, to follow the links that were learned to be shut

    def joined(self, later: Self) -> Self:
        share = len(self.days) / (len(self.days) + len(later.days))
        names = [each.name for each in fields(self)][1:]
        means = {name: share * getattr(self, name) + (1 - share) * getattr(later, name) for name in names}
        left = share * self.seen * self.left + (1 - share) * later.seen * later.left
        return type(self)(np.r_[self.days, later.days], **means | {"left": left / means["seen"].clip(1e-9)})

    def save(self) -> Saved:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def aged(periods: Sequence[Period]) -> list[Period]:
    """The oldest two of any length that has too many become one, and at last the oldest is dropped."""
    kept = list(periods)
    for length, most in _MOST.items():
        alike = [at for at, each in enumerate(kept) if len(each.days) == length]
        if len(alike) > most:
            first = alike[0]
            kept[first : first + 2] = (
                [kept[first].joined(kept[first + 1])] if 2 * length in _MOST else kept[1:2]
            )
    return kept


class Window:
    """The periods together. A vector has each one's rows in turn."""

    def __init__(self, frame: Frame, periods: Sequence[Period]) -> None:
        self.frame, self.periods = frame, periods
        self.days: Ints = np.concatenate([each.days for each in periods])
        self.lengths = np.array([len(each.days) for each in periods])
        self.firsts = self.days[self.lengths.cumsum() - self.lengths]
        self.middles = self.mean(self.days + 0.5)
        self.left, self.seen, self.solved_with = map(self.stack, ("left", "seen", "solved_with"))
        biases = np.broadcast_to(np.diag(frame.biases), (*self.left.shape, len(frame.biases)))
        # A change is at a node, a link or a source, or else in a gauge.
        self.signatures: Floats = np.concatenate([self.stack("slopes"), biases], axis=2)
        self.today = int(self.days[-1])

    def stack(self, name: str) -> Floats:
        return np.array([getattr(each, name) for each in self.periods])

    def mean(self, daily: NDArray[Any]) -> Floats:
        """Over each period, of the last axis."""
        mean: Floats = np.add.reduceat(daily * 1.0, self.lengths.cumsum() - self.lengths, -1) / self.lengths
        return mean

    @cached_property
    def typical(self) -> tuple[Floats, Floats]:
        """The latest signatures, and how much stronger each period's were at each gauge."""
        latest = self.signatures[-SINGLE_DAYS:].mean(axis=0)
        nodes = latest[:, : len(self.frame.nodes)]
        ratios = (self.signatures[:, :, : nodes.shape[1]] * nodes).sum(axis=2) / (nodes**2).sum(axis=1).clip(
            1e-30
        )
        return latest, np.where(self.frame.of_head & (ratios > 0), ratios, 1.0)
