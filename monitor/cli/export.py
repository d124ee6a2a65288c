"""`mainswatch export`"""

from pathlib import Path

import click

from monitor.domain.errors import InputError


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The CSV file to write.")
def export(config: Path, out: Path) -> None:
    """Write the journal's readings as a long CSV file that replay reads. The daemon may be running."""
    from monitor.config import read_config
    from monitor.runtime.export import export_journal

    site = read_config(config)
    if out.resolve() in (config.resolve(), site.meters.resolve()):
        raise InputError("the export would overwrite this file: choose another --out", out)
    count = export_journal(site.state_dir, out, lambda what: click.echo(f"Warning: {what}", err=True))
    click.echo(f"Wrote {count:,} readings to {out}.")
