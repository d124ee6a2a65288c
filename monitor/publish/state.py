"""A snapshot as `/api/state` gives it, in the units of a replay's files. What is unknown is null."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.results import NetworkView, Snapshot
from monitor.domain.state import Bounded, Estimate, Layout
from monitor.domain.times import format_instant
from monitor.publish.charts.numbers import Json, short
from monitor.publish.corrections import correction_fields

LITRES = 1000.0  # in a cubic metre


def state_fields(snapshot: Snapshot) -> Json:
    labels, late = snapshot.labels, set(snapshot.late)
    values = {name: getattr(snapshot, name) for name in ("measured", "estimate", "lower", "upper")}
    return {
        "time": None if snapshot.time is None else format_instant(snapshot.time),
        "learned": snapshot.learned,
        "meters": _records(
            tag=labels.tags,
            unit=labels.units,
            **{name: _numbers(each * labels.per_si) for name, each in values.items()},
            late=[tag in late for tag in labels.tags],
        ),
        "groups": [
            {
                "name": group.name,
                "score": _number(group.score),
                "eigenvalues": _numbers(group.eigenvalues),
                "weights": dict(zip(group.tags, _numbers(group.weights), strict=True)),
            }
            for group in snapshot.groups
        ],
        "network": snapshot.network and _network(snapshot.network, labels.tags),
    }


def _network(view: NetworkView, tags: Sequence[str]) -> Json:
    if (estimate := view.estimate) is None:
        return {"withdrawn": view.withdrawn}
    checks, seen = estimate.meters, estimate.observability
    meters = _records(
        tag=tags,
        residual=_numbers(checks.residual),
        cross_checkable=checks.checkable.tolist(),
        critical=checks.critical.tolist(),
        set_aside=checks.set_aside.tolist(),
    )
    return {
        "withdrawn": None,
        "time": format_instant(estimate.time),
        "chi_squared": _number(estimate.chi2),
        "degrees_of_freedom": estimate.dof,
        **_elements(view.layout, estimate),
        "corrections": list(map(correction_fields, view.corrections)),
        "meters": [
            meter for meter in meters if meter["cross_checkable"] or meter["critical"] or meter["set_aside"]
        ],
        "weak_directions": {
            matrix: [asdict(each) | {"value": _number(each.value)} for each in getattr(seen, matrix, ())]
            for matrix in ("measurement", "posterior")
        },
    }


def _elements(layout: Layout, estimate: Estimate) -> Json:
    islands = [island if island >= 0 else None for island in estimate.island.tolist()]
    if layout.states:
        return {"states": _records(id=layout.states, island=islands, value=_bounded(estimate.states))}
    lowest_at = [layout.nodes[node] if node >= 0 else None for node in estimate.lowest_node.tolist()]
    return {
        "nodes": _records(
            id=layout.nodes,
            island=islands,
            head=_bounded(estimate.head),
            pressure=_bounded(estimate.pressure),
        ),
        "links": _records(id=layout.links, flow=_bounded(estimate.flow, LITRES)),
        "districts": _records(id=layout.districts, node=lowest_at, lowest_pressure=_bounded(estimate.lowest)),
    }


def _bounded(values: Bounded, scale: float = 1.0) -> list[Json]:
    return _records(
        **{role: _numbers(getattr(values, role) * scale) for role in ("estimate", "lower", "upper")}
    )


def _records(**columns: Sequence[Any]) -> list[Json]:
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _numbers(values: Floats) -> list[float | None]:
    numbers: list[float | None] = [*short(values, 9)]
    for unknown in np.flatnonzero(~np.isfinite(values)).tolist():
        numbers[unknown] = None
    return numbers


def _number(value: float) -> float | None:
    return _numbers(np.array([value]))[0]
