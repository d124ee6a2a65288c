"""Where the town's meters go: first where a utility would put them, then anywhere."""

from collections.abc import Iterator
from itertools import chain, count, cycle, islice, zip_longest

import numpy as np

from monitor.domain.errors import InputError
from monitor.domain.meters import Meter
from simulators.meters import make_meter
from simulators.town.plan import Plan
from simulators.town.zone import Zone

_LOGGERS_A_DISTRICT = 4
_PRESSURE_SIGMAS = {"m": 0.05, "bar": 0.005, "kPa": 0.5, "psi": 0.08}  # by unit
_FLOW_UNITS = {"L/s": 1.0, "m3/h": 3.6}  # in one L/s


def choose_meters(plan: Plan, zones: list[Zone], wanted: int, rng: np.random.Generator) -> tuple[Meter, ...]:
    """The zones take turns, so that each has its feeds metered before any has a second logger."""
    turns = zip_longest(*(_zone_meters(plan, zone, rng) for zone in zones))
    meters = list(islice(filter(None, chain.from_iterable(turns)), wanted))
    if len(meters) < wanted:
        raise InputError(
            f"{len(plan.nodes)} nodes have room for only {len(meters)} meters: ask for more nodes"
        )
    return tuple(sorted(meters, key=lambda meter: meter.group))


def _zone_meters(plan: Plan, zone: Zone, rng: np.random.Generator) -> Iterator[Meter]:
    prefix, group = zone.prefix, zone.prefix.rstrip("_") or "town"
    flow_units, pressure_units = cycle(_FLOW_UNITS), cycle(_PRESSURE_SIGMAS)

    def flow(tag: str, quantity: str, element: str, usual: float) -> Meter:
        unit = next(flow_units)
        return make_meter(
            tag, quantity, unit, element, float(f"{0.01 * usual * _FLOW_UNITS[unit]:.1g}"), group
        )

    def pressure(tag: str, junction: str) -> Meter:
        unit = next(pressure_units)
        return make_meter(tag, "pressure", unit, junction, _PRESSURE_SIGMAS[unit], group)

    for name, (pipe, usual) in zone.feeds.items():
        yield flow(f"{prefix}{name}_FLOW", "flow", pipe, usual)
    for tank in zone.tanks:
        yield make_meter(f"{tank}_LEVEL", "level", "m", tank, 0.01, group)
    for pump in zone.pumps:
        yield make_meter(f"{pump}_STATUS", "status", "", pump, None, group)
    for name, junction in zone.outlets.items():
        yield pressure(f"{prefix}{name}_PRESSURE", junction)

    spread = {name: _far_apart(plan, junctions) for name, junctions in zone.districts.items()}
    streets = {junction for junctions in zone.districts.values() for junction in junctions}
    pipes = [name for name, ends in plan.links.items() if streets.issuperset(ends)]
    spare_pipes, customers = rng.permutation(pipes).tolist(), rng.permutation(sorted(streets)).tolist()
    for number in count(1):
        loggers = [(name, order[number - 1]) for name, order in spread.items() if number <= len(order)]
        if not loggers:
            return
        for name, junction in loggers:
            yield pressure(f"{prefix}{name}_PRESSURE{number}", junction)
        if number >= _LOGGERS_A_DISTRICT:
            for pipe in (spare_pipes.pop(), spare_pipes.pop()):
                yield flow(f"{pipe}_FLOW", "flow", pipe, 3.0)
            customer = customers.pop()
            yield flow(f"{customer}_DEMAND", "demand", customer, plan.nodes[customer].demand)


def _far_apart(plan: Plan, junctions: list[str]) -> list[str]:
    """The junctions, from the outermost, each as far as it can be from those before it."""
    places = np.array([plan.place(junction) for junction in junctions])
    order, gap = [len(places) - 1], np.full(len(places), np.inf)
    while len(order) < len(places):
        gap = np.minimum(gap, np.linalg.norm(places - places[order[-1]], axis=1))
        order.append(int(np.argmax(gap)))
    return [junctions[position] for position in order]
