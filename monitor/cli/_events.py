"""What `mainswatch events` asks of the daemon, and how it prints the answers."""

import getpass
import json
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from monitor.config import read_config
from monitor.domain.errors import InputError
from monitor.domain.findings import FOUND
from monitor.domain.times import format_local, to_instant
from monitor.domain.wording import name_some
from monitor.publish.fields import audit_fields, event_fields
from monitor.runtime.control import StoppedError, ask
from monitor.runtime.logs import printable
from monitor.store.keys import TOKEN, read_token

if TYPE_CHECKING:
    from monitor.store.ledger import Ledger

Fields = dict[str, Any]
_QUEUED = 202


class Operator:
    def __init__(self, config: Path) -> None:
        site = read_config(config)
        self._folder, self._zone = site.state_dir, site.timezone

    def list_events(self, cleared: bool, as_json: bool) -> None:
        events, doubt = self._read(
            "/api/events", lambda ledger: [event_fields(e) for e in [*ledger.open.values(), *ledger.cleared]]
        )
        events = [event for event in events if cleared or event["state"] != "cleared"]
        if doubt:
            click.echo(f"Warning: {doubt}, so this may be out of date.", err=True)
        if as_json:
            click.echo(json.dumps(events, indent=2))
            return
        for event in events:
            _say(
                self._headline(event),
                event["summary"],
                *(f"- {part['summary']}" for part in event["includes"]),
            )
        if not events:
            _say("No open event is on record." if doubt else "No event is open.")
        for window in [] if doubt else ask(self._folder, "/api/maintenance")[1]:
            _say(self._window(window), window["note"])
        for each in [] if doubt else ask(self._folder, "/api/links")[1]:
            _say(f"{each['link']}  link  {each['status']} from {self._local(each['start'])}", each["note"])

    def list_audit(self, as_json: bool) -> None:
        entries, _ = self._read("/api/audit", lambda ledger: [audit_fields(e) for e in ledger.audit][::-1])
        if as_json:
            click.echo(json.dumps(entries, indent=2))
            return
        for entry in reversed(entries):
            lasting = f" for {entry['for']}" if entry["for"] else ""
            lasting += f" {entry['outcome']}" if entry["outcome"] else ""
            who = f"by {entry['by'] or 'nobody named'} ({entry['via']})"
            _say(
                f"{self._local(entry['time'])}  {entry['action']} {entry['target']}{lasting}  {who}",
                self._window(entry["window"]) if entry["window"] else entry["summary"],
                entry["note"] and f"Note: {entry['note']}",
                entry["problem"] and f"Refused: {entry['problem']}",
            )
        if not entries:
            _say("Nobody has acted yet.")

    def act_on(
        self, things: str, target: str, verb: str, by: str | None, note: str, body: Fields | None = None
    ) -> None:
        if not (target := target.strip()):
            raise InputError("the ID is empty: take one from `list`")
        self.act(f"/api/{things}/{quote(os.fsencode(target), safe='')}/{verb}", by, note, body or {})

    def act(self, path: str, by: str | None, note: str, body: Fields) -> None:
        status, answer = ask(self._folder, path, body | {"by": by or _user(), "note": note})
        if status == _QUEUED:
            raise click.ClickException(answer["problem"])
        if answer["problem"]:
            raise InputError(printable(answer["problem"]))
        if answer["event"] or answer["window"]:
            _say(self._headline(answer["event"]) if answer["event"] else self._window(answer["window"]))
        elif answer["summary"]:
            _say(answer["summary"])
        if not answer["stored"]:
            click.echo("Warning: the journal cannot be written, so a restart would undo this.", err=True)

    def token(self) -> str:
        try:
            token = read_token(self._folder)
        except FileNotFoundError:
            token = ""
        except OSError as error:
            problem = f"cannot be read ({error.strerror}): run as root, or as the daemon's user"
            raise InputError(problem, self._folder / TOKEN) from None
        if not token:
            raise InputError("there is no token yet: the daemon makes one when it starts", self._folder)
        return token

    def _headline(self, event: Fields) -> str:
        state = "accepted" if event["accepted"] else event["state"]
        until = f" until {self._local(event['shelved_until'])}" if event["shelved_until"] else ""
        found = f", {event['outcome']}" if event["outcome"] in FOUND else ""
        meters = name_some(event["meters"], 5) if event["meters"] else event["element"]
        since = self._local(event["start"])
        return f"{event['id']}  {state}{until}{found}  {event['kind']}  since {since}  {meters}"

    def _window(self, window: Fields) -> str:
        meters = name_some(window["meters"], 10) if window["meters"] else "the whole site"
        start, end = self._local(window["start"]), self._local(window["end"])
        return f"{window['id']}  maintenance  {start} to {end}  {meters}"

    def _local(self, instant: str) -> str:
        return format_local(to_instant(datetime.fromisoformat(instant)), self._zone)

    def _read(self, path: str, stored: Callable[["Ledger"], list[Fields]]) -> tuple[list[Fields], str]:
        """A list, and any reason to doubt that it is current."""
        try:
            current = ask(self._folder, "/readyz")[0] == 200
            return ask(self._folder, path)[1], "" if current else "the analysis is not running just now"
        except StoppedError:
            from monitor.store.reader import journalled_ledger  # slow to import

            return stored(journalled_ledger(self._folder)), "the daemon is stopped"


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


def _say(headline: str, *details: str) -> None:
    """Tags and notes are users' text, which must not drive the terminal or forge a line."""
    click.echo(printable(headline))
    for detail in filter(None, details):
        click.echo(f"    {printable(detail)}")
