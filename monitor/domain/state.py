"""A network's estimated state. Values are in SI, with 95% bounds, and NaN where they cannot be observed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.corrections import Correction
from monitor.domain.findings import Report
from monitor.domain.wording import amount, name_some

Saved = Mapping[str, NDArray[Any]]  # numbers, booleans and text: `numpy.savez` stores them without pickle


def _no_floats() -> Floats:
    return np.empty(0)


def _no_ints() -> Ints:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, slots=True)
class Priors:
    """How far the model may be from the truth, as standard deviations. One left as `None` is learned."""

    demand: float | None = None  # of each node's demand
    common_demand: float | None = None  # of all demands together
    district_demand: float | None = None  # of a district's demands together
    roughness: float | None = None  # of each pipe's carrying capacity
    common_roughness: float | None = None  # of all pipes together
    reservoir_head: float | None = None  # m
    valve_setting: float | None = None  # m, for pressure valves
    pump_head: float | None = None  # of the head that a pump's curve gives
    meter_elevation: float | None = None  # m, for pressure meters
    memory_days: float = 7.0  # how long rows count for in what is learned; 0 learns nothing

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            if not 0 <= (getattr(self, name) or 0) < np.inf:
                raise ValueError(f"{name} must be zero or more, not {getattr(self, name)}")


@dataclass(frozen=True, slots=True)
class Layout:
    """What never changes. A linear model has only `states`, and a network has all the rest."""

    nodes: tuple[str, ...] = ()
    node_kinds: tuple[str, ...] = ()  # junction, reservoir or tank
    elevation: Floats = field(default_factory=_no_floats)
    coordinates: Floats = field(default_factory=_no_floats)  # x and y a row; NaN where the model has none
    links: tuple[str, ...] = ()
    link_kinds: tuple[str, ...] = ()  # pipe, cv, pump, prv, psv, pbv, fcv, tcv, gpv or pcv
    link_ends: Ints = field(default_factory=_no_ints)  # from and to a row, as positions in `nodes`
    length: Floats = field(default_factory=_no_floats)
    districts: tuple[str, ...] = ()  # each is named after its first tank, or else its first node
    node_district: Ints = field(default_factory=_no_ints)
    vertices: Floats = field(default_factory=_no_floats)  # the links' bends, in order, as x and y a row
    vertex_link: Ints = field(default_factory=_no_ints)  # the link of each, ascending
    crs: str = ""  # the system of the coordinates, where it is known
    gravity: float = 1.0  # specific: a metre of pressure is this many metres of water
    customers: Bools = field(default_factory=lambda: np.empty(0, dtype=bool))  # the nodes that draw water
    states: tuple[str, ...] = ()
    tank_area: Floats = field(default_factory=_no_floats)  # of each node that is a tank, in m²


@dataclass(frozen=True, slots=True)
class Bounded:
    estimate: Floats = field(default_factory=_no_floats)
    margin: Floats = field(default_factory=_no_floats)  # the bounds lie this far either side

    @property
    def lower(self) -> Floats:
        return self.estimate - self.margin

    @property
    def upper(self) -> Floats:
        return self.estimate + self.margin

    @classmethod
    def unknown(cls, count: int) -> "Bounded":
        return cls(np.full(count, np.nan), np.full(count, np.nan))


@dataclass(frozen=True, slots=True)
class MeterChecks:
    """An entry for each of the site's meters, in the units of `Rows`. NaN or false where one is not used."""

    expected: Bounded  # what it should read, by the other meters and the model; its own noise is included
    residual: Floats  # its distance from that, in standard deviations
    misfit: Floats  # its reading less the model's own prediction, before this row's fit
    checkable: Bools  # an error in it would show
    critical: Bools  # it is relied on, and only a huge error in it would show
    set_aside: Bools

    @classmethod
    def unknown(cls, count: int) -> "MeterChecks":
        nothing, no = np.full(count, np.nan), np.zeros(count, dtype=bool)
        return cls(Bounded.unknown(count), nothing, nothing.copy(), no, no.copy(), no.copy())


