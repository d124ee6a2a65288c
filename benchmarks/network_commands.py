"""CPU time and peak memory of `replay` with a model and of `place`, each as a whole command.

python -m benchmarks.network_commands
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.commands import mainswatch
from benchmarks.network_truth import Truth, models
from monitor.domain.meters import Quantity
from monitor.domain.times import DAY, SECOND
from simulators.files import write_meters, write_readings
from simulators.simulation import START, STEP, Simulation
from simulators.town import generate_town

DAYS = {"town": 20, "Net3": 20, "L-TOWN": 10, "BWSN_Network_2": 0.5}
ADDED = 20


def prepare(name: str, folder: Path) -> tuple[Path, int, int]:
    """Write the meters and their readings. Give the model, and how many nodes and meters it has."""
    if name == "town":
        town, inp, start = generate_town(), folder / "town.inp", START
        town.write_inp(inp)
        meters = list(town.meters)
    else:
        truth = Truth(inp := models()[name])
        others = sum(each.quantity in (Quantity.FLOW, Quantity.LEVEL) for each in truth.usual_meters(0))
        meters, start = truth.usual_meters(0, min(len(truth.nodes) // 25, 200 - others)), truth.start
    simulation = Simulation(inp, meters, start=start)
    write_meters(folder / "meters.csv", meters)
    write_readings(folder / "readings.csv", simulation.tags, simulation.stream(round(DAYS[name] * DAY)))
    return inp, len(simulation.nodes), len(meters)


def main() -> None:
    print(
        "| network | nodes | meters | rows | replay, s | MiB | with no model, s | ms a row for the model "
        f"| `place --add {ADDED}`, s | MiB |\n" + "|---" * 10 + "|"
    )
    for name in sys.argv[1:] or DAYS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            inp, nodes, meters = prepare(name, folder)
            shared, rows = ("--meters", folder / "meters.csv", "--out", folder), DAYS[name] * DAY / STEP
            replay = (
                "replay",
                folder / "readings.csv",
                "--learn",
                f"{rows * STEP / 2 / SECOND:.0f}s",
                *shared,
            )
            bare, (modelled, peak) = mainswatch(*replay)[0], mainswatch(*replay, "--network", inp)
            placing, placing_peak = mainswatch("place", "--network", inp, "--add", ADDED, *shared)
        print(
            f"| {name} | {nodes:,} | {meters} | {rows:,.0f} | {modelled:.1f} | {peak:.0f} | {bare:.1f} "
            f"| {(modelled - bare) / rows * 1e3:.1f} | {placing:.1f} | {placing_peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
