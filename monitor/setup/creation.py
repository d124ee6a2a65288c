"""From what `init` was told to the files of a site."""

import asyncio
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from monitor.config.schema import Analysis, Http
from monitor.config.zones import check_timezone
from monitor.domain.columns import Columns
from monitor.domain.errors import InputError
from monitor.domain.state import Priors
from monitor.domain.times import MINUTE, format_duration
from monitor.domain.wording import name_some
from monitor.ingest.historian import History, open_history
from monitor.setup.elements import Elements
from monitor.setup.exports import stand_in, survey_history
from monitor.setup.folder import CONFIG, METERS, STATE, Choices, refuse_taken, site_files, write_new
from monitor.setup.options import from_options
from monitor.setup.survey import Access, Signal, Survey
from monitor.setup.table import Row, as_csv, propose_rows

_EXAMPLES = [
    Signal(("inlet", "flow"), unit="L/s"),
    Signal(("inlet", "pressure"), unit="bar"),
    Signal(("tank", "level"), unit="m"),
]


@dataclass(frozen=True, slots=True)
class Wishes:
    """The options of `init`."""

    folder: Path
    files: tuple[Path, ...]
    opcua: str | None
    mqtt: str | None
    network: Path | None
    timezone: str
    step: str | None
    listen: str
    username: str | None
    password_file: Path | None
    trust: Path | None
    security: str | None
    under: str | None
    topic: tuple[str, ...]
    wait: int
    rebirth: bool
    ignore: tuple[str, ...]
    date_order: str | None
    columns: Columns


def create_site(wishes: Wishes, say: Callable[[str], None]) -> tuple[list[Row], list[str], History | None]:
    """The meters, notes of what is left to do, and what the files hold."""
    _check(wishes)
    survey, step, elements, model = Survey(), MINUTE, None, None
    if wishes.network:
        from monitor.network.plant import open_plant  # numba is slow to import

        elements = Elements(open_plant(wishes.network, (), Priors()).layout())
        model = _bring(survey, wishes.network, ".inp")
    history = None
    if wishes.files:  # before the plant is troubled
        history = open_history(
            wishes.files,
            timezone=wishes.timezone,
            date_order=wishes.date_order,
            ignore=wishes.ignore,
            columns=wishes.columns,
        )
        step = history.step
    _survey_live(survey, wishes, say)
    if history:
        survey_history(survey, history)
    elif not survey.sources:
        stand_in(survey, _EXAMPLES)

    rows = propose_rows(survey, elements)
    site = re.sub(r"[^\w.-]+", "-", wishes.folder.resolve().name)[:64].strip(".-") or "site"
    choices = Choices(site, wishes.timezone, wishes.listen, wishes.step or format_duration(step), model)
    if kept := write_new(wishes.folder, site_files(choices, survey, as_csv(rows)), survey.copies):
        survey.notes.append(f"kept as they were: {name_some(kept, 20)}")
    return rows, survey.notes, history


def _check(wishes: Wishes) -> None:
    refuse_taken(wishes.folder)
    from_options(Http, {"listen": wishes.listen})
    from_options(Analysis, {"step": wishes.step})
    try:
        check_timezone(wishes.timezone)
    except ValueError as error:
        raise InputError(f"--timezone: {error}") from None


def _survey_live(survey: Survey, wishes: Wishes, say: Callable[[str], None]) -> None:
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # the error names the cause
    access = Access(wishes.username, wishes.password_file, wishes.trust)
    if wishes.opcua:
        from monitor.setup.server import survey_server

        state = wishes.folder / STATE
        asyncio.run(survey_server(survey, wishes.opcua, access, wishes.security, wishes.under, state))
    if wishes.mqtt:
        from monitor.setup.topics import survey_broker

        say(f"Listening to the broker for {format_duration(wishes.wait)}.")
        asyncio.run(survey_broker(survey, wishes.mqtt, access, wishes.topic, wishes.wait, wishes.rebirth))
    if wishes.trust:
        name = _bring(survey, wishes.trust, wishes.trust.suffix or ".pem")
        survey.sources = [replace(each, keys=each.keys | {"trust": name}) for each in survey.sources]


def _bring(survey: Survey, path: Path, suffix: str) -> str:
    """Its name beside the config. The folder then holds all that the site needs, other than secrets."""
    name = re.sub(r"[^\w.-]+", "_", path.stem) + suffix
    name = f"_{name}" if name in (CONFIG, METERS) else name
    survey.copies[name] = path.read_bytes()
    return name
