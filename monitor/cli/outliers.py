"""`mainswatch outliers`"""

from pathlib import Path

import click

from monitor.cli._process import work_alone


@click.command()
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), help="Folder for the results."
)
@click.option(
    "--ignore",
    multiple=True,
    metavar="COLUMN",
    help="A heading, or a position from 1, to leave out. Repeatable.",
)
def outliers(table: Path, out: Path, ignore: tuple[str, ...]) -> None:
    """Find the rows of any table that break the relations which the others keep."""
    work_alone()
    from monitor.outliers import find_outliers, read_attributes
    from monitor.publish.outliers import headline, write_outliers
    from monitor.runtime.logs import printable

    attributes = read_attributes(table, ignore)
    found = find_outliers(attributes)
    paths = write_outliers(attributes, found, table, out)
    for note in found.notes:
        click.echo(printable(f"{table}: {note}"), err=True)
    click.echo(f"{headline(found)} See {' and '.join(map(str, paths))}")
