"""`mainswatch init`"""

import platform
import shlex
from pathlib import Path
from typing import Any

import click

from monitor.cli._columns import column_options
from monitor.cli._process import work_alone
from monitor.cli._values import Duration
from monitor.domain.errors import InputError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_GOES_WITH = {
    **dict.fromkeys(("username", "password_file", "trust"), ("opcua", "mqtt")),
    **dict.fromkeys(("security", "under"), ("opcua",)),
    **dict.fromkeys(("topic", "rebirth"), ("mqtt",)),
    **dict.fromkeys(("ignore", "date_order"), ("files",)),
}


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--opcua", metavar="URL", help="Browse this server for tags and their units.")
@click.option("--mqtt", metavar="URL", help="Listen to this broker for topics and their formats.")
@click.option("--from", "files", multiple=True, type=_FILE, help="A historian export, to learn from too.")
@click.option("--network", type=_FILE, metavar="INP", help="An EPANET model. Elements are proposed by name.")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="The site's.")
@click.option("--step", metavar="DURATION", help="One row's time.  [default: the export's, or 1m]")
@click.option(
    "--listen", default="127.0.0.1:9810", show_default=True, metavar="HOST:PORT", help="For metrics."
)
@click.option("--username", metavar="NAME", help="To log in as.")
@click.option("--password-file", type=_FILE, help="Holds that user's password.")
@click.option("--trust", type=_FILE, help="The server's or broker's certificate, or its authority's.")
@click.option("--security", type=click.Choice(["sign_and_encrypt", "sign", "none"]), help="Of OPC UA.")
@click.option("--under", metavar="NODE", help="Browse only below this node id.")
@click.option("--topic", multiple=True, metavar="FILTER", help="Listen only to this.  [default: #]")
@click.option("--wait", type=Duration(), default="10s", show_default=True, help="How long to listen.")
@click.option("--rebirth", is_flag=True, help="Allow asking Sparkplug nodes for their births.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="An export's column that is not a meter.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that read either way.")
@column_options
@click.pass_context
def init(context: click.Context, /, **options: Any) -> None:
    """Write a new site's config, meters table, systemd units, rules and dashboards. No file is replaced."""
    work_alone()
    from monitor.runtime.logs import printable
    from monitor.setup.creation import Wishes, create_site
    from monitor.setup.folder import CONFIG, METERS
    from monitor.tables.names import counted

    _check_together(options, {each.name or "": each.opts[0] for each in context.command.params})
    wishes = Wishes(**options)
    try:
        rows, notes, history = create_site(wishes, click.echo)
    except InputError as error:  # it may quote a server
        raise InputError(printable(error.problem), error.path, error.line) from None
    config = wishes.folder / CONFIG
    placed = f", {sum(bool(row.element) for row in rows):,} with an element" if wishes.network else ""
    click.echo(printable(f"Wrote {config}, and {METERS} with {counted(len(rows), 'meter')}{placed}."))
    for note in notes:
        click.echo(printable(f"Note: {note}"))
    if history and platform.system() == "Windows":
        click.echo(
            "Note: nothing is learned on Windows: run the `learn` command below on the site's Linux host"
        )
    elif history:
        from monitor.cli._learn import learn_site
        from monitor.config import load_config

        try:
            learn_site(load_config(config, live=False), lambda: history, replace=False)
        except InputError as error:
            problem = f"the site is written, but has learned nothing: {error}. Then use `mainswatch learn`"
            raise InputError(printable(problem)) from None
    click.echo(f"Next, look through {METERS}, and delete the rows that are not meters. Then:")
    named = shlex.quote(str(config))
    commands = [f"check {named} --connect", f"run {named}"]
    if wishes.files:
        reading = [*map(str, wishes.files), *(f"--ignore={column}" for column in wishes.ignore)]
        reading += [f"--date-order={wishes.date_order}"] if wishes.date_order else []
        reading += wishes.columns.arguments()
        why = "if you changed a tag, quantity or unit, which makes a meter new"
        commands.insert(1, f"learn {named} {shlex.join(reading)} --replace  # {why}")
    for command in commands:
        click.echo(printable(f"  mainswatch {command}"))


def _check_together(options: dict[str, Any], flags: dict[str, str]) -> None:
    if (columns := options["columns"].arguments()) and not options["files"]:
        raise click.UsageError(f"{columns[0].partition('=')[0]} goes with --from.")
    for name, others in _GOES_WITH.items():
        given = [other for other in others if options[other]]
        if options[name] and not given:
            raise click.UsageError(
                f"{flags[name]} goes with {' or '.join(flags[other] for other in others)}."
            )
        if options[name] and len(given) > 1:  # one's password must not be sent to the other
            raise click.UsageError(
                f"{flags[name]} is for one source: add the other to the config afterwards."
            )
