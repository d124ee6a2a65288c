"""`/metrics`: health and counters as of this scrape, then the last cycle's series while they are current."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import Metric

from monitor.publish.alerts import Alerts
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.notices.series import event_series
from monitor.publish.series import counter, expose, gauge, seconds, single, total

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_VERSION = version("mainswatch")


def render_metrics(status: DaemonStatus) -> bytes:
    about = gauge(
        "build_info",
        "The version running, and its site.",
        ["site", "version"],
        [([status.site, _VERSION], 1)],
    )
    families = [about, *_sources(status), *_analysis(status), _certificates(status)]
    families += [*status.health.families(), *PROCESS_COLLECTOR.collect()]
    refused = (([reason], count) for reason, count in status.refused.items())
    families.append(counter("http_refused", "Requests that were not let in.", ["reason"], refused))
    if status.alerts is not None:
        families += _alerts(status.alerts)
    if status.notifier is not None:
        families += status.notifier.families()
    if status.snapshot and status.current:
        families.append(event_series(status.snapshot.events, status.url))
    return expose(families) + (status.series if status.current else b"")


def _sources(status: DaemonStatus) -> Iterator[Metric]:
    sources = [([source.name], source) for source in status.sources]
    label = ["source"]
    yield gauge("source_up", "Whether a source is subscribed.", label, ((n, s.up) for n, s in sources))
    yield gauge(
        "source_refused_addresses",
        "Nodes or topic filters that a source's server refuses.",
        label,
        ((n, len(s.refused)) for n, s in sources),
    )
    yield gauge(
        "source_limited",
        "1 for each way in which a source's server grants less than a loss-free link needs.",
        ["source", "limit"],
        (([*n, limit], 1) for n, s in sources for limit in s.limits),
    )
    yield gauge(
        "source_last_reading_timestamp_seconds",
        "When a source's latest reading arrived.",
        label,
        ((n, seconds(s.last_reading)) for n, s in sources),
    )
    yield counter("readings", "Readings received.", label, ((n, s.readings) for n, s in sources))
    yield counter(
        "readings_unstamped",
        "Readings given their time of arrival.",
        label,
        ((n, s.unstamped) for n, s in sources),
    )
    yield counter(
        "readings_backfilled",
        "Readings fetched from a server's history.",
        label,
        ((n, s.backfilled) for n, s in sources),
    )
    rejected = Counter(status.rejected)
    for source in status.sources:
        rejected.update({(source.name, reason): count for reason, count in source.rejected.items()})
    yield counter(
        "readings_rejected", "Readings that could not be used.", ["source", "reason"], rejected.items()
    )


def _analysis(status: DaemonStatus) -> Iterator[Metric]:
    yield single("analysis_up", "Whether the last analysis cycle succeeded, and lately.", status.current)
    yield single("analysis_timestamp_seconds", "When an analysis cycle last succeeded.", status.analysed_at)
    yield total("analysis_cycles", "Analysis cycles that succeeded.", status.cycles)
    yield total("analysis_failures", "Analysis cycles that failed.", status.failures)
    yield total(
        "analysis_restarts", "Times that the analysis worker was replaced.", max(status.workers - 1, 0)
    )
    yield total("analysis_remedies", "Failing steps passed by giving something up.", status.remedies)
    yield total("analysis_busy_seconds", "Time spent waiting for the analysis worker.", status.busy_seconds)
    yield total("analysis_readings", "Readings that the analysis has taken.", status.readings_analysed)


def _certificates(status: DaemonStatus) -> Metric:
    # No source can have these names.
    links = [(source.name, source.certificates) for source in status.sources]
    links += [("(alerts)", status.alerts.certificates)] if status.alerts else []
    links += [("(http)", status.certificates)]
    return gauge(
        "certificate_expiry_timestamp_seconds",
        "When a certificate of a link, or of this listener, expires.",
        ["source", "role"],
        (([name, role], seconds(expiry)) for name, expiries in links for role, expiry in expiries.items()),
    )


def _alerts(alerts: Alerts) -> Iterator[Metric]:
    yield single("alerts_broker_up", "Whether the alerts' broker is connected and accepts them.", alerts.up)
    yield single("alerts_backlog", "Alerts that the broker has not yet acknowledged.", alerts.backlog)
    yield total("alerts_sent", "Alerts that the broker has acknowledged.", alerts.sent)
    yield total("alerts_dropped", "Alerts dropped from a full backlog.", alerts.dropped)
