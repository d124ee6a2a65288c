"""`place` against random layouts of as many pressure meters.

python -m benchmarks.network_placement [NAME...]
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.network_accuracy import score
from benchmarks.network_truth import Truth, meter, models
from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Priors
from monitor.network.placement.choice import place
from monitor.network.placement.layouts import Layouts
from monitor.network.plant import open_plant

SIGMA, RANDOM, SIMULATED = 0.05, 300, 10
CASES = {"Net3": 5, "modena": 8, "CTOWN": 10, "L-TOWN": 10, "ky4": 10, "Net6": 20}


def compare(name: str, count: int) -> str:
    """Predicted σ for many random layouts, and the error against EPANET's truth for a few."""
    path, random = models()[name], np.random.default_rng(0)
    truth = Truth(path)
    present = truth.boundary_meters()
    began = time.process_time()
    found = place(path, present, count, quantities=[Quantity.PRESSURE], pressure_sigma=SIGMA)
    took = time.process_time() - began
    layouts = Layouts(open_plant(path, present, Priors()), path, SIGMA)
    drawn = [random.choice(truth.junctions, count, replace=False) for _ in range(RANDOM)]
    theirs = np.array([layouts.curve(nodes)[-1] for nodes in drawn])

    def error(nodes: list[str]) -> float:
        meters: list[Meter] = [*present, *(meter(Quantity.PRESSURE, node, SIGMA) for node in nodes)]
        return score(path, 3, 6, 4 * 3600, lambda *_: meters).rmse

    errors = [error([truth.nodes[node] for node in nodes]) for nodes in drawn[:SIMULATED]]
    return (
        f"| {name} | {count} | {found.by_variance[-1].rms_after:.4f} "
        f"| {found.by_direction[-1].rms_after:.4f} "
        f"| {np.median(theirs):.4f} | {(found.best[-1].rms_after < theirs).mean():.1%} "
        f"| {error([choice.element for choice in found.best]):.4f} | {np.median(errors):.4f} | {took:.1f} |"
    )


if __name__ == "__main__":
    print(
        "| network | added | σ, variance rule | σ, paper's rule | σ, random | layouts beaten "
        "| RMSE | RMSE, random | CPU, s |"
    )
    print("|---" * 9 + "|")
    with threadpool_limits(1):
        for case in sys.argv[1:] or CASES:
            print(compare(case, CASES.get(case, 10)), flush=True)
