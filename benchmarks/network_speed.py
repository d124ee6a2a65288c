"""A warm cycle with all bounds, beside a cold EPANET solve and the paper's dense SVD. All in CPU time.

python -m benchmarks.network_speed [--no-dense]
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import epanet
import numpy as np
from epanet_plus import EpanetConstants as EN
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from benchmarks.network_truth import Truth, models
from monitor.domain.meters import Quantity
from monitor.domain.state import Priors
from monitor.network.estimation.estimator import NetworkEstimator
from monitor.network.plant import open_plant
from monitor.publish.results import ResultFiles

ROWS = 61  # so that the mean holds its share of refreshing the weakest directions


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def cold_solver(path: Path) -> Callable[[], object]:
    """EPANET on the untouched file, at its own accuracy. Reading and ordering are not timed."""
    project = epanet.EN_createproject()[1]
    epanet.EN_open(project, str(path), os.devnull, "")
    epanet.EN_setstatusreport(project, 0)
    epanet.EN_openH(project)
    return lambda: (epanet.EN_initH(project, EN.EN_INITFLOW), epanet.EN_runH(project))


def cycles(name: str, gauges: int | None = None) -> tuple[NetworkEstimator, float]:
    path = models()[name]
    truth, cold = Truth(path).perturb(0), cold_solver(path)
    others = sum(each.quantity in (Quantity.FLOW, Quantity.LEVEL) for each in truth.usual_meters(0))
    meters = truth.usual_meters(0, gauges and gauges - others)
    estimator = NetworkEstimator(open_plant(path, meters, Priors()), ZoneInfo("UTC"), false_events=4.0)
    times, estimates = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        ResultFiles(Path(folder), meters, estimator.layout) as files,
    ):
        for moment in truth.run(ROWS, 900):
            row = partial(estimator.estimate, moment.time, truth.read(meters, moment))
            cycle = seconds(lambda row=row: estimates.append(row()))
            times.append((cycle, seconds(partial(files.add_state, estimates.pop())), seconds(cold)))
    cycle, writing, solve = np.mean(times[1:], axis=0)
    print(
        f"| {name} | {len(truth.nodes):,} | {len(estimator.plant.metering.gauges)} | {cycle * 1e3:.1f} "
        f"| {max(times[1:])[0] * 1e3:.0f} | {solve * 1e3:.2f} | {cycle / solve:.1f} "
        f"| {(cycle + writing) / solve:.1f} |",
        flush=True,
    )
    return estimator, float(cycle)


def dense_svd(estimator: NetworkEstimator) -> None:
    """The paper's route to the heads' bounds, for one linearisation and with demands as the only uncertainty.

    Its states are the junctions' heads, and its rows their mass balances and the pressure meters.
    """
    plant, fit = estimator.plant, estimator.fit
    assert fit is not None
    model, metering = plant.model, plant.metering
    incidence = np.zeros((len(model.links), len(model.nodes)))
    incidence[np.arange(len(model.links)), model.start], incidence[np.arange(len(model.links)), model.end] = (
        1,
        -1,
    )
    sparse = csr_array(incidence[:, model.junction])
    balances = (sparse.T * plant.physics.derivatives(fit.trial.solution).conductance @ sparse).toarray()
    pressures = np.eye(len(balances))[metering.element[metering.of_pressure]]
    sigma = np.r_[
        np.maximum(fit.case.node_sigma[model.junction], 1e-8), np.sqrt(fit.noise[metering.of_pressure])
    ]
    _, singular, vt = np.linalg.svd(np.vstack([balances, pressures]) / sigma[:, None], full_matrices=False)
    np.sqrt(((vt / singular[:, None]) ** 2).sum(axis=0))


def main() -> None:
    print(
        "| network | nodes | gauges | mean cycle, ms | slowest, ms | cold solve, ms | solves a cycle "
        "| with states.csv |\n" + "|---" * 8 + "|"
    )
    cycles("Net3")
    cycles("L-TOWN")
    cycles("BWSN_Network_2", 200)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    estimator, cycle = cycles("Net6")
    print(f"\nPeak memory after BWSN 2, with the truth's and the peer's projects open too: {peak:.0f} MiB")
    if "--no-dense" not in sys.argv:
        dense = seconds(partial(dense_svd, estimator))
        print(f"Net6 by dense SVD: {dense:.1f} s, which is {dense / cycle:.0f} cycles")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
