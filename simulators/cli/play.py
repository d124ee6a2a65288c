"""`python -m simulators play`"""

from pathlib import Path
from typing import Any

import click

from monitor.cli._columns import column_options
from monitor.config import read_meters
from monitor.domain.columns import Columns
from monitor.domain.errors import InputError
from monitor.ingest.historian import open_history
from monitor.runtime.replay import cast_meters
from simulators.cli.serving import Serving, serving_options

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option(
    "--meters", type=_PATH, help="Play only the meters of this table, and keep what it says of them."
)
@click.option("--write-meters", type=_PATH, help="Write a meters table with each tag's source and address.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column that is not a meter.")
@click.option("--timezone", default="UTC", metavar="ZONE", show_default=True, help="Of times without one.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that read either way.")
@column_options
@serving_options
def play(
    files: tuple[Path, ...],
    meters: Path | None,
    write_meters: Path | None,
    ignore: tuple[str, ...],
    timezone: str,
    date_order: str | None,
    columns: Columns,
    **serving: Any,
) -> None:
    """Stream historian files over OPC UA, MQTT or both, with their own stamps."""
    if write_meters and write_meters.resolve() in {path.resolve() for path in (*files, meters) if path}:
        raise InputError("--write-meters would overwrite this input: choose another name", write_meters)
    history = open_history(files, timezone=timezone, date_order=date_order, ignore=ignore, columns=columns)
    for line in history.taken:
        click.echo(line, err=True)
    cast = cast_meters(history, read_meters(meters) if meters else None)
    for note in (*history.notes, *cast.notes):
        click.echo(f"Note: {note}", err=True)
    # The table may spell a tag in another case than the files do.
    tags = [cast.meters[position].tag if position >= 0 else "" for position in cast.position]
    Serving(**serving).run(history.batches(), tags, cast.meters, write_meters)
