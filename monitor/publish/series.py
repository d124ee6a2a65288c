"""A snapshot as Prometheus series, in SI base units. What is unknown is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monitor.domain.findings import Kind, State
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import Snapshot
from monitor.domain.times import SECOND

# The name of each quantity's families, and their unit.
_FAMILIES = {
    Quantity.PRESSURE: ("pressure", "_pascals"),
    Quantity.HEAD: ("head", "_meters"),
    Quantity.LEVEL: ("level", "_meters"),
    Quantity.FLOW: ("flow", "_cubic_meters_per_second"),
    Quantity.DEMAND: ("demand", "_cubic_meters_per_second"),
    Quantity.VOLUME: ("flow", "_cubic_meters_per_second"),  # a totaliser is analysed as a flow
    Quantity.STATUS: ("status", ""),
    Quantity.SPEED: ("speed", ""),
    Quantity.SETTING: ("setting", ""),
    Quantity.OTHER: ("other", ""),
}


@dataclass(frozen=True)
class _Families:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return (family for family in self.families if family.samples)


def expose(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


def gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    family = GaugeMetricFamily(f"mainswatch_{name}", meaning, labels=labels)
    for values, number in samples:
        if number is not None and isfinite(number):
            family.add_metric(values, number)
    return family


def single(name: str, meaning: str, number: float | None) -> Metric:
    return gauge(name, meaning, (), [((), number)])


def counter(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = CounterMetricFamily(f"mainswatch_{name}", meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, number)
    return family


def total(name: str, meaning: str, number: float) -> Metric:
    return counter(name, meaning, (), [((), number)])


def seconds(instant: int | None) -> float | None:
    return None if instant is None else instant / SECOND


def render_snapshot(meters: Sequence[Meter], snapshot: Snapshot) -> bytes:
    return expose([*_site(snapshot), *_groups(snapshot), *_meters(meters, snapshot)])


def _site(snapshot: Snapshot) -> Iterator[Metric]:
    yield single("learned_ratio", "The share of learning done.", snapshot.learned)
    yield single("row_timestamp_seconds", "The time of the latest row analysed.", seconds(snapshot.time))
    yield single(
        "late_meters", "Meters analysed apart, as they always miss the live rows.", len(snapshot.late)
    )
    restamped = (([source], count) for source, count in snapshot.restamped.items())
    yield counter(
        "readings_restamped",
        "Readings dated by their arrival, as their clock is ahead.",
        ["source"],
        restamped,
    )
    counts = Counter(event.finding.kind for event in snapshot.events)
    yield gauge("events_open", "Open events.", ["kind"], (([kind.value], counts[kind]) for kind in Kind))
    states = Counter((event.finding.kind, event.state) for event in snapshot.events)
    pairs = [(kind, state) for kind in Kind for state in State if state is not State.CLEARED]
    yield gauge(
        "events",
        "Open events, by what operators have done about them.",
        ["kind", "state"],
        (([kind.value, state.value], states[kind, state]) for kind, state in pairs),
    )
    windows = filter(snapshot.is_under_way, snapshot.maintenance)
    maintained = {tag for window in windows for tag in window.meters or snapshot.labels.tags}
    yield single("maintenance_meters", "Meters in a maintenance window.", len(maintained))


def _groups(snapshot: Snapshot) -> Iterator[Metric]:
    groups = snapshot.groups
    yield gauge(
        "smallest_eigenvalue",
        "The smallest eigenvalue of a group's baseline.",
        ["group"],
        (([group.name], group.eigenvalues[0]) for group in groups if len(group.eigenvalues)),
    )
    yield gauge(
        "weak_direction_weight",
        "A meter's share of its group's weakest direction.",
        ["group", "tag"],
        (
            ([group.name, tag], weight)
            for group in groups
            for tag, weight in zip(group.tags, group.weights.tolist(), strict=True)
        ),
    )
    yield gauge(
        "outlier_score",
        "How unusual the latest row is; 1 is the threshold.",
        ["group"],
        (([group.name], group.score) for group in groups),
    )


def _meters(meters: Sequence[Meter], snapshot: Snapshot) -> Iterator[Metric]:
    members: dict[tuple[str, str], list[int]] = {}
    for position, meter in enumerate(meters):
        members.setdefault(_FAMILIES[meter.quantity], []).append(position)
    for role, meaning, values in (
        ("reading", "A meter's latest usable value.", snapshot.measured.tolist()),
        ("estimate", "What a meter should read, going by the others.", snapshot.estimate.tolist()),
        ("lower", "The lower 95% bound of a meter's estimate.", snapshot.lower.tolist()),
        ("upper", "The upper 95% bound of a meter's estimate.", snapshot.upper.tolist()),
    ):
        for (quantity, unit), positions in members.items():
            samples = (([meters[position].tag], values[position]) for position in positions)
            yield gauge(f"{quantity}_{role}{unit}", meaning, ["tag"], samples)
