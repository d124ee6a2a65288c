"""`mainswatch replay`"""

from typing import Any

import click

from monitor.cli._process import work_alone
from monitor.cli._reading import PATH, reading_options


@click.command()
@click.option("--meters", type=PATH, help="A meters table. Without one, every numeric column is a meter.")
@click.option("--districts", type=PATH, help="A table of each district's properties, mains and night use.")
@click.option("--network", type=PATH, metavar="INP", help="An EPANET model, or a linear model's table.")
@click.option("--states", is_flag=True, help="Write every head, pressure and flow to states.csv.")
@click.option("--learn", metavar="14d", help="How much history to learn from before judging.  [default: 14d]")
@click.option(
    "--learn-until", metavar="TIME", help="Or the last moment of learning, such as 2025-03-01T00:00."
)
@click.option(
    "--upload",
    multiple=True,
    metavar="METERS@TIME",
    help="Hold these meters' readings until a time of day, as loggers do, such as pressure@06:00.",
)
@reading_options
def replay(**options: Any) -> None:
    """Analyse historian files as the daemon would have, and write events, scores and estimates."""
    work_alone()
    from monitor.cli._replay import Options, run

    run(Options(**options))
