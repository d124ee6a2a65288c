"""A row through the whole engine with a model, and `calibrate`, beside cold EPANET solves. All in CPU time.

python -m benchmarks.network_speed [bristol|sx|Net6|town|L-Town|calibrate|dense]...
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import epanet
import numpy as np
import polars as pl
from epanet_plus import EpanetConstants as EN
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from benchmarks.commands import mainswatch, row, table
from benchmarks.detection.runs import DATA, Table, new_engine, read
from benchmarks.network_truth import Truth, models
from monitor.config.meters import read_meters
from monitor.domain.inputs import Flush, Readings
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network import open_estimator
from monitor.network.estimation.estimator import NetworkEstimator
from simulators.simulation import Simulation
from simulators.town import generate_town

_STEP = 15 * MINUTE  # of the simulated readings
_BATCH, _SOLVES = 12, 2  # rows, and the cold solves after them, which so share the machine's moods


@dataclass(frozen=True)
class Site:
    model: Path
    readings: Table
    young: int  # the time that is left out of the later rows, as the learner fits often at first
    target: int


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def cold_solver(path: Path) -> Callable[[], object]:
    """EPANET on the untouched file, at its own accuracy. Reading and ordering are not timed."""
    project = epanet.EN_createproject()[1]
    epanet.EN_open(project, str(path), os.devnull, "")
    epanet.EN_setstatusreport(project, 0)
    epanet.EN_openH(project)
    return lambda: (epanet.EN_initH(project, EN.EN_INITFLOW), epanet.EN_runH(project))


def recorded(folder: str, days: int) -> Table:
    found, meters = read(f"{folder}/readings.csv.gz"), read_meters(DATA / folder / "meters.csv")
    values = found.values[:, [found.tags.index(each.tag) for each in meters]]
    return replace(found, meters=meters, values=values).rows(slice(days * DAY // found.step))


def simulated(model: Path, hours: int, loggers: int | None = None) -> tuple[Path, Table]:
    """With every level and status read, and the flow at every pump and source."""
    truth = Truth(model)
    simulation = Simulation(model, truth.usual_meters(0, loggers), start=truth.start, step=_STEP)
    block = simulation.run(hours * HOUR)
    return model, Table(simulation.meters, block.time, block.readings, _STEP)


def large_town(folder: Path) -> Site:
    generate_town(nodes=15_000).write_inp(model := folder / "town.inp")
    return Site(*simulated(model, 12, 100), 9 * HOUR, 10)


SITES: dict[str, Callable[[Path], Site]] = {
    "bristol": lambda _: Site(DATA / "bristol/model.inp", recorded("bristol", 7), 3 * DAY, 12),
    "sx": lambda _: Site(DATA / "sx/model.inp", recorded("sx", 2), DAY, 10),
    "Net6": lambda _: Site(*simulated(models()["Net6"], 96), 2 * DAY, 10),
    "town": large_town,
    "L-Town": lambda _: Site(models()["L-TOWN"], recorded("ltown/rebuilt", 40), 20 * DAY, 2),
}


def rows(name: str, site: Site) -> None:
    readings, cold = site.readings, cold_solver(site.model)
    engine, spent, solves = new_engine(readings, model=site.model), [], []

    for start in range(0, len(readings.time), _BATCH):
        part = readings.rows(slice(start, start + _BATCH))
        at, meter = np.nonzero(np.isfinite(part.values))
        batch = [Readings("file", meter, part.time[at], part.values[at, meter]), Flush()]
        spent += [seconds(engine.step, batch) / len(part.time)] * len(part.time)
        solves += [seconds(cold) for _ in range(_SOLVES)]
    young, solve = site.young // readings.step, np.mean(solves)
    early, later = np.mean(spent[:young]), np.mean(spent[young:])
    row(
        name,
        *(f"{count:,}" for count in (len(Truth(site.model).nodes), len(readings.meters), len(spent))),
        *(f"{1e3 * each:.{digits}f}" for each, digits in ((solve, 2), (early, 1), (later, 1))),
        *(f"{later / solve:.1f}", str(site.target)),
    )


def calibrating(folder: Path) -> None:
    """Bristol's first two weeks, by whole commands."""
    file, bristol = folder / "readings.csv", DATA / "bristol"
    pl.read_csv(bristol / "readings.csv.gz", infer_schema=False).head(2 * 7 * DAY // _STEP).write_csv(file)
    shared = file, "--network", bristol / "model.inp", "--meters", bristol / "meters.csv", "--out", folder
    replay, calibrate = (mainswatch(command, *shared)[0] for command in ("replay", "calibrate"))
    print(f"\n`calibrate` takes {calibrate:.0f} s, or {calibrate / replay:.1f} replays of {replay:.0f} s")


def dense_svd(_: Path) -> None:
    """The paper's route to the heads' bounds, for one linearisation and with demands as the only uncertainty.

    Its states are the junctions' heads, and its rows their mass balances and the pressure meters.
    """
    inp, readings = simulated(models()["Net6"], 1)
    estimator = open_estimator(inp, readings.meters)
    estimator.estimate(readings.time[0], readings.values[0] * [each.to_si for each in readings.meters])
    assert isinstance(estimator, NetworkEstimator)
    plant, fit, began = estimator.plant, estimator.fit, time.process_time()
    assert fit is not None
    model, metering, links = plant.model, plant.metering, np.arange(len(plant.model.links))
    incidence = np.zeros((len(links), len(model.nodes)))
    incidence[links, model.start], incidence[links, model.end] = 1, -1
    sparse = csr_array(incidence[:, model.junction])
    balances = (sparse.T * plant.physics.derivatives(fit.trial.solution).conductance @ sparse).toarray()
    pressures = np.eye(len(balances))[metering.element[metering.of_pressure]]
    sigma = np.r_[
        np.maximum(fit.case.node_sigma[model.junction], 1e-8), np.sqrt(fit.noise[metering.of_pressure])
    ]
    singular, vt = np.linalg.svd(np.vstack([balances, pressures]) / sigma[:, None], full_matrices=False)[1:]
    np.sqrt(((vt / singular[:, None]) ** 2).sum(axis=0))
    print(f"\nOne dense SVD of Net6 takes {time.process_time() - began:.1f} s")


def main() -> None:
    others = {"calibrate": calibrating, "dense": dense_svd}
    table(
        *("network", "nodes", "meters", "rows", "a cold solve, ms", "an early row, ms", "a later row, ms"),
        *("in solves", "target"),
    )
    for name in sys.argv[1:] or [*SITES, *others]:
        with TemporaryDirectory() as folder:
            if name in others:
                others[name](Path(folder))
            else:
                rows(name, SITES[name](Path(folder)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
