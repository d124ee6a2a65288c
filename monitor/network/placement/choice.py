"""Where the next meters should go."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Bools
from monitor.domain.errors import InputError
from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Layout, Priors
from monitor.network.metering import PRESSURE_SIGMA
from monitor.network.placement.layouts import Layouts
from monitor.network.placement.rules import Rules
from monitor.network.plant import Plant, open_plant
from monitor.tables import read_table
from monitor.tables.formulas import unguarded
from monitor.tables.names import fold, suggest

MAX_ADDED = 200
QUANTITIES = (Quantity.PRESSURE, Quantity.FLOW)
_USUAL = Priors()


@dataclass(frozen=True, slots=True)
class Choice:
    element: str
    quantity: Quantity
    rms_before: float  # of the standard deviations of the junctions' heads, in m
    rms_after: float


@dataclass(frozen=True, slots=True)
class Placement:
    """Each rule's meters, in the order to fit them."""

    layout: Layout
    by_direction: tuple[Choice, ...]  # the paper's rule
    by_variance: tuple[Choice, ...]

    @property
    def best(self) -> tuple[Choice, ...]:
        return min(self.by_variance, self.by_direction, key=lambda choices: choices[-1].rms_after)


def place(
    inp: Path,
    meters: Sequence[Meter],
    count: int,
    *,
    quantities: Collection[Quantity] = QUANTITIES,
    candidates: Path | None = None,
    pressure_sigma: float | None = None,
    priors: Priors = _USUAL,
    meters_path: Path | None = None,
) -> Placement:
    """New pressure meters are as good as the present ones, unless `pressure_sigma` (m) is given."""
    plant = open_plant(inp, meters, priors, meters_path)
    model, metering = plant.model, plant.metering
    offered = np.r_[
        model.junction & (Quantity.PRESSURE in quantities),
        np.full(len(model.links), Quantity.FLOW in quantities),
    ]
    if candidates is not None:
        offered &= _read_candidates(candidates, plant, quantities)
    offered[(metering.element + len(model.nodes) * metering.of_flow)[~metering.of_demand]] = False
    if not 1 <= count <= (most := min(int(offered.sum()), MAX_ADDED)):
        why = (
            f"{offered.sum():,} places have no meter yet"
            if most < MAX_ADDED
            else "that is the limit for one run"
        )
        raise InputError(f"cannot add {count:,} meters: ask for at most {most}, since {why}")

    present = metering.sigma(np.zeros(len(metering.gauges)))[metering.of_pressure]
    layouts = Layouts(
        plant, inp, pressure_sigma or (float(np.median(present)) if len(present) else PRESSURE_SIGMA)
    )
    rules, names = Rules(layouts, np.flatnonzero(offered), count), model.nodes + model.links

    def choices(chosen: list[int]) -> tuple[Choice, ...]:
        rms = layouts.curve(chosen).tolist()
        return tuple(
            Choice(names[state], QUANTITIES[state >= len(model.nodes)], rms[at], rms[at + 1])
            for at, state in enumerate(chosen)
        )

    return Placement(plant.layout(), choices(rules.by_direction()), choices(rules.by_variance()))


def _read_candidates(path: Path, plant: Plant, quantities: Collection[Quantity]) -> Bools:
    """A table with an `element` column and, for ids that a node and a link share, a `quantity` column."""
    table, model = read_table(path, headings=("element", "quantity")), plant.model
    headings = [fold(name) for name in table.names]
    if "element" not in headings:
        raise table.error("there is no `element` column: list the ids of nodes and links under that heading")
    elements = table.text(headings.index("element")).fill_null("").to_list()
    said = table.text(headings.index("quantity")).fill_null("").to_list() if "quantity" in headings else []
    states = {
        Quantity.PRESSURE: {model.nodes[node]: node for node in np.flatnonzero(model.junction).tolist()},
        Quantity.FLOW: {name: len(model.nodes) + link for link, name in enumerate(model.links)},
    }
    listed = np.zeros(len(model.nodes) + len(model.links), dtype=bool)
    for row, element in enumerate(map(unguarded, elements)):
        word = said[row].lower() if said else ""
        if not element or fold(element) == "element":
            continue
        if word and word not in QUANTITIES:
            raise table.error(f"unknown quantity {word!r}: write pressure or flow", row)
        allowed = [Quantity(word)] if word else QUANTITIES
        found = [quantity for quantity in allowed if element in states[quantity]]
        if not found:
            known = [name for quantity in allowed for name in states[quantity]]
            raise table.error(
                f"the model has no junction or link {element!r} for that: {suggest(element, known)}", row
            )
        if len(set(found) & set(quantities)) > 1:
            raise table.error(
                f"{element!r} is both a junction and a link: give its quantity, pressure or flow", row
            )
        listed[[states[quantity][element] for quantity in found]] = True
    if not listed.any():
        raise table.error("the table lists no elements: add a row for each place")
    return listed
