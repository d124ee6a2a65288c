"""A replay as one page: what happened, when, why we think so, and the state of the data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.findings import Event, Kind
from monitor.domain.meters import Meter
from monitor.domain.results import Snapshot
from monitor.domain.settings import Settings
from monitor.domain.times import MINUTE, format_duration, to_datetime
from monitor.publish.charts.document import BAND_SCRIPTS, MAP_SCRIPTS, Document
from monitor.publish.charts.findings import marks_of, spectra, subject_of, suspects_of, title_of, witnesses_of
from monitor.publish.charts.network import can_be_drawn, field, geometry
from monitor.publish.charts.numbers import Json
from monitor.publish.reports.spool import Spool
from monitor.publish.reports.survey import Excerpt, Survey
from monitor.tables.names import counted

_REPORT = Document("replay", (*BAND_SCRIPTS, *MAP_SCRIPTS, "reports/replay"))
_TOLD, _CHARTED, _LISTED, _SHADED = 24, 12, 200, 1000  # events in full; meters; lines of a table; events


@dataclass(frozen=True, slots=True)
class Story:
    """All that a replay knows at its end."""

    title: str
    notes: Sequence[str]
    meters: Sequence[Meter]
    settings: Settings
    snapshot: Snapshot
    events: Sequence[Event]


def write_report(story: Story, spool: Spool, folder: Path) -> None:
    meters, zone = story.meters, ZoneInfo(story.settings.timezone)
    column = {meter.tag: at for at, meter in enumerate(meters)}
    ranked = sorted(story.events, key=lambda event: _rank(event, spool.last))
    told, others = (sorted(part, key=lambda event: event.raised) for part in (ranked[:_TOLD], ranked[_TOLD:]))
    about = defaultdict[str, list[Event]](list)
    for event in ranked:
        for tag in suspects_of(event) or event.finding.meters[:1]:
            about[tag].append(event)

    survey = Survey(spool, len(meters), story.settings.step)
    excerpts = [survey.around(event, [column[tag] for tag in witnesses_of(event)]) for event in told]
    overview = survey.whole(sorted(column.values(), key=lambda at: -len(about[meters[at].tag]))[:_CHARTED])
    survey.run()
    charts: list[Json] = []

    def chart(excerpt: Excerpt, event: Event | None = None) -> range:
        for at, meter in enumerate(meters[each] for each in excerpt.columns):
            spans = _spans([event] if event else about[meter.tag][: _SHADED // _CHARTED])
            drawn = excerpt.trail.chart(at, meter.shown_per_si, away=True)
            charts.append({"tag": meter.tag, "unit": meter.shown_unit, "chart": drawn, "spans": spans})
        return range(len(charts) - len(excerpt.columns), len(charts))

    def when(time: int) -> str:
        local = to_datetime(time).astimezone(zone)
        return f"{local.day} {local:%b %Y %H:%M}" + (f":{local:%S}" if time % MINUTE else "")

    data = {
        "zone": story.settings.timezone,
        "score": survey.score.chart(0),
        "coverage": survey.coverage.chart(0),
        "spans": _spans(ranked[:_SHADED]),
        "charts": charts,
        "spectra": spectra(story.snapshot.groups),
    } | _map(story, ranked[:_TOLD])
    period = [("From", when(spool.first), ""), ("To", when(spool.last), "")] if spool.rows else []
    _REPORT.write(
        folder,
        data,
        title=story.title,
        zone=story.settings.timezone,
        headline=_headline(story, spool),
        tiles=[
            *period,
            ("Judged from", "never" if spool.judged_from is None else when(spool.judged_from), ""),
            ("Rows", f"{spool.rows:,}", f"{format_duration(story.settings.step)} apart"),
            ("Meters", f"{len(meters):,}", ""),
        ],
        told=[(event, chart(excerpt, event)) for event, excerpt in zip(told, excerpts, strict=True)],
        others=others,
        overview=chart(overview),
        mapped="map" in data,
        grouped=bool(story.snapshot.groups),
        notes=_notes(story, spool),
        rows=spool.rows,
        health=_health(meters, survey, about),
        listed=_LISTED,
        when=when,
        duration=format_duration,
        title_of=title_of,
        subject_of=subject_of,
    )


def _rank(event: Event, last: int) -> tuple[bool, bool, int]:
    """Those still open first, then the longest; but lost data last."""
    end = last if event.cleared is None else event.cleared
    return event.finding.kind is Kind.NO_DATA, event.cleared is not None, event.finding.start - end


def _spans(events: Sequence[Event]) -> list[Json]:
    marks = map(marks_of, events)
    return [{name: each[name] for name in ("start", "raised", "cleared", "silent")} for each in marks]


def _map(story: Story, events: Sequence[Event]) -> Json:
    view = story.snapshot.network
    if view is None or not can_be_drawn(view.layout):
        return {}
    return {
        "map": geometry(view.layout, story.meters),
        "field": field(view.estimate),
        "places": [marks_of(event) for event in events],
    }


def _headline(story: Story, spool: Spool) -> str:
    sentences = []
    if spool.judged_from is None:
        by = " by its own history" if story.snapshot.network else ""
        sentences.append(f"The data was too short to judge{by}: all of it went to learning.")
    if story.events:
        kinds = Counter(title_of(event).lower() for event in story.events).most_common()
        each = ", ".join(f"{kind} ({count:,})" for kind, count in kinds)
        still = sum(event.cleared is None for event in story.events)
        sentences.append(f"{counted(len(story.events), 'event')}: {each}.")
        sentences.append(f"{still:,} still open at the end." if still else "None is open at the end.")
    return " ".join(sentences) or "No event was raised."


def _notes(story: Story, spool: Spool) -> list[str]:
    notes, view, step = list(story.notes), story.snapshot.network, story.settings.step
    if spool.rows and (absent := spool.last - spool.first - (spool.rows - 1) * step) > 0:
        notes.append(f"there are no rows for {format_duration(absent)} of this time")
    for (_, reason), count in story.snapshot.rejected.items():
        notes.append(f"left out {counted(count, 'reading')}: {reason.replace('_', ' ')}")
    if view and view.withdrawn:
        notes.append(f"at the end there was no estimate of the network: {view.withdrawn}")
    return notes


def _health(meters: Sequence[Meter], survey: Survey, about: dict[str, list[Event]]) -> list[Json]:
    return [
        {"tag": meters[at].tag, "unit": meters[at].shown_unit, "events": len(about[meters[at].tag])}
        | {name: int(getattr(survey, name)[at]) for name in ("read", "checked", "outside")}
        for at in np.lexsort((-survey.outside, survey.read)).tolist()
    ]
