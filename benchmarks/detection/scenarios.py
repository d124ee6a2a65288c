"""Two or three overlapping causes on a network, drawn from a seed, and the events that they raise."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.detection.networks import STEP, District, Network, network
from benchmarks.detection.runs import METER_KINDS, Table, new_engine, run
from monitor.domain.arrays import Floats
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.meters import Meter, Quantity
from monitor.domain.saved import Saved
from monitor.domain.times import DAY
from simulators.faults import Fault, inject
from simulators.leaks import Leak
from simulators.simulation import START

_A_DAY = DAY // STEP
_LEARNED = 15 * _A_DAY  # rows that every scenario shares
_LEAKS, _ENDING = 0.3, 0.85  # shares of the causes
_DRAWS = 1000
_CODES = (-9999.0, 9999.0, 32767.0, 65535.0)


@dataclass(frozen=True)
class Cause:
    """`start` and `end` are those of its effect: a reversed meter on a still pipe has none yet."""

    kind: Kind
    meters: tuple[str, ...]  # the faulty ones, or a leak's inlets
    start: int
    end: int | None
    incident: Fault | Leak
    district: District | None = None

    def is_placed_by(self, found: Finding) -> bool:
        if self.district is None:
            return bool(found.meters) and found.meters[0] in self.meters
        if found.area.nodes:
            return bool(self.district.holds[found.elements[0]])
        return bool(found.meters) and found.meters[0] in (*self.meters, *self.district.gauges)

    def is_named_by(self, found: Finding) -> bool:
        return found.kind is self.kind and self.is_placed_by(found)


@dataclass(frozen=True)
class Trial:
    causes: list[Cause]
    changes: list[Event]  # but for no_data, and events that were open beforehand

    @property
    def events(self) -> list[Event]:
        return list({event.id: event for event in self.changes}.values())


def run_scenario(name: str, seed: int, modelled: bool) -> Trial:
    """The causes depend on the network and the seed alone."""
    site = network(name)
    causes, table = draw_scenario(site, seed)
    saved, before = _learn(name, modelled)
    changes = run(table, new_engine(table, model=site.inp if modelled else None, saved=saved)).changes
    return Trial(causes, [event for event in changes if event.id not in before])


def draw_scenario(site: Network, seed: int) -> tuple[list[Cause], Table]:
    """The table goes on from the learned rows until a day after the last cause's end."""
    rng = np.random.default_rng([seed, *site.name.encode()])
    first = _LEARNED + int(rng.integers(_A_DAY // 8, 2 * _A_DAY))
    lags = [0 if rng.random() < 0.2 else int(rng.integers(1, _A_DAY + 1)) for _ in range(rng.integers(1, 3))]
    starts = [first, *(first + lag for lag in lags)]
    ends = [max(starts) + int(rng.integers(_A_DAY // 2, 2 * _A_DAY)) for _ in starts]
    spans = [
        (START + start * STEP, START + end * STEP if rng.random() < _ENDING else None)
        for start, end in zip(starts, ends, strict=True)
    ]
    causes: list[Cause] = []
    districts, others = [site.districts[at] for at in rng.permutation(len(site.districts))], []
    for span in spans:
        if rng.random() < _LEAKS and districts:
            district = districts.pop()
            size = round(float(rng.uniform(0.2, 0.6) * district.use), 2)
            leak = Leak(str(rng.choice(district.junctions)), size, *span)
            causes.append(Cause(Kind.LEAK, district.inlets, *span, leak, district))
        else:
            others.append(span)
    table = site.table([cause.incident for cause in causes if isinstance(cause.incident, Leak)])
    table = table.rows(slice(_LEARNED, max(ends) + _A_DAY))
    for start, end in others:
        causes.append(_draw_fault(rng, table, start, end, {tag for cause in causes for tag in cause.meters}))
    faults = [cause.incident for cause in causes if isinstance(cause.incident, Fault)]
    faulty = replace(table, values=inject(table.time, table.values, table.tags, faults))
    return sorted(causes, key=lambda cause: cause.start), faulty


def _draw_fault(
    rng: np.random.Generator, table: Table, start: int, end: int | None, taken: set[str]
) -> Cause:
    """It is drawn again until it is plain in most of its rows, and as another kind if none can be."""
    kind = Kind(rng.choice(sorted(METER_KINDS)))
    free = [each for each in table.meters if each.sigma and each.tag not in taken]
    for _ in range(_DRAWS):
        one, other = (free[at] for at in rng.choice(len(free), 2, replace=False))
        if (kind is Kind.REVERSED and one.quantity is not Quantity.FLOW) or (
            kind is Kind.SWAPPED and one.quantity is not other.quantity
        ):
            continue
        column = table.tags.index(one.tag)
        clean, sigma = table.values[:, column], one.sigma or 0.0
        size = _draw_size(rng, kind, one, clean)
        fault = Fault(kind, one.tag, start, end, size, other.tag if kind is Kind.SWAPPED else None)
        error = np.abs(inject(table.time, table.values, table.tags, [fault])[:, column] - clean)
        plain = error > (3 * sigma if kind is Kind.FROZEN else max(10 * sigma, clean.std() / 4))
        if plain[fault.active(table.time)].mean() > 0.5:
            shown = table.time[error > 0]
            tags = (one.tag, fault.other) if fault.other else (one.tag,)
            return Cause(kind, tags, int(shown[0]), end and int(shown[-1]) + STEP, fault)
    return _draw_fault(rng, table, start, end, taken)


def _draw_size(rng: np.random.Generator, kind: Kind, meter: Meter, clean: Floats) -> float | None:
    sign = rng.choice([-1.0, 1.0])
    offset = sign * rng.uniform(1, 3) * max(clean.std(), 20 * (meter.sigma or 0.0))
    sizes = {
        Kind.BIAS: offset,
        Kind.DRIFT: offset,
        Kind.SCALE: rng.uniform(1.25, 2) ** sign,
        Kind.OUT_OF_RANGE: rng.choice(_CODES),
    }
    return float(sizes[kind]) if kind in sizes else None


@cache
def _learn(name: str, modelled: bool) -> tuple[Saved, set[str]]:
    site = network(name)
    engine = new_engine(site.clean, model=site.inp if modelled else None)
    events = run(site.clean.rows(slice(_LEARNED)), engine).events
    return engine.save(), {event.id for event in events}
