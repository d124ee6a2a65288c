"""A snapshot as Prometheus series, in SI base units. What is unknown is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import isfinite, nan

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
_KINDS = [(kind,) for kind in Kind]
_STATES = [(kind, state) for kind in Kind for state in State if state is not State.CLEARED]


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


class _Column:
    """A family of gauges whose labels seldom change, so the library need write them only when they do."""

    def __init__(self, name: str, meaning: str, labels: tuple[str, ...]) -> None:
        self._about = name, meaning, labels
        self._rows: Sequence[Sequence[str]] = ()
        self._heading = ""
        self._starts: list[str] = []  # of each line, up to its value

    def render(self, rows: Sequence[Sequence[str]], values: Iterable[float]) -> str:
        if rows != self._rows:
            lines = expose([gauge(*self._about, ((row, 0) for row in rows))]).decode().split("\n")
            self._rows, self._heading = rows, "\n".join([*lines[:2], ""])
            self._starts = [line.removesuffix("0.0") for line in lines[2:-1]]
        pairs = zip(self._starts, values, strict=True)
        text = "".join([f"{start}{value}\n" for start, value in pairs if isfinite(value)])
        return text and self._heading + text


@cache
def _column(name: str, meaning: str, *labels: str) -> _Column:
    return _Column(name, meaning, labels)


def render_snapshot(meters: Sequence[Meter], snapshot: Snapshot) -> bytes:
    columns = [*_events(snapshot), *_groups(snapshot), *_meters(meters, snapshot)]
    return expose(_site(snapshot)) + "".join(columns).encode()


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
    windows = filter(snapshot.is_under_way, snapshot.maintenance)
    maintained = {tag for window in windows for tag in window.meters or snapshot.labels.tags}
    yield single("maintenance_meters", "Meters in a maintenance window.", len(maintained))


def _events(snapshot: Snapshot) -> Iterator[str]:
    kinds = Counter((event.finding.kind,) for event in snapshot.events)
    yield _column("events_open", "Open events.", "kind").render(_KINDS, (kinds[each] for each in _KINDS))
    states = Counter((event.finding.kind, event.state) for event in snapshot.events)
    column = _column("events", "Open events, by what operators have done about them.", "kind", "state")
    yield column.render(_STATES, (states[each] for each in _STATES))


def _groups(snapshot: Snapshot) -> Iterator[str]:
    groups = snapshot.groups
    names = [(group.name,) for group in groups]
    yield _column("smallest_eigenvalue", "The smallest eigenvalue of a group's baseline.", "group").render(
        names, (group.eigenvalues[0] if len(group.eigenvalues) else nan for group in groups)
    )
    meaning = "A meter's share of its group's weakest direction."
    yield _column("weak_direction_weight", meaning, "group", "tag").render(
        [(group.name, tag) for group in groups for tag in group.tags],
        (weight for group in groups for weight in group.weights.tolist()),
    )
    yield _column("outlier_score", "How unusual the latest row is; 1 is the threshold.", "group").render(
        names, (group.score for group in groups)
    )


def _meters(meters: Sequence[Meter], snapshot: Snapshot) -> Iterator[str]:
    members: dict[tuple[str, str], list[int]] = {}
    for position, meter in enumerate(meters):
        members.setdefault(_FAMILIES[meter.quantity], []).append(position)
    for (quantity, unit), positions in members.items():
        tags = [(meters[position].tag,) for position in positions]
        for role, meaning, values in (
            ("reading", "A meter's latest usable value.", snapshot.measured),
            ("estimate", "What a meter should read, going by the others.", snapshot.estimate),
            ("lower", "The lower 95% bound of a meter's estimate.", snapshot.lower),
            ("upper", "The upper 95% bound of a meter's estimate.", snapshot.upper),
        ):
            yield _column(f"{quantity}_{role}{unit}", meaning, "tag").render(tags, values[positions].tolist())
