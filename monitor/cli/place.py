"""`mainswatch place`"""

from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.option("--network", required=True, type=_PATH, metavar="INP", help="The EPANET model.")
@click.option("--meters", type=_PATH, help="The meters that are already there.")
@click.option(
    "--add", required=True, type=click.IntRange(min=1), metavar="K", help="How many meters to place."
)
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), help="Folder for the results."
)
@click.option("--candidates", type=_PATH, help="A table of the places to choose from.  [default: everywhere]")
@click.option("--only", type=click.Choice(["pressure", "flow"]), help="Place only this kind of meter.")
@click.option(
    "--sigma",
    type=click.FloatRange(1e-4, 100),
    metavar="METRES",
    help="A new pressure meter's standard error.  [default: that of the present ones, or 0.2]",
)
def place(
    network: Path,
    meters: Path | None,
    add: int,
    out: Path,
    candidates: Path | None,
    only: str | None,
    sigma: float | None,
) -> None:
    """Choose where new meters would narrow the bounds on the heads most."""
    from threadpoolctl import threadpool_limits

    from monitor.config.meters import read_meters
    from monitor.domain.errors import ConfigError, InputError
    from monitor.network.placement import choice
    from monitor.publish.files import spare_inputs
    from monitor.publish.placement import NAMES, advice, write_placement
    from monitor.runtime.logs import printable

    spare_inputs((network, meters, candidates), out, NAMES)
    try:
        present = read_meters(meters) if meters else ()
        with threadpool_limits(1):
            found = choice.place(
                network,
                present,
                add,
                quantities=[each for each in choice.QUANTITIES if only in (None, each)],
                candidates=candidates,
                pressure_sigma=sigma,
                meters_path=meters,
            )
    except ConfigError as error:  # here the meters table is an input, and no part of a config
        raise InputError(error.problem, error.path, error.line) from error
    path, report = write_placement(found, present, network.name, out)
    click.echo("Fit these, in this order:")
    for rank, sentence in enumerate(advice(found), 1):
        click.echo(printable(f"  {rank}. {sentence}"))
    click.echo(f"RMS standard deviation of the heads: {found.best[0].rms_before:.3g} m now. With {add} more:")
    for rule, choices in (
        ("greatest fall in variance", found.by_variance),
        ("weakest direction", found.by_direction),
    ):
        click.echo(f"  {choices[-1].rms_after:.3g} m by the {rule}")
    click.echo(f"The better choice is in {path}, and {report} compares them.")
