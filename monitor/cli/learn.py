"""`mainswatch learn`"""

from pathlib import Path

import click

from monitor.cli._process import progress_bar, work_alone
from monitor.domain.errors import InputError

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("config", type=_PATH)
@click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column that is not a meter.")
@click.option("--timezone", metavar="ZONE", help="Of times without one.  [default: the site's]")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates that read either way.")
@click.option("--replace", is_flag=True, help="Set aside what the site has learned so far.")
def learn(
    config: Path,
    files: tuple[Path, ...],
    ignore: tuple[str, ...],
    timezone: str | None,
    date_order: str | None,
    replace: bool,
) -> None:
    """Learn a site's baseline from historian files, so that `run` need not wait for it."""
    work_alone()
    from monitor.config import load_config
    from monitor.domain.times import format_duration
    from monitor.ingest.historian import open_history
    from monitor.runtime.learning import learn_from
    from monitor.runtime.logs import printable
    from monitor.runtime.replay import cast_meters
    from monitor.store.folder import CHECKPOINT, locked

    site = load_config(config, live=False)
    folder, settings = site.config.state_dir, site.settings
    with locked(folder):
        if (folder / CHECKPOINT).exists() and not replace:
            raise InputError("this site has a saved state already: give --replace to set it aside", folder)
        history = open_history(
            files, timezone=timezone or settings.timezone, date_order=date_order, ignore=ignore
        )
        cast = cast_meters(history, site.meters)
        for note in (*history.notes, *cast.notes):
            click.echo(printable(f"Note: {note}"))
        with progress_bar("Learning") as progress:
            snapshot = learn_from(site, history, cast, progress)
    click.echo(
        f"Learned from {snapshot.rows:,} rows of {len(cast.meters):,} meters, and saved that in {folder}."
    )
    if snapshot.learned < 1:
        click.echo(
            f"That is {int(100 * snapshot.learned)}% of `learn`: the rest will come from live readings."
        )
    if history.step > settings.step:
        apart, step = format_duration(history.step), format_duration(settings.step)
        click.echo(f"The files' readings are {apart} apart, but a row is {step}: consider `step: {apart}`.")
    if snapshot.events:
        click.echo(f"Events still open at the files' end: {len(snapshot.events)}. `run` will announce them.")
