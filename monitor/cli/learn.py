"""`mainswatch learn`"""

from pathlib import Path

import click

from monitor.cli._columns import column_options
from monitor.cli._process import work_alone
from monitor.domain.columns import Columns

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("config", type=_PATH)
@click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column that is not a meter.")
@click.option("--timezone", metavar="ZONE", help="Of times without one.  [default: the site's]")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that read either way.")
@click.option("--replace", is_flag=True, help="Set aside what the site has learned so far.")
@column_options
def learn(
    config: Path,
    files: tuple[Path, ...],
    ignore: tuple[str, ...],
    timezone: str | None,
    date_order: str | None,
    replace: bool,
    columns: Columns,
) -> None:
    """Learn a site's baseline from historian files, so that `run` need not wait for it."""
    work_alone()
    from monitor.cli._learn import learn_site
    from monitor.config import load_config
    from monitor.ingest.historian import open_history

    site = load_config(config, live=False)
    zone = timezone or site.settings.timezone
    learn_site(
        site,
        lambda: open_history(files, timezone=zone, date_order=date_order, ignore=ignore, columns=columns),
        replace,
    )
