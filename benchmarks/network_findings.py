"""Findings over long clean runs, with a biased meter and with a leak.

python -m benchmarks.network_findings [--faults]
"""

import sys
from collections import Counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detection.runs import METER_KINDS
from benchmarks.network_accuracy import contest_meters
from benchmarks.network_leaks import FALSE_EVENTS
from benchmarks.network_truth import Truth, models
from monitor.domain.findings import Finding, Kind
from monitor.domain.meters import PASCALS_PER_METRE, Quantity
from monitor.domain.state import Priors
from monitor.network import open_estimator

DAYS, CASES = 28, 30


def clean(name: str, priors: Priors) -> str:
    """Hourly rows. Errors are those of the last week."""
    findings: Counter[str] = Counter()
    heads, withdrawn = [], 0
    for seed in range(2):
        truth = Truth(models()[name]).perturb(seed)
        meters = truth.usual_meters(seed)
        estimator = open_estimator(truth.path, meters, priors=priors, false_events=FALSE_EVENTS)
        for moment in truth.run(DAYS * 24):
            result = estimator.estimate(moment.time, truth.read(meters, moment))
            findings.update(report.finding.kind.value for report in result.reports if not report.clears)
            withdrawn += result.withdrawn is not None
            if moment.seconds >= (DAYS - 7) * 86400 and not result.withdrawn:
                heads.append(
                    np.array([result.head.estimate - moment.head, result.head.margin])[:, truth.junctions]
                )
    error, margin = np.concatenate(heads, axis=1)
    held = (np.abs(error) <= margin)[~np.isnan(error)].mean()
    return f"{dict(findings) or 0} | {withdrawn} | {held:.1%} | {np.sqrt(np.nanmean(error**2)):.4f}"


def fault(seed: int, bias: float, leak: float) -> tuple[list[Finding], str]:
    """L-Town with the contest's meters, at 15 minutes, for an hour before the fault and six after."""
    truth, random = Truth(models()["L-TOWN"]).perturb(seed), np.random.default_rng(seed)
    meters = contest_meters(truth, seed)
    wrong = random.choice([at for at, each in enumerate(meters) if each.quantity is Quantity.PRESSURE])
    estimator, found = open_estimator(truth.path, meters, false_events=FALSE_EVENTS), []
    for row, moment in enumerate(truth.run(28, 900)):
        values = truth.read(meters, moment)
        values[wrong] += (row >= 4) * bias * PASCALS_PER_METRE
        found += [
            report.finding for report in estimator.estimate(moment.time, values).reports if not report.clears
        ]
        if row == 3 and leak:
            truth.leak(truth.nodes[random.choice(truth.junctions)], leak / 3600)
    return found, meters[wrong].tag


def blames_a_meter(finding: Finding) -> bool:
    """An inconsistency that has an area is a change in the water."""
    return finding.kind in METER_KINDS or (finding.kind is Kind.INCONSISTENT and not finding.area.nodes)


def main() -> None:
    print(
        f"| network, 2 × {DAYS} days | findings | withdrawn | heads held | RMSE, m | RMSE, no memory |\n"
        + "|---" * 6
        + "|"
    )
    for name in () if "--faults" in sys.argv else ("Net3", "CTOWN", "L-TOWN", "ky4", "MICROPOLIS_v1"):
        print(
            f"| {name} | {clean(name, Priors())} | {clean(name, Priors(memory_days=0)).split()[-1]} |",
            flush=True,
        )
    print(
        f"\n| L-Town, {CASES} cases | the right meter alone | a sound meter | ... with no word of a leak "
        "| mismatch | nothing |\n" + "|---" * 6 + "|"
    )
    for label, bias, leak in (
        ("0.3 m bias", 0.3, 0),
        ("2 m bias", 2, 0),
        ("10 m³/h leak", 0, 10),
        ("40 m³/h leak", 0, 40),
    ):
        cases = [fault(seed, bias, leak) for seed in range(CASES)]
        blamed = [({each.meters[0] for each in found if blames_a_meter(each)}, tag) for found, tag in cases]
        right = sum(bool(bias) and tags == {tag} for tags, tag in blamed)
        mismatch = sum(any(each.kind is Kind.MODEL_MISMATCH for each in found) for found, _ in cases)
        other, nothing = sum(bool(tags) for tags, _ in blamed) - right, sum(not found for found, _ in cases)
        unwarned = sum(
            bool(leak and found) and not any("leak" in each.summary for each in found) for found, _ in cases
        )
        print(f"| {label} | {right} | {other} | {unwarned} | {mismatch} | {nothing} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
