"""`mainswatch run`"""

import signal
from pathlib import Path

import click

from monitor.cli._process import work_alone


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def run(config: Path) -> None:
    """Watch a site's live sources until stopped, serving metrics and sending alerts. SIGHUP reloads."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the daemon can act on it
    work_alone()
    from monitor.config import load_config

    site = load_config(config)

    import asyncio

    from monitor.runtime.daemon import run_until_signalled
    from monitor.runtime.logs import start_logging
    from monitor.runtime.model import check_model

    check_model(site.meters, site.settings)  # to refuse a bad one now; the worker opens it for use
    start_logging()
    asyncio.run(run_until_signalled(site))
