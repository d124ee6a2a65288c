"""`mainswatch check`"""

from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def check(config: Path) -> None:
    """Validate a config, its meters table and its model, and say how they were understood."""
    from monitor.config import load_config
    from monitor.config.summary import summarise

    site = load_config(config)
    if site.settings.model:
        from monitor.runtime.model import open_model

        open_model(site.meters, site.settings)
    click.echo(summarise(site))
