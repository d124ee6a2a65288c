"""Errors and bounds against EPANET runs that differ from the model.

python -m benchmarks.network_accuracy [NAME...]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from benchmarks.network_truth import DATA, Nominal, Truth, meter, models
from monitor.domain.arrays import Floats
from monitor.domain.errors import InputError
from monitor.domain.meters import Meter, Quantity
from monitor.network import open_estimator

Layout = Callable[[Truth, int], list[Meter]]


@dataclass(frozen=True)
class Score:
    rows: int
    withdrawn: int
    head_cover: float  # the share of true values within the bounds
    flow_cover: float
    head_spread: float  # RMS σ over RMS error
    flow_spread: float
    rmse: float  # of the junctions' heads, the median over the rows
    epanet_rmse: float
    findings: int


def contest_meters(truth: Truth, _: int) -> list[Meter]:
    """BattLeDIM's 33 pressures, 3 flows and tank level, and the pump's status."""
    listed = yaml.safe_load((DATA / "ltown/dataset_configuration.yalm").read_text("latin-1"))
    pressures = [meter(Quantity.PRESSURE, node, 0.02) for node in listed["pressure_sensors"]]
    return (
        pressures
        + [meter(Quantity.FLOW, link, 0.3) for link in listed["flow_sensors"]]
        + truth.boundary_meters()
    )


def score(path: Path, seeds: int, rows: int, step: int, layout: Layout = Truth.usual_meters) -> Score:
    """Rows whose truth is unphysical (a pressure below −100 m or over 1,000 m) are left out."""
    heads: list[Floats] = []
    flows: list[Floats] = []
    errors, withdrawn, findings = [], 0, 0
    for seed in range(seeds):
        truth, nominal = Truth(path).perturb(seed), Nominal(path)
        meters, at = layout(truth, seed), truth.junctions
        estimator = open_estimator(path, meters)
        for moment in truth.run(rows, step):
            if not -100 < (depth := moment.head - truth.elevation).min() <= depth.max() < 1000:
                continue
            result = estimator.estimate(moment.time, truth.read(meters, moment))
            findings += sum(not report.clears for report in result.reports)
            if result.withdrawn:
                withdrawn += 1
                continue
            heads.append(np.array([result.head.estimate - moment.head, result.head.margin])[:, at])
            flows.append(np.array([result.flow.estimate - moment.flow, result.flow.margin]))
            plain = (nominal.given(moment).head - moment.head)[at]
            errors.append((_rms(heads[-1][0]), _rms(plain[~np.isnan(heads[-1][0])])))
    (head_cover, head_spread), (flow_cover, flow_spread) = _bounds(heads), _bounds(flows)
    ours, theirs = np.median(errors, axis=0)
    return Score(
        len(errors), withdrawn, head_cover, flow_cover, head_spread, flow_spread, ours, theirs, findings
    )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.nanmean(values**2)))


def _bounds(rows: list[Floats]) -> tuple[float, float]:
    error, margin = np.concatenate(rows, axis=1)
    return float((np.abs(error) <= margin)[~np.isnan(error)].mean()), _rms(margin) / 1.96 / _rms(error)


def main() -> None:
    cases: dict[str, tuple[Path, Layout]] = {
        name: (path, Truth.usual_meters) for name, path in models().items() if path.parent.name != "features"
    }
    cases["L-TOWN, contest"] = (models()["L-TOWN"], contest_meters)
    print(
        "| network | rows | heads held | flows held | head σ/error | flow σ/error "
        "| RMSE, m | EPANET's | ratio | findings |"
    )
    print("|---" * 10 + "|")
    ratios, passed = [], 0
    for name in sys.argv[1:] or cases:
        try:
            open_estimator(cases[name][0], [])
        except InputError as error:
            print(f"| {name} | {error.problem} |")
            continue
        got = score(cases[name][0], 4, 8, 3 * 3600, cases[name][1])
        ratios.append(got.rmse / got.epanet_rmse)
        passed += min(got.head_cover, got.flow_cover) >= 0.9 and max(got.head_spread, got.flow_spread) <= 2
        rows = f"{got.rows}" + (f", {got.withdrawn} withdrawn" if got.withdrawn else "")
        print(
            f"| {name} | {rows} | {got.head_cover:.1%} | {got.flow_cover:.1%} | {got.head_spread:.2f} "
            f"| {got.flow_spread:.2f} | {got.rmse:.3f} | {got.epanet_rmse:.3f} "
            f"| {ratios[-1]:.2f} | {got.findings} |",
            flush=True,
        )
    print(
        f"\n{passed} of {len(ratios)} hold 90% with σ at most twice the error; "
        f"median ratio {np.median(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
