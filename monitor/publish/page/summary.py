"""What the page asks for at every refresh. Its size does not grow with the site."""

import time
from collections import Counter
from itertools import islice

import numpy as np

from monitor.domain.actions import Window
from monitor.domain.findings import State
from monitor.domain.results import Snapshot
from monitor.domain.times import MILLISECOND
from monitor.domain.wording import name_some
from monitor.publish.charts.downsampling import SCORE
from monitor.publish.charts.findings import spectra
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus, SourceView
from monitor.publish.fields import window_fields
from monitor.publish.page.districts import districts
from monitor.publish.page.event import listed
from monitor.publish.page.headline import verdict
from monitor.publish.page.network import overview

_OPEN, _CLEARED, _WINDOWS, _NAMED = 200, 10, 30, 8


def summary(status: DaemonStatus, days: bool) -> Json:
    events, recent = status.events(), status.recent
    windows = status.snapshot.maintenance if status.snapshot else ()
    open_now = [event for event in events if event.cleared is None]
    cleared = events[len(open_now) :][:_CLEARED]
    open_now.sort(key=lambda event: event.state is not State.OPEN)
    return {
        "site": status.site,
        "zone": status.zone,
        "verdict": verdict(status),
        "analysed_ago": None if status.analysed_at is None else time.time() - status.analysed_at,
        "reading_ago": status.reading_age,
        "silent": status.feed_is_silent,
        "sources": [_source(status, source) for source in status.sources],
        "open": len(open_now),
        "events": [listed(event) for event in (*open_now[:_OPEN], *cleared)],
        "maintenance": [_window(status, window) for window in windows[:_WINDOWS]],
        "score": (recent.days if days else recent.rows).chart(SCORE),
        "results": status.snapshot and _results(status, status.snapshot),
    }


def _results(status: DaemonStatus, snapshot: Snapshot) -> Json:
    return {
        "time": None if snapshot.time is None else snapshot.time // MILLISECOND,
        "rows": snapshot.rows,
        "learned": snapshot.learned,
        "meters": len(snapshot.measured),
        "reporting": int(np.isfinite(snapshot.measured).sum()),
        "late": len(snapshot.late),
        "districts": districts(status, snapshot),
        "spectra": spectra(snapshot.groups),
        "network": overview(status),
    }


def _window(status: DaemonStatus, window: Window) -> Json:
    return window_fields(window) | {
        "start": window.start // MILLISECOND,
        "end": window.end // MILLISECOND,
        "meters": name_some(window.meters) if window.meters else "The whole site",
        "active": bool(status.snapshot and status.snapshot.is_under_way(window)),
    }


def _source(status: DaemonStatus, source: SourceView) -> Json:
    later = {why: count for (name, why), count in status.rejected.items() if name == source.name}
    return {
        "name": source.name,
        "up": source.up,
        "problem": source.problem,
        "readings": source.readings,
        "last_ago": source.last_reading and time.time() - source.last_reading / 1e6,
        "rejected": dict(Counter(source.rejected) + Counter(later)),
        "refused": list(islice(source.refused.items(), _NAMED)),
        "refused_count": len(source.refused),
        "limits": list(source.limits.values()),
    }
