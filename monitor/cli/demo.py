"""`mainswatch demo`"""

import click

from monitor.domain.errors import InputError
from monitor.domain.times import SECOND, parse_duration


@click.command()
@click.option(
    "--listen", default="127.0.0.1:9810", show_default=True, metavar="HOST:PORT", help="For the status page."
)
@click.option("--duration", metavar="60s", help="Stop after this long.  [default: run until Ctrl-C]")
def demo(listen: str, duration: str | None) -> None:
    """Watch a simulated town over OPC UA and MQTT, and see its faults and leaks found."""
    import asyncio
    import logging

    from monitor.config.values import split_address
    from monitor.runtime.logs import start_logging

    try:
        split_address(listen)
        seconds = None if duration is None else parse_duration(duration) / SECOND
    except ValueError as error:
        raise InputError(str(error)) from error

    from monitor.runtime.demo import run_demo

    start_logging(logging.ERROR)
    asyncio.run(run_demo(listen, seconds, click.echo))
