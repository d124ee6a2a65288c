"""What `mainswatch replay` does with its options, and what it tells the user."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from monitor import config
from monitor.cli._process import progress_bar
from monitor.config.districts import read_districts
from monitor.config.meters import read_meters_with_notes
from monitor.config.zones import holidays_for
from monitor.domain.actions import Action, Verb
from monitor.domain.columns import Columns
from monitor.domain.districts import Accounts
from monitor.domain.errors import ConfigError, InputError
from monitor.domain.settings import Clock, Model, Settings
from monitor.domain.times import DAY, format_duration, format_local, parse_duration, to_instant
from monitor.domain.wording import name_some
from monitor.ingest.historian import History, open_history
from monitor.publish.charts.document import REPORT
from monitor.publish.districts.report import WEEKLY_NAME
from monitor.publish.districts.week import latest_week
from monitor.publish.files import spare_inputs
from monitor.publish.reports.replay import too_short
from monitor.publish.results import NAMES
from monitor.runtime.logs import printable
from monitor.runtime.replay import Cast, Replayed, cast_meters, replay
from monitor.runtime.uploads import read_schedule
from monitor.tables.names import counted

_SHOWN_EVENTS = 10
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True, slots=True)
class Options:
    files: tuple[Path, ...]
    out: Path
    config: Path | None
    meters: Path | None
    network: Path | None
    ignore: tuple[str, ...]
    timezone: str | None
    date_order: str | None
    columns: Columns
    links: tuple[tuple[str, str], ...] = ()  # each verb, and its LINK[@TIME]
    districts: Path | None = None
    states: bool = False
    learn: str | None = None
    learn_until: str | None = None
    upload: tuple[str, ...] = ()


def run(options: Options, command: Callable[[Options], None] | None = None) -> None:
    try:
        (command or _run)(options)
    except ConfigError as error:
        if options.config:
            raise
        raise InputError(error.problem, error.path, error.line) from error  # there is no config to be bad


def _run(options: Options) -> None:
    if options.learn and options.learn_until:
        raise InputError("give either --learn or --learn-until, not both")
    inputs = *options.files, options.meters, options.districts, options.network
    spare_inputs(inputs, options.out, (*NAMES, REPORT))
    history, cast, settings = prepare(options)
    if settings.model and not any(meter.element for meter in cast.meters):
        say("Note: no meter has an `element` in a meters table, so the model is not checked against any.")
    title, stated = name_some([file.name for file in options.files]), stated_links(options, settings)
    uploads = read_schedule(options.upload, cast.meters)
    for at, named in uploads.items():
        say(f"Uploading at {at:%H:%M}: {name_some(m.tag for m in compress(cast.meters, named))}.")
    with progress_bar("Replaying") as progress:
        replayed = replay(
            history, cast, settings, options.out, progress, options.states, title, stated, uploads
        )
    say(
        f"Replayed {counted(replayed.snapshot.rows, 'row')} of {counted(len(cast.meters), 'meter')},"
        f" {format_duration(settings.step)} apart."
    )
    _summarise(replayed, settings.timezone)
    if (accounts := replayed.snapshot.accounts) and accounts.districts and len(accounts.days.day):
        _summarise_districts(accounts)
    say(f"The results are in {options.out}. Start with {REPORT}.")


def prepare(options: Options) -> tuple[History, Cast, Settings]:
    """Open the files, and say how they were read."""
    site = config.load_config(options.config, live=False) if options.config else None
    zone = options.timezone or (site.settings.timezone if site else "UTC")
    own = (site.meters, site.notes) if site else (None, ())
    table, assumed = read_meters_with_notes(options.meters) if options.meters else own
    districts, remarks = read_districts(options.districts) if options.districts else (None, ())
    history = open_history(
        options.files,
        timezone=zone,
        date_order=options.date_order,
        ignore=options.ignore,
        columns=options.columns,
    )
    for line in history.taken:
        say(line)
    cast, settings = cast_meters(history, table), _settings(options, site, history, zone)
    settings = settings if districts is None else replace(settings, districts=districts)
    for note in (*assumed, *history.notes, *cast.notes, *remarks):
        say(f"Note: {note}")
    return history, cast, settings


def stated_links(options: Options, settings: Settings) -> list[Action]:
    """Earliest first. An id that holds an @ is given with another at its end."""
    actions: list[Action] = []
    for verb, text in options.links:
        link, _, time = text.rpartition("@") if "@" in text else (text, "", "")
        start = _instant(f"--{verb}", time, settings.timezone) if time else 0
        if any((each.target, each.start) == (link, start) and each.verb != verb for each in actions):
            raise InputError(
                f"--{verb}: two things are said of {link} for one time: give each its own, as LINK@TIME"
            )
        actions.append(Action(Verb(verb), link, start=start))
    return sorted(actions, key=lambda action: action.start or 0)


def _settings(options: Options, site: "config.Site | None", history: History, zone: str) -> Settings:
    settings = site.settings if site else Settings(history.step, 14 * DAY)
    if site is None or "step" not in site.config.analysis.model_fields_set:
        settings = replace(settings, step=history.step, origin=history.origin, lateness=2 * history.step)
    try:
        learn = parse_duration(options.learn) if options.learn else settings.learn
    except ValueError as error:
        raise InputError(f"--learn: {error}") from error
    until = _instant("--learn-until", options.learn_until, zone) if options.learn_until else None
    return replace(
        settings,
        learn=learn,
        learn_until=until,
        clock=Clock.DATA,
        timezone=zone,
        holidays=holidays_for(site.config.holidays if site else None, zone),
        model=_model(options, settings.model),
    )


def _model(options: Options, model: Model | None) -> Model | None:
    if path := options.network:
        linear = path.suffix.lower() in _TABLES
        model = (
            replace(model, path=path, linear=linear, nodes=(), alpha_bounds=())
            if model
            else Model(path, linear)
        )
    if model is None and options.states:
        raise InputError("--states needs a model: give --network, or a --config with a `network`")
    return model and replace(model, meters_path=options.meters or model.meters_path)


def _instant(option: str, text: str, zone: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{option}: {text!r} is not a time: write it like 2025-03-01T00:00") from error
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone)))


def _summarise(replayed: Replayed, zone: str) -> None:
    for (_, reason), count in replayed.snapshot.rejected.items():
        say(f"Left out {counted(count, 'reading')}: {reason.replace('_', ' ')}.")
    judged = replayed.judged_rows or replayed.snapshot.judges_uploads
    if not judged:
        say(too_short(replayed.snapshot))
    kinds = Counter(event.finding.kind.value for event in replayed.events)
    if kinds or judged or replayed.snapshot.network:
        say(f"Events: {', '.join(f'{count} {kind}' for kind, count in kinds.most_common()) or 'none'}.")
    for event in replayed.events[:_SHOWN_EVENTS]:
        say(f"  {format_local(event.raised, zone)}  {event.finding.summary}")
    if len(replayed.events) > _SHOWN_EVENTS:
        say(f"  and {len(replayed.events) - _SHOWN_EVENTS} more in events.csv")


def _summarise_districts(accounts: Accounts) -> None:
    for note in accounts.notes:
        say(f"Note: {note}")
    for district in [each for each in accounts.districts if each.problem][:_SHOWN_EVENTS]:
        say(f"The leakage of {district.name} is unknown. {district.problem}")
    sure = [each.district.name for each in latest_week(accounts).standings if each.lower > 0]
    first = f" Survey {name_some(sure[:3])} first." if sure else ""
    say(f"The weekly report on {counted(len(accounts.districts), 'district')} is {WEEKLY_NAME}.{first}")


def say(line: str) -> None:
    """Tags are the user's text, and must not steer the terminal."""
    click.echo(printable(line))
