"""A replay as one page: what happened, when, why we think so, and the state of the data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.findings import Event, Kind
from monitor.domain.meters import Meter
from monitor.domain.news import rank
from monitor.domain.results import Snapshot
from monitor.domain.settings import Settings
from monitor.domain.times import MILLISECOND, MINUTE, format_duration, to_datetime
from monitor.domain.wording import name_some
from monitor.publish.charts.document import BAND_SCRIPTS, MAP_SCRIPTS, Document
from monitor.publish.charts.findings import marks_of, spectra, subject_of, suspects_of, title_of, witnesses_of
from monitor.publish.charts.network import can_be_drawn, field, geometry
from monitor.publish.charts.numbers import Json
from monitor.publish.districts.report import WEEKLY, WEEKLY_NAME, week_context
from monitor.publish.places import Isolations, isolation_of
from monitor.publish.reports.spool import Spool
from monitor.publish.reports.survey import Excerpt, Survey
from monitor.tables.names import counted

_REPORT = Document("replay", (*BAND_SCRIPTS, *MAP_SCRIPTS, "charts/zoom", "reports/replay"))
_TOLD, _EVIDENCED = 2000, 24  # events; those of them that have charts
_CHARTED, _LISTED, _NAMED = 12, 200, 100  # meters; lines of a table; places of an event


@dataclass(frozen=True, slots=True)
class Story:
    """All that a replay knows at its end."""

    title: str
    notes: Sequence[str]
    meters: Sequence[Meter]
    settings: Settings
    snapshot: Snapshot
    events: Sequence[Event]
    isolations: Isolations


def write_report(story: Story, spool: Spool, folder: Path) -> None:
    meters, zone = story.meters, ZoneInfo(story.settings.timezone)
    column = {meter.tag: at for at, meter in enumerate(meters)}
    ranked = sorted(story.events, key=_rank)
    told = ranked[:_TOLD]
    about = defaultdict[str, list[int]](list)  # each meter's events, by their ranks
    for number, event in enumerate(ranked):
        for tag in event.finding.meters:
            about[tag].append(number)
    suspected = Counter(tag for event in ranked for tag in suspects_of(event) or event.finding.meters[:1])

    survey = Survey(spool, len(meters), story.settings.step)
    excerpts = [
        survey.around(event, [column[tag] for tag in witnesses_of(event)]) for event in told[:_EVIDENCED]
    ]
    overview = survey.whole(
        [column[tag] for tag in sorted(column, key=lambda tag: -suspected[tag])[:_CHARTED]]
    )
    survey.run()
    charts: list[Json] = []

    def chart(excerpt: Excerpt, event: int | None = None) -> range:
        for at, meter in enumerate(meters[each] for each in excerpt.columns):
            shaded = [each for each in about[meter.tag] if each < _TOLD] if event is None else [event]
            drawn = excerpt.trail.chart(at, meter.shown_per_si, away=True)
            charts.append({"tag": meter.tag, "unit": meter.shown_unit, "chart": drawn, "events": shaded})
        return range(len(charts) - len(excerpt.columns), len(charts))

    def when(time: int) -> str:
        local = to_datetime(time).astimezone(zone)
        return f"{local.day} {local:%b %Y %H:%M}" + (f":{local:%S}" if time % MINUTE else "")

    data = {
        "zone": story.settings.timezone,
        "score": survey.score.chart(0),
        "coverage": survey.coverage.chart(0),
        "all": [
            spool.first // MILLISECOND,
            max(spool.last, spool.first + story.settings.step) // MILLISECOND,
        ],
        "events": [marks_of(event) for event in told],
        "charts": charts,
        "spectra": spectra(story.snapshot.groups),
    } | _map(story)
    period = [("From", when(spool.first), ""), ("To", when(spool.last), "")] if spool.rows else []
    weekly: Json = {"week": None}
    if (accounts := story.snapshot.accounts) and accounts.districts and len(accounts.days.day):
        weekly = week_context(accounts, story.events, story.settings.timezone)
        text = WEEKLY.render(title=story.title, live=False, **weekly)
        (folder / WEEKLY_NAME).write_text(text, encoding="utf-8", errors="replace")
    unjudged = "the uploads" if story.snapshot.judges_uploads else "never"
    _REPORT.write(
        folder,
        data,
        title=story.title,
        zone=story.settings.timezone,
        headline=_headline(story, spool),
        tiles=[
            *period,
            ("Judged from", unjudged if spool.judged_from is None else when(spool.judged_from), ""),
            ("Rows", f"{spool.rows:,}", f"{format_duration(story.settings.step)} apart"),
            ("Meters", f"{len(meters):,}", ""),
        ],
        told=[
            (
                event,
                chart(excerpts[at], at) if at < _EVIDENCED else (),
                isolation_of(event.finding, story.isolations),
            )
            for at, event in enumerate(told)
        ],
        total=len(ranked),
        charted=_EVIDENCED,
        named=_NAMED,
        name_some=name_some,
        modelled=story.snapshot.network is not None,
        corrections=story.snapshot.network.corrections if story.snapshot.network else (),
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
        **weekly,
    )


def _rank(event: Event) -> tuple[int, float, bool, bool, int]:
    """The most severe first, and then the surest. Among equals, lost data comes last, and the open first."""
    finding, silent = event.finding, event.finding.kind is Kind.NO_DATA
    sureness = 0.0 if silent else round(finding.confidence or 0.0, 2)
    return -rank(finding.severity), -sureness, silent, event.cleared is not None, event.raised


def _map(story: Story) -> Json:
    view = story.snapshot.network
    if view is None or not can_be_drawn(view.layout):
        return {}
    return {"map": geometry(view.layout, story.meters), "field": field(view.estimate)}


def too_short(snapshot: Snapshot) -> str:
    """What to say of a replay in which no row was judged."""
    if snapshot.network:
        return "The data was too short to learn what is normal, so it was checked only against the model."
    return "The data was too short to judge: all of it went to learning. Give more, or a shorter --learn."


def _headline(story: Story, spool: Spool) -> str:
    sentences = []
    if spool.judged_from is None and not story.snapshot.judges_uploads:
        sentences.append(too_short(story.snapshot))
    if story.events:
        kinds = Counter(title_of(event).lower() for event in story.events).most_common()
        each = ", ".join(f"{kind} ({count:,})" for kind, count in kinds)
        still = sum(event.cleared is None for event in story.events)
        sentences.append(f"{counted(len(story.events), 'event')}: {each}.")
        sentences.append(f"{still:,} still open at the end." if still else "None is open at the end.")
    elif story.snapshot.network or not sentences:
        sentences.append("No event was raised.")
    return " ".join(sentences)


def _notes(story: Story, spool: Spool) -> list[str]:
    notes, view, step = list(story.notes), story.snapshot.network, story.settings.step
    if spool.rows and (absent := spool.last - spool.first - (spool.rows - 1) * step) > 0:
        notes.append(f"there are no rows for {format_duration(absent)} of this time")
    for (_, reason), count in story.snapshot.rejected.items():
        notes.append(f"left out {counted(count, 'reading')}: {reason.replace('_', ' ')}")
    if view and view.withdrawn:
        notes.append(f"at the end there was no estimate of the network: {view.withdrawn}")
    return notes


def _health(meters: Sequence[Meter], survey: Survey, about: dict[str, list[int]]) -> list[Json]:
    return [
        {"tag": meters[at].tag, "unit": meters[at].shown_unit, "events": len(about[meters[at].tag])}
        | {name: int(getattr(survey, name)[at]) for name in ("read", "checked", "outside")}
        for at in np.lexsort((-survey.outside, survey.read)).tolist()
    ]
