"""`mainswatch calibrate`"""

from typing import Any

import click

from monitor.cli._process import work_alone
from monitor.cli._reading import PATH, reading_options


@click.command()
@click.option("--network", type=PATH, metavar="INP", help="The EPANET model.")
@click.option("--meters", type=PATH, help="The meters table, with each meter's element.")
@reading_options
def calibrate(**options: Any) -> None:
    """Find a model's errors from historian files, and write a corrected copy with the evidence."""
    if not (options["config"] or (options["network"] and options["meters"])):
        raise click.UsageError("give both --network and --meters, or a --config that has them")
    work_alone()
    from monitor.cli._calibrate import calibrate_model
    from monitor.cli._replay import Options, run

    run(Options(**options), calibrate_model)
