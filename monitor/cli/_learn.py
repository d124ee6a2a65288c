"""Learning a site's baseline, as `learn` and `init` both do."""

from collections.abc import Callable

import click

from monitor.cli._process import progress_bar
from monitor.config import Site
from monitor.domain.errors import InputError
from monitor.domain.times import format_duration
from monitor.ingest.historian import History
from monitor.runtime.learning import learn_from
from monitor.runtime.logs import printable
from monitor.runtime.replay import cast_meters
from monitor.store.folder import CHECKPOINT, locked


def learn_site(site: Site, read: Callable[[], History], replace: bool) -> None:
    """The files are read only once the site is known to be free."""
    folder, settings = site.config.state_dir, site.settings
    with locked(folder):
        if (folder / CHECKPOINT).exists() and not replace:
            raise InputError("this site has a saved state already: give --replace to set it aside", folder)
        history = read()
        for line in history.taken:
            click.echo(printable(line))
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
