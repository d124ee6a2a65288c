"""`mainswatch check`"""

from pathlib import Path

import click

from monitor.cli._process import work_alone
from monitor.cli._values import Duration


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--connect", is_flag=True, help="Also read each meter, and compare it with the model.")
@click.option("--wait", type=Duration(), default="10s", show_default=True, help="For MQTT messages.")
@click.option("--notify", is_flag=True, help="Also send a trial notice by each channel of `alerts.notify`.")
def check(config: Path, connect: bool, wait: int, notify: bool) -> None:
    """Validate a config, its meters table and its model, and say how they were understood.

    With --connect or --notify, it exits with 1 if it finds a problem.
    """
    work_alone()
    from monitor.config import load_config
    from monitor.config.summary import summarise
    from monitor.runtime.logs import printable

    site, estimator = load_config(config), None
    if site.settings.model:
        from monitor.runtime.model import check_model, open_model

        if connect:
            estimator = open_model(site.meters, site.settings)
        else:
            check_model(site.meters, site.settings)
    click.echo("\n".join(map(printable, summarise(site).split("\n"))))
    lines: list[str] = []
    problems: list[str] = []
    if connect:
        from monitor.setup.trial import try_site

        lines, problems = try_site(site, estimator, wait)
    if notify:
        from monitor.publish.notices.delivery import try_channels

        for name, problem in try_channels(site).items():
            if problem:
                problems.append(f"channel {name}: {problem}")
            else:
                lines.append(f"Channel {name} took a trial notice.")
    if connect or notify:
        click.echo("\n".join(map(printable, ["", *lines, *(f"Problem: {each}" for each in problems)])))
        raise SystemExit(1 if problems else 0)
