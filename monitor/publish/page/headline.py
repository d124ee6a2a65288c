"""The one line at the top of the page. It is calm only when everything is known to be well."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from monitor.domain.findings import Event, Kind, Severity, State
from monitor.domain.results import Snapshot
from monitor.domain.times import MINUTE, SECOND, format_duration
from monitor.domain.wording import name_some
from monitor.publish.charts.findings import subject_of, title_of
from monitor.publish.daemon_status import DaemonStatus
from monitor.tables.names import counted

_MISSED_ROWS = 3


class Level(StrEnum):
    STALLED = "stalled"  # what the page shows is not the present
    ALARM = "alarm"
    WARNING = "warning"
    WAITING = "waiting"  # too soon to say
    NORMAL = "normal"


@dataclass(frozen=True, slots=True)
class Headline:
    level: Level
    headline: str
    detail: str
    warnings: tuple[str, ...]


def verdict(status: DaemonStatus) -> Headline:
    warnings = tuple(_warnings(status))
    return Headline(*_judge(status, bool(warnings)), warnings)


def _judge(status: DaemonStatus, warned: bool) -> tuple[Level, str, str]:
    snapshot = status.snapshot
    if status.problem:
        detail = f"What is shown may be out of date: {status.problem}."
        return Level.STALLED, "The analysis is not running", detail
    if snapshot is None:
        return Level.WAITING, "Starting", "The first analysis has not finished."
    if snapshot.time is None:
        return Level.WARNING if warned else Level.WAITING, "Waiting for the first readings", ""
    if silence := _silence(status):
        return Level.STALLED, "No new readings", f"No row has been analysed for {format_duration(silence)}."
    if not np.isfinite(snapshot.measured).any():
        return Level.STALLED, "No meter has a current reading", "Nothing is known of the network now."
    return _judge_rows(status, snapshot, warned)


def _judge_rows(status: DaemonStatus, snapshot: Snapshot, warned: bool) -> tuple[Level, str, str]:
    learning = "Meters are not checked against each other until learning is done." * (snapshot.learned < 1)
    if events := [event for event in status.events() if event.cleared is None]:
        level, headline, detail = _judge_events(events)
        return level, headline, f"{detail} {learning}".strip()
    if any(snapshot.is_under_way(window) for window in snapshot.maintenance):
        return Level.WARNING, "Maintenance is under way", "No event is open, but some alarms are held back."
    if warned:
        return Level.WARNING, "No open events, but the monitor needs attention", learning
    if learning:
        return Level.WAITING, f"Learning: {int(100 * snapshot.learned)}%", learning
    if status.feed_is_silent:
        return Level.WAITING, "No open events, but the feed is silent", "No meter has reported lately."
    checked = int((np.isfinite(snapshot.measured) & np.isfinite(snapshot.estimate)).sum())
    detail = f"{checked:,} of {counted(len(snapshot.measured), 'meter')} reporting and checked."
    return Level.NORMAL if checked else Level.WAITING, "No open events", detail


def _judge_events(events: list[Event]) -> tuple[Level, str, str]:
    """They come newest first."""
    new, count = [event for event in events if event.state is State.OPEN], counted(len(events), "open event")
    if not new:
        return Level.WARNING, count, "None is waiting to be acknowledged."
    others = f" Also {name_some(map(name_of, new[1:]))}." if new[1:] else ""
    level = Level.ALARM if any(map(is_urgent, new)) else Level.WARNING
    return level, name_of(new[0]), f"{count}, {len(new):,} not acknowledged.{others}"


def name_of(event: Event) -> str:
    return ": ".join(filter(None, [title_of(event), subject_of(event)]))


def is_urgent(event: Event) -> bool:
    finding = event.finding
    return (
        event.state is State.OPEN
        and finding.kind is not Kind.NO_DATA
        and finding.severity is not Severity.INFO
    )


def _silence(status: DaemonStatus) -> int:
    """How long no row has come, in whole seconds, if that is too long. Cycles go on without them."""
    settings, waited = status.recent.settings, int(time.monotonic() - status.recent.added_at) * SECOND
    allowed = _MISSED_ROWS * max(settings.step, status.recent.every) + settings.lateness + MINUTE
    return waited if waited > allowed else 0


def _warnings(status: DaemonStatus) -> Iterator[str]:
    if down := [source.name for source in status.sources if not source.up]:
        yield f"Not connected: {name_some(down)}."
    if refusing := [source.name for source in status.sources if source.refused]:
        yield f"Some addresses are refused by {name_some(refusing)}."
    snapshot = status.snapshot if status.current else None
    if snapshot and snapshot.time is not None and snapshot.network and snapshot.network.withdrawn:
        yield f"There is no estimate of the network: {snapshot.network.withdrawn}."
    yield from status.health.warnings()
    if status.notifier:
        yield from status.notifier.warnings()
    yield from (f"History is not being stored: {problem}." for problem in status.archive.problems.values())
    if status.alerts and not status.alerts.up:
        waiting = counted(status.alerts.backlog, "alert")
        yield f"The alerts' broker is down, with {waiting} waiting: {status.alerts.problem}."
