"""The options that say what a historian file's columns are for, which every command that reads one has."""

import functools
from collections.abc import Callable
from typing import Any

import click

from monitor.domain.columns import Columns

_HELP = {
    "time": "The column of stamps. Repeat it for a date and a time of day.",
    "zone": "The column of time zones or offsets. `none` leaves it all to --timezone.",
    "tag": "A column that says whose reading a row is, or `none`. Repeat it for more.",
    "value": "A column of readings. Repeat it for more.",
    "quality": "A column of qualities, or `none`. Repeat it for more.",
}


def column_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them all as `columns`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, good: tuple[str, ...], header_line: int | None, **options: Any) -> None:
        roles = {role: options.pop(f"{role}_column") for role in _HELP}
        command(*arguments, columns=Columns(**roles, good=good, header_line=header_line), **options)

    options = [
        *(
            click.option(f"--{role}-column", multiple=True, metavar="COLUMN", help=text)
            for role, text in _HELP.items()
        ),
        click.option(
            "--good", multiple=True, metavar="CODE", help="A quality that is good. Repeat it for more."
        ),
        click.option("--header-line", type=click.IntRange(1), metavar="N", help="The line of the headings."),
    ]
    decorated: Callable[..., None] = gathered
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
