"""`/metrics`: health and counters as of this scrape, then the last cycle's series while they are current."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, Metric

from monitor.publish.alerts import Alerts
from monitor.publish.board import Board
from monitor.publish.series import expose, gauge, seconds, single

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_VERSION = version("mainswatch")


def render_metrics(board: Board, alerts: Alerts | None) -> bytes:
    about = gauge(
        "build_info", "The version running, and its site.", ["site", "version"], [([board.site, _VERSION], 1)]
    )
    families = [about, *_sources(board), *_analysis(board), *PROCESS_COLLECTOR.collect()]
    if alerts is not None:
        families += _alerts(alerts)
    return expose(families) + (board.series if board.current else b"")


def _counter(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = CounterMetricFamily(f"mainswatch_{name}", meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, number)
    return family


def _total(name: str, meaning: str, number: float) -> Metric:
    return _counter(name, meaning, (), [((), number)])


def _sources(board: Board) -> Iterator[Metric]:
    sources = [([source.name], source) for source in board.sources]
    label = ["source"]
    yield gauge("source_up", "Whether a source is subscribed.", label, ((n, s.up) for n, s in sources))
    yield gauge(
        "source_refused_addresses",
        "Nodes or topic filters that a source's server refuses.",
        label,
        ((n, len(s.refused)) for n, s in sources),
    )
    yield gauge(
        "source_last_reading_timestamp_seconds",
        "When a source's latest reading arrived.",
        label,
        ((n, seconds(s.last_reading)) for n, s in sources),
    )
    yield _counter("readings", "Readings received.", label, ((n, s.readings) for n, s in sources))
    rejected = Counter(board.rejected)
    for source in board.sources:
        rejected.update({(source.name, reason): count for reason, count in source.rejected.items()})
    yield _counter(
        "readings_rejected", "Readings that could not be used.", ["source", "reason"], rejected.items()
    )


def _analysis(board: Board) -> Iterator[Metric]:
    yield single("analysis_up", "Whether the last analysis cycle succeeded, and lately.", board.current)
    yield single("analysis_timestamp_seconds", "When an analysis cycle last succeeded.", board.analysed_at)
    yield _total("analysis_cycles", "Analysis cycles that succeeded.", board.cycles)
    yield _total("analysis_failures", "Analysis cycles that failed.", board.failures)
    yield _total("analysis_restarts", "Times that the analysis worker was lost.", board.restarts)
    yield _total("analysis_busy_seconds", "Time spent waiting for the analysis worker.", board.busy_seconds)
    yield _total("analysis_readings", "Readings that the analysis has taken.", board.readings_analysed)


def _alerts(alerts: Alerts) -> Iterator[Metric]:
    yield single("alerts_broker_up", "Whether the alerts' broker is connected.", alerts.up)
    yield single("alerts_backlog", "Alerts that the broker has not yet acknowledged.", alerts.backlog)
    yield _total("alerts_sent", "Alerts that the broker has acknowledged.", alerts.sent)
    yield _total("alerts_dropped", "Alerts dropped from a full backlog.", alerts.dropped)
