"""`mainswatch events`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.domain.actions import ON_LINKS
from monitor.domain.findings import FOUND

if TYPE_CHECKING:
    from monitor.cli._events import Operator

_Command = Callable[..., None]
_as_json = click.option("--json", "as_json", is_flag=True, help="As the API gives it.")
_lasting = click.option("--for", "duration", required=True, metavar="8h", help="How long: 1s to 30d.")
_from = click.option(
    "--from",
    "start",
    default="now",
    show_default=True,
    metavar="TIME",
    help="As 08:00 or 2025-03-03T08:00, in the site's zone.",
)
_id = click.argument("target", metavar="ID")


def _signed(command: _Command) -> _Command:
    by = click.option("--by", help="Who you are, for the audit trail.  [default: your user name]")
    return by(click.option("--note", default="", help="Why, for the audit trail.")(command))


def _operator() -> "Operator":
    from monitor.cli._events import Operator

    return Operator(click.get_current_context().obj)


@click.group()
@click.argument("config", type=click.Path(path_type=Path))
@click.pass_context
def events(context: click.Context, config: Path) -> None:
    """List a running site's events, act on them, declare maintenance and state links."""
    context.obj = config


@events.command("list")
@click.option("--all", "cleared", is_flag=True, help="With those that have cleared.")
@_as_json
def list_events(cleared: bool, as_json: bool) -> None:
    """Show the open events, the maintenance windows and the stated links."""
    _operator().list_events(cleared, as_json)


@events.command()
@_id
@_signed
def ack(target: str, by: str | None, note: str) -> None:
    """Say that you have seen an event. It stays open."""
    _operator().act_on("events", target, "ack", by, note)


@events.command()
@_id
@_lasting
@_signed
def shelve(target: str, duration: str, by: str | None, note: str) -> None:
    """Put an event aside. If it lasts, it is announced again."""
    _operator().act_on("events", target, "shelve", by, note, {"for": duration})


@events.command()
@_id
@_signed
def unshelve(target: str, by: str | None, note: str) -> None:
    """Bring a shelved event back now."""
    _operator().act_on("events", target, "unshelve", by, note)


@events.command()
@_id
@_signed
def accept(target: str, by: str | None, note: str) -> None:
    """Clear an event, and make it the new normal. `unaccept` undoes that for a day."""
    _operator().act_on("events", target, "accept", by, note)


@events.command()
@_id
@_signed
def unaccept(target: str, by: str | None, note: str) -> None:
    """Undo an accept, and open the event again."""
    _operator().act_on("events", target, "unaccept", by, note)


@events.command()
@_id
@click.argument("outcome", type=click.Choice([each.value for each in FOUND]))
@_signed
def found(target: str, outcome: str, by: str | None, note: str) -> None:
    """Record what was found, for an open event or a cleared one."""
    _operator().act_on("events", target, "found", by, note, {"outcome": outcome})


@events.command()
@click.argument("tags", nargs=-1, metavar="[TAG]...")
@click.option("--site", is_flag=True, help="Every meter, in place of tags.")
@_lasting
@_from
@_signed
def maintain(tags: tuple[str, ...], site: bool, duration: str, start: str, by: str | None, note: str) -> None:
    """Declare a window in which meters are not judged or learned from."""
    if bool(tags) == site:
        raise click.UsageError("give either the meters' tags, or --site for all of them")
    window = {"meters": tags, "site": site, "for": duration, "from": start}
    _operator().act("/api/maintenance", by, note, window)


@events.command()
@_id
@_signed
def end(target: str, by: str | None, note: str) -> None:
    """End a maintenance window now, or call it off."""
    _operator().act_on("maintenance", target, "end", by, note)


@events.command()
@click.argument("link")
@click.argument("status", type=click.Choice([each.value for each in ON_LINKS]))
@_from
@_signed
def link(link: str, status: str, start: str, by: str | None, note: str) -> None:
    """State that a link of the model is shut or open, or release it to the model and the meters."""
    _operator().act_on("links", link, status, by, note, {"from": start})


@events.command()
@_as_json
def audit(as_json: bool) -> None:
    """Show who did what, and when."""
    _operator().list_audit(as_json)


@events.command()
def token() -> None:
    """Print the token that the status page and the API need in order to act."""
    click.echo(_operator().token())
