"""`mainswatch replay`"""

from pathlib import Path
from typing import Any

import click

from monitor.cli._columns import column_options
from monitor.cli._process import work_alone

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), help="Folder for the results."
)
@click.option("--config", type=_PATH, help="Take the meters and settings from this site's config.")
@click.option("--meters", type=_PATH, help="A meters table. Without one, every numeric column is a meter.")
@click.option("--network", type=_PATH, metavar="INP", help="An EPANET model, or a linear model's table.")
@click.option("--states", is_flag=True, help="Write every head, pressure and flow to states.csv.")
@click.option("--learn", metavar="14d", help="How much history to learn from before judging.  [default: 14d]")
@click.option(
    "--learn-until", metavar="TIME", help="Or the last moment of learning, such as 2025-03-01T00:00."
)
@click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="A column that is not a meter, such as a label."
)
@click.option(
    "--timezone", metavar="ZONE", help="Of times without one, and of daily patterns.  [default: UTC]"
)
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that could be read either way."
)
@column_options
def replay(**options: Any) -> None:
    """Analyse historian files as the daemon would have, and write events, scores and estimates."""
    work_alone()
    from monitor.cli._replay import Options, run

    run(Options(**options))
