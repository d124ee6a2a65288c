"""`python -m simulators town`"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from monitor.domain.errors import InputError
from monitor.domain.times import DAY, format_instant, parse_duration, to_instant
from simulators.cli.serving import Serving, serving_options
from simulators.faults import KINDS, Fault
from simulators.files import write_meters, write_readings
from simulators.leaks import Leak
from simulators.simulation import START
from simulators.town import generate_town

_FAULT = "kind=bias,tag=HILL_FLOW,size=3,start=20d,end=22d"
_LEAK = "node=PJ40,size=4,start=25d,growth=3d"


def _instant(text: str) -> int:
    moment = datetime.now(UTC).replace(microsecond=0) if text == "now" else datetime.fromisoformat(text)
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def _fields(text: str, needed: Collection[str], optional: Collection[str], origin: int) -> dict[str, Any]:
    """Read `key=value,...`, in which times count from the origin."""
    readers: dict[str, Callable[[str], object]] = {
        "size": float,
        "growth": parse_duration,
        "start": lambda value: origin + parse_duration(value),
        "end": lambda value: origin + parse_duration(value),
    }
    fields: dict[str, Any] = {}
    for term in text.split(","):
        key, _, value = (part.strip() for part in term.partition("="))
        if key in fields or key not in (*needed, *optional):
            raise InputError(
                f"{text}: {key!r} is repeated, or is not one of {', '.join((*needed, *optional))}"
            )
        try:
            fields[key] = readers.get(key, str)(value)
        except ValueError as error:
            raise InputError(f"{text}: {key}: {error}") from error
    if absent := [key for key in needed if key not in fields]:
        raise InputError(f"{text}: give {' and '.join(absent)} too")
    return fields


@click.command()
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), help="Folder for the town's files.")
@click.option(
    "--days", type=click.FloatRange(0, 36525, min_open=True), help="How long; served, it has no end."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--meters", type=click.IntRange(1), default=30, show_default=True, help="How many meters.")
@click.option("--nodes", type=int, help="How many nodes.  [default: 300, or 1.2 a meter]")
@click.option("--step", type=parse_duration, default="5m", metavar="5m", help="Between readings.")
@click.option("--start", type=_instant, default=format_instant(START), metavar="TIME|now", show_default=True)
@click.option("--fault", "faults", multiple=True, help=f"Such as {_FAULT}. Kinds: {', '.join(KINDS)}.")
@click.option("--leak", "leaks", multiple=True, help=f"Such as {_LEAK}. The size is in L/s.")
@serving_options
def town(
    out: Path | None,
    days: float | None,
    seed: int,
    meters: int,
    nodes: int | None,
    step: int,
    start: int,
    faults: tuple[str, ...],
    leaks: tuple[str, ...],
    **options: Any,
) -> None:
    """Generate a town, and serve its readings or write them to readings.csv.

    Either way, --out gets its model as town.inp and its meters as meters.csv.
    """
    serving, duration = Serving(**options), None if days is None else round(days * DAY)
    if not serving.wanted and (out is None or duration is None):
        raise InputError("give --out and --days to write the readings, or --opcua or --mqtt to serve them")
    made = generate_town(seed, meters=meters, nodes=nodes)
    simulation = made.simulation(
        start=start,
        step=step,
        faults=[
            Fault(**_fields(text, ("kind", "tag", "start"), ("end", "size", "other"), start))
            for text in faults
        ],
        leaks=[Leak(**_fields(text, ("node", "size", "start"), ("end", "growth"), start)) for text in leaks],
    )
    if out:
        out.mkdir(parents=True, exist_ok=True)
        made.write_inp(out / "town.inp")
    if serving.wanted:
        batches = (block.batch() for block in simulation.stream(duration))
        serving.run(batches, simulation.tags, made.meters, out and out / "meters.csv")
    elif out:
        write_meters(out / "meters.csv", made.meters)
        write_readings(out / "readings.csv", simulation.tags, simulation.stream(duration))
        click.echo(f"Wrote town.inp, meters.csv and readings.csv in {out}.")