@dataclass(frozen=True, slots=True)
class Direction:
    """A weak direction, and what carries it. Shares are of its squared length, largest first."""

    value: float
    elements: tuple[str, ...]  # nodes, or a linear model's states
    shares: tuple[float, ...]
    tags: tuple[
        str, ...
    ] = ()  # for the measurement matrix: the meters that come nearest to repeating each other


@dataclass(frozen=True, slots=True)
class Observability:
    """Weakest first."""

    time: int  # of the row that it was computed from; it is not refreshed at every row
    measurement: tuple[Direction, ...]  # `value` is an eigenvalue of the matrix with unit rows; 1 is ideal
    posterior: tuple[Direction, ...]  # `value` is the standard deviation along it: of heads, in m


@dataclass(frozen=True, slots=True)
class Isolation:
    """What to shut to work on a pipe, and what that would do to the network as it stood at one row."""

    pipe: str
    time: int
    valves: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # that those valves are on
    cut_off: tuple[str, ...] = ()  # the nodes left without water
    demand: float = np.nan  # of their customers
    lowest_node: str = ""  # among the customers who still have water
    lowest_pressure: float = np.nan  # there, in m
    pressure_before: float = np.nan
    problem: str = ""  # why some or all of this is unknown

    @property
    def summary(self) -> str:
        if not self.valves:
            return f"Pipe {self.pipe} cannot be isolated: {self.problem or 'it is shut off already'}."
        shut = f"To isolate pipe {self.pipe}, shut {name_some(self.valves, 20)}."
        if self.problem:
            return f"{shut} The effect is unknown: {self.problem}."
        effect = (
            f"That cuts off {amount(1000 * self.demand, 'L/s')} of demand"
            if self.demand
            else "That cuts off no demand"
        )
        if not self.lowest_node:
            return f"{shut} {effect}, which is all of it."
        left = f"{self.lowest_pressure:.1f} m" if self.lowest_pressure >= 0 else "below zero"
        return (
            f"{shut} {effect}. The lowest pressure elsewhere is then {left}, at {self.lowest_node},"
            f" which had {self.pressure_before:.1f} m."
        )


@dataclass(frozen=True, slots=True)
class Estimate:
    """One row's result. Arrays follow the `Layout`. A withdrawn one has their shapes, and only NaN."""

    time: int
    meters: MeterChecks
    withdrawn: str | None = None  # the reason
    head: Bounded = field(default_factory=Bounded)  # m
    pressure: Bounded = field(default_factory=Bounded)  # m above the node, as EPANET gives it
    flow: Bounded = field(default_factory=Bounded)
    demand: Floats = field(default_factory=_no_floats)  # all that leaves each junction
    states: Bounded = field(default_factory=Bounded)  # of a linear model, in its own units
    island: Ints = field(default_factory=_no_ints)  # of each node or state; -1 where unobservable
    lowest: Bounded = field(default_factory=Bounded)  # each district's lowest pressure, in m
    lowest_node: Ints = field(default_factory=_no_ints)  # where that is; -1 where unknown
    chi2: float = np.nan  # of the meters in use
    dof: int = 0
    observability: Observability | None = None
    reports: tuple[Report, ...] = ()
    corrections: tuple[Correction, ...] = ()  # to the model, as learned so far; the estimate has them in it
    isolations: tuple[Isolation, ...] = ()  # of each open leak's likeliest pipe; the engine adds them


class Estimator(Protocol):
    """It has no clock and no I/O: the same rows give the same results."""

    @property
    def layout(self) -> Layout: ...

    def estimate(self, time: int, values: Floats, *, learn: bool = True) -> Estimate:
        """Take one row of `Rows`. Turn `learn` off while a leak is open, so that it never becomes normal."""

    def isolate(self, pipe: str) -> Isolation | None:
        """As of the latest row. None where there is no estimate, no valve or no such pipe."""

    def accept(self, cause: str) -> None:
        """Take a reported cause as normal. It is reported again only if it changes, or ends and returns."""

    def export(self) -> Saved:
        """What is carried from row to row, keyed by the names of elements and meters."""

    def restore(self, saved: Saved) -> None:
        """Take back what `export` gave. Whatever is no longer in the model or the meters table is dropped."""
