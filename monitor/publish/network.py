"""The network's estimate as Prometheus series. One that is withdrawn leaves only the series that says so."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client.core import Metric

from monitor.domain.arrays import Ints
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.districts import Accounts
from monitor.domain.meters import PASCALS_PER_METRE
from monitor.domain.results import NetworkView, Snapshot
from monitor.domain.saved import places
from monitor.domain.settings import Model
from monitor.domain.state import Bounded, Estimate, Layout, Observability
from monitor.publish.districts.names import shown_names, worst_served
from monitor.publish.series import expose, gauge, seconds, single


def render_network(snapshot: Snapshot, model: Model | None) -> bytes:
    if snapshot.network is None or model is None:
        return b""
    return expose(_series(snapshot.network, snapshot.labels.tags, model.nodes, snapshot.accounts))


def _series(
    view: NetworkView, tags: Sequence[str], chosen: Sequence[str], accounts: Accounts | None
) -> Iterator[Metric]:
    estimate = view.estimate
    yield single("network_estimate_up", "Whether the network has a current estimate.", estimate is not None)
    if estimate is None:
        return
    yield single("network_timestamp_seconds", "The time of the row last estimated.", seconds(estimate.time))
    yield single("network_chi_squared", "The misfit of the meters in use.", estimate.chi2)
    yield single("network_degrees_of_freedom", "What that misfit should be, on average.", estimate.dof)
    yield single(
        "network_unobservable", "Nodes or states with no estimate.", int((estimate.island < 0).sum())
    )
    yield from _states(view.layout, estimate, chosen, accounts)
    yield from _meters(estimate, tags)
    if view.layout.nodes:
        yield from _health(view.corrections)
    if estimate.observability:
        yield from _directions(estimate.observability)


def _states(
    layout: Layout, estimate: Estimate, chosen: Sequence[str], accounts: Accounts | None
) -> Iterator[Metric]:
    if layout.states:
        at = places(chosen or layout.states, layout.states)
        yield from _bounded("state_{}", "a linear model's state", "state", layout.states, estimate.states, at)
        return
    at, names = places(chosen, layout.nodes if chosen else ()), shown_names(layout, accounts)
    yield from _bounded("node_head_{}_meters", "a node's head", "node", layout.nodes, estimate.head, at)
    nodes, lowest = (_in_pascals(metres, layout) for metres in (estimate.pressure, estimate.lowest))
    yield from _bounded("node_pressure_{}_pascals", "a node's pressure", "node", layout.nodes, nodes, at)
    what, worst = "a district's lowest pressure", np.array([*worst_served(names, estimate).values()], int)
    yield from _bounded("lowest_pressure_{}_pascals", what, "district", names, lowest, worst)


def _in_pascals(metres: Bounded, layout: Layout) -> Bounded:
    per_metre = PASCALS_PER_METRE * layout.gravity
    return Bounded(metres.estimate * per_metre, metres.margin * per_metre)


def _bounded(
    name: str, what: str, label: str, names: Sequence[str], values: Bounded, at: Ints
) -> Iterator[Metric]:
    for role, meaning, numbers in (
        ("estimate", f"The estimate of {what}.", values.estimate),
        ("lower", f"The lower 95% bound of {what}.", values.lower),
        ("upper", f"The upper 95% bound of {what}.", values.upper),
    ):
        yield gauge(name.format(role), meaning, [label], (([names[each]], numbers[each]) for each in at))


def _meters(estimate: Estimate, tags: Sequence[str]) -> Iterator[Metric]:
    checks = estimate.meters
    used = np.flatnonzero(checks.checkable | checks.critical | checks.set_aside)
    for name, meaning, flags in (
        (
            "meter_cross_checkable",
            "Whether the model and the other meters would show an error in it.",
            checks.checkable,
        ),
        ("meter_set_aside", "Whether the network's fit has left a meter out as wrong.", checks.set_aside),
    ):
        yield gauge(name, meaning, ["tag"], (([tags[at]], float(flags[at])) for at in used.tolist()))


def _health(corrections: Sequence[Correction]) -> Iterator[Metric]:
    counts = Counter(each.kind for each in corrections)
    meaning = "The corrections that the readings support for the model."
    yield gauge("model_corrections", meaning, ["kind"], (([kind.value], counts[kind]) for kind in Corrected))


def _directions(seen: Observability) -> Iterator[Metric]:
    for weakest in seen.measurement[:1]:
        yield single(
            "network_smallest_eigenvalue", "Of the measurement matrix with unit rows.", weakest.value
        )
    for widest in seen.posterior[:1]:
        yield single(
            "network_largest_deviation",
            "The standard deviation along the least known direction.",
            widest.value,
        )
    yield gauge(
        "network_weak_direction_weight",
        "A node's or state's share of the weakest direction of a matrix.",
        ["matrix", "element"],
        (
            ([matrix, element], share)
            for matrix, directions in (("measurement", seen.measurement), ("posterior", seen.posterior))
            for direction in directions[:1]
            for element, share in zip(direction.elements, direction.shares, strict=True)
        ),
    )
