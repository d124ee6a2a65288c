"""`mainswatch check`"""

from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def check(config: Path) -> None:
    """Validate a config and its meters table, and say how they were understood."""
    from monitor.config import load_config
    from monitor.config.summary import summarise

    click.echo(summarise(load_config(config)))
