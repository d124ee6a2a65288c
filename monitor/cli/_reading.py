"""The options that `replay` and `calibrate` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from monitor.cli._columns import column_options

PATH = click.Path(path_type=Path)
_LINKS = {
    "shut": "A link that is shut, whatever the model says: always, or from a time such as 2025-03-01T08:00.",
    "open": "One that is open.",
    "release": "One that follows the model again.",
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets the stated links together, as `links`."""

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        links = tuple((verb, text) for verb in _LINKS for text in options.pop(verb))
        command(links=links, **options)

    options = [
        click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE..."),
        click.option(
            "--out",
            required=True,
            type=click.Path(path_type=Path, file_okay=False),
            help="Folder for the results.",
        ),
        click.option("--config", type=PATH, help="Take the meters and settings from this site's config."),
        click.option(
            "--ignore", multiple=True, metavar="COLUMN", help="A column that is not a meter, such as a label."
        ),
        click.option(
            "--timezone", metavar="ZONE", help="Of times without one, and of daily patterns.  [default: UTC]"
        ),
        click.option(
            "--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that could be read either way."
        ),
        *(
            click.option(f"--{verb}", multiple=True, metavar="LINK[@TIME]", help=text)
            for verb, text in _LINKS.items()
        ),
    ]
    decorated = column_options(gathered)
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
