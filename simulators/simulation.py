"""Steps any EPANET model through time, with noisy demand, leaks, meters and their faults."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import MINUTE, SECOND, to_instant
from simulators.faults import Fault, inject
from simulators.hydraulics import Hydraulics
from simulators.leaks import Leak
from simulators.meters import Instruments
from simulators.operations import Operation
from simulators.variation import DemandFactors, Variation, lognormal

START = to_instant(datetime(2024, 1, 1, tzinfo=UTC))  # a Monday
STEP = 5 * MINUTE
_CELLS_AT_ONCE = 100_000  # bounds the memory for demands, and the time that one block takes
_ON_LINKS = (Quantity.FLOW, Quantity.STATUS, Quantity.SPEED)


@dataclass(frozen=True, slots=True)
class Block:
    """Successive rows of a simulation."""

    time: Ints
    readings: Floats  # a column a meter, in its own unit, with noise and faults; NaN in a dropout
    true: Floats  # what perfect meters would show
    leaks: Floats  # a column a leak, in L/s
    heads: Floats  # a column a node, in m; no columns unless states were asked for
    flows: Floats  # a column a link, in L/s; likewise

    def batch(self, source: str = "simulation") -> Readings:
        """The readings as the engine and the player take them."""
        rows, meters = self.readings.shape
        return Readings(
            source, np.tile(np.arange(meters), rows), np.repeat(self.time, meters), self.readings.ravel()
        )


class Simulation:
    """The same seed gives the same demands and noise, whatever the leaks, faults and block sizes."""

    def __init__(
        self,
        inp: Path,
        meters: Sequence[Meter],
        *,
        seed: int = 0,
        start: int = START,
        step: int = STEP,
        variation: Variation | None = None,
        leaks: Iterable[Leak] = (),
        faults: Iterable[Fault] = (),
    ) -> None:
        if step < SECOND or step % SECOND:
            raise InputError("EPANET steps in whole seconds: give a step such as 1s or 5m")
        variation = variation or Variation()
        self.meters, self.step = tuple(meters), step
        self.tags = tuple(meter.tag for meter in meters)
        self.time = start  # of the next row
        self._model = model = Hydraulics(inp)
        self.nodes, self.links = model.nodes, model.links
        self.elevations = model.elevations
        self._node_positions = {name: position for position, name in enumerate(self.nodes)}

        roughness, demand, noise = np.random.default_rng(seed).spawn(3)
        model.scale_roughness(lognormal(variation.roughness, roughness.standard_normal(len(self.links))))
        self._demand_factors = DemandFactors(model.junctions, variation, step, demand)
        self._instruments = Instruments(meters, noise)
        self._wire_meters()

        self.leaks: tuple[Leak, ...] = ()
        self.faults: tuple[Fault, ...] = ()
        self._operations: dict[Operation, bool] = {}  # whether each is in force
        self._full_holes: dict[int, float] = {}  # by the leak's position, once it has opened
        self._last_readings: Floats | None = None
        self.add(*leaks, *faults)

    def add(self, *incidents: Leak | Fault | Operation) -> None:
        """Schedule leaks, faults and operations, before or during a run."""
        for incident in incidents:
            if isinstance(incident, Fault):
                incident.columns(self.tags)
                self.faults += (incident,)
            elif isinstance(incident, Operation):
                if incident.link not in self.links:
                    raise InputError(f"the model has no link called {incident.link!r}")
                self._operations[incident] = False
            elif self._node_positions.get(incident.node, len(self.nodes)) < self._model.junctions:
                self.leaks += (incident,)
            else:
                raise InputError(f"a leak needs a junction, and the model has none called {incident.node!r}")

    def run(self, duration: int, *, states: bool = False) -> Block:
        """The next `duration` as one block; with `states`, every head and flow too."""
        time = np.arange(self.time, self.time + duration, self.step, dtype=np.int64)
        true = np.empty((len(time), len(self.meters)))
        leaks = self.leaks  # another thread may add one meanwhile
        lost = np.zeros((len(time), len(leaks)))
        heads = np.empty((len(time), len(self.nodes) if states else 0))
        flows = np.empty((len(time), len(self.links) if states else 0))
        for row, (model_time, demands) in enumerate(self._demands(time)):
            lost[row] = self._solve(model_time, demands, leaks)
            for columns, read, elements in self._probes:
                true[row, columns] = read()[elements]
            if states:
                heads[row], flows[row] = self._model.heads(), self._model.flows() * 1000
            self._model.advance(self.step // SECOND)
            self.time += self.step
        true = (true - self._datum) * self._gain
        readings = inject(time, self._instruments.read(true), self.tags, self.faults, self._last_readings)
        if len(time):
            self._last_readings = readings[-1].copy()
        return Block(time, readings, true, lost, heads, flows)

    def stream(
        self, duration: int | None = None, *, rows: int | None = None, states: bool = False
    ) -> Iterator[Block]:
        """Blocks of `rows` rows, for `duration` or without end."""
        span = (rows or self._rows_at_once) * self.step
        end = None if duration is None else self.time + duration
        while end is None or self.time < end:
            yield self.run(span if end is None else min(span, end - self.time), states=states)

    @property
    def _rows_at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // len(self.nodes))

    def _demands(self, time: Ints) -> Iterator[tuple[int, Floats]]:
        for first in range(0, len(time), self._rows_at_once):
            part = time[first : first + self._rows_at_once]
            model_time = self._model.model_time(part)
            factors = self._demand_factors.next(part.astype(np.float64))
            yield from zip(model_time.tolist(), factors * self._model.model_demands(model_time), strict=True)

    def _solve(self, model_time: int, demands: Floats, leaks: Sequence[Leak]) -> list[float]:
        """Solve the present step with its leaks, and give each leak's flow in L/s."""
        model = self._model
        for operation, in_force in list(self._operations.items()):
            if operation.lasts(self.time) != in_force:
                model.operate(self.links.index(operation.link), operation.size, back=in_force)
                self._operations[operation] = not in_force
        holes = [0.0] * len(leaks)
        at_junctions: dict[int, float] = {}
        for number, leak in enumerate(leaks):
            opening = leak.opening(self.time)
            if opening and number not in self._full_holes:
                model.solve(model_time, demands)
                self._full_holes[number] = leak.size / 1000 / self._outflow_per_hole(leak, least_pressure=1.0)
            if number in self._full_holes:
                holes[number] = opening * self._full_holes[number]
                junction = self._node_positions[leak.node]
                at_junctions[junction] = at_junctions.get(junction, 0.0) + holes[number]
        for junction, hole in at_junctions.items():
            model.set_hole(junction, hole)
        model.solve(model_time, demands)
        return [
            hole and 1000 * hole * self._outflow_per_hole(leak)
            for hole, leak in zip(holes, leaks, strict=True)
        ]

    def _outflow_per_hole(self, leak: Leak, least_pressure: float = 0.0) -> float:
        junction = self._node_positions[leak.node]
        pressure = max(self._model.heads()[junction] - self.elevations[junction], least_pressure)
        return float(pressure**self._model.emitter_exponent)

    def _wire_meters(self) -> None:
        """Work out where each meter reads, and its datum and gain from the model's SI."""
        model = self._model
        readers: dict[Quantity, Callable[[], Floats]] = {
            Quantity.PRESSURE: model.heads,
            Quantity.HEAD: model.heads,
            Quantity.LEVEL: model.heads,
            Quantity.DEMAND: model.demands,
            Quantity.FLOW: model.flows,
            Quantity.STATUS: model.statuses,
            Quantity.SPEED: model.speeds,
        }
        link_positions = {name: position for position, name in enumerate(self.links)}
        self._datum = np.zeros(len(self.meters))
        self._gain = np.array([1 / meter.to_si for meter in self.meters])
        wiring: dict[Callable[[], Floats], list[tuple[int, int]]] = {}
        for column, meter in enumerate(self.meters):
            on_link = meter.quantity in _ON_LINKS
            element = (link_positions if on_link else self._node_positions).get(meter.element)
            if meter.quantity not in readers:
                raise InputError(f"{meter.tag}: only {', '.join(readers)} meters can be simulated")
            if element is None:
                kind = "link" if on_link else "node"
                raise InputError(f"{meter.tag}: the model has no {kind} called {meter.element!r}")
            wiring.setdefault(readers[meter.quantity], []).append((column, element))
            if meter.quantity in (Quantity.PRESSURE, Quantity.LEVEL):
                self._datum[column] = self.elevations[element]
            if meter.quantity is Quantity.PRESSURE:
                self._gain[column] *= PASCALS_PER_METRE * model.gravity
        self._probes = [
            (np.array(pairs)[:, 0], read, np.array(pairs)[:, 1]) for read, pairs in wiring.items()
        ]
