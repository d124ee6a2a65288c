"""A group as a checkpoint holds it. Meters are matched by tag, so one can change without the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.baseline.calibration import Calibration
from monitor.baseline.cases import Case, Shift
from monitor.baseline.design import Carryover
from monitor.baseline.group import Group
from monitor.baseline.horizons import Horizons, Trace, spans_for
from monitor.baseline.pace import Pace
from monitor.baseline.quarantine import Quarantine, count_runs
from monitor.domain.arrays import Ints
from monitor.domain.findings import Finding
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, carry, nest, part, places
from monitor.window.rolling import RollingMatrix

_CALIBRATION = ("by_hour", "coverage", "falling_limit", "rising_limit")
_CASE = (
    *("cause", "test", "onset", "raised", "start", "troubled_since", "patience", "review_at", "last_loud"),
    *("quiet", "confirmed", "new_normal", "aftermath", "out_of_turn", "frozen_at"),
)


def identities(meters: Sequence[Meter]) -> list[str]:
    """A meter whose unit was corrected reads differently from its history, and so is a new one."""
    return [f"{meter.tag}\n{meter.to_si!r}" for meter in meters]


def save_matrix(matrix: RollingMatrix) -> Saved:
    return {
        name: getattr(matrix, name) for name in ("number", "local", "follows", "values", "real", "stride")
    }


def restore_matrix(saved: Saved, was_at: Ints) -> RollingMatrix:
    if np.array_equal(was_at, np.arange(saved["values"].shape[1])):  # it is large, and never changed in place
        return RollingMatrix(**saved)
    values, real = _moved(saved["values"], was_at, np.nan), _moved(saved["real"], was_at, False)
    return RollingMatrix(saved["number"], saved["local"], saved["follows"], values, real, saved["stride"])


def save_group(group: Group) -> Saved:
    learner, recent = group.learner, group.recent
    saved: Saved = {
        "name": group.name,
        "meters": identities(group.meters),
        "step": group.pace.step,
        "rows": [
            recent.first,
            recent.end,
            group.rolled_at,
            learner.needed,
            learner.learned_at,
            learner.calibrated_at,
        ],
        "score": np.array([group.score]),
        "lore": np.stack([learner.carryover.wander, learner.carryover.switch_at, learner.carryover.shift]),
        "last_trouble": group.docket.last_trouble.copy(),
        "cases": len(group.docket.cases),
        **nest("history", save_matrix(learner.history)),
        **nest("waiting", save_matrix(learner.waiting)),
        **nest("recent", _save_recent(recent)),
        **nest("trace", _save_trace(group.trace)),
    }
    if learner.baseline is not None:
        calibration = learner.baseline.calibration
        arrays = {name: getattr(calibration, name) for name in (*_CALIBRATION, "normal_limit")}
        arrays |= {name: getattr(calibration.horizons, name) for name in ("spans", "carry", "scale")}
        saved |= nest("calibration", arrays)
    for number, case in enumerate(group.docket.cases):
        saved |= nest(f"case{number}", _save_case(case))
    return saved


def restore_group(saved: Saved, meters: Sequence[Meter], pace: Pace) -> Group:
    was_at = places(identities(meters), saved["meters"])
    first, end, rolled_at, needed, learned_at, calibrated_at = saved["rows"]
    group = Group(saved["name"], meters, restore_matrix(part(saved, "history"), was_at), pace)
    learner, recent, docket = group.learner, group.recent, group.docket
    group.rolled_at, group.score = max(rolled_at, end - pace.refit + 1), float(saved["score"][0])
    learner.needed, learner.learned_at, learner.calibrated_at = needed, learned_at, calibrated_at
    learner.waiting = restore_matrix(part(saved, "waiting"), was_at)
    learner.carryover = Carryover(*_moved(saved["lore"], was_at, 0.0))
    recent.first, recent.end = max(first, group.rolled_at - pace.recent), end
    _restore_recent(part(saved, "recent"), recent, was_at)
    carry(docket.last_trouble, saved["last_trouble"], was_at)
    restored = (_restore_case(part(saved, f"case{number}"), was_at) for number in range(saved["cases"]))
    docket.cases += [case for case in restored if case is not None]

    calibration = part(saved, "calibration")
    same_tests = bool(calibration) and np.array_equal(calibration["spans"], spans_for(pace.recent))
    if calibration:
        learner.resume(
            _restore_calibration(calibration, was_at) if same_tests else None, docket.unlearnable()
        )
    if same_tests and np.array_equal(was_at, np.arange(len(saved["meters"]))):
        group.trace = _restore_trace(part(saved, "trace"), was_at)
    else:
        learner.calibrated_at = -pace.recalibrate(settled=True)  # at the next fit
        for case in docket.cases:
            case.trace, case.strength, case.review_at = None, np.zeros(0), end
        group.rescan()
    return group


def _save_recent(recent: Quarantine) -> Saved:
    """Runs follow from the first row's, and shifts and faults are rare: a large site saves little else."""
    rows = recent.since(0)
    saved = {name: getattr(recent, name)[rows].copy() for name in ("time", "local", "follows", "raw")}
    for name in ("shift", "aside", "pardoned"):
        if (rare := getattr(recent, name)) is not None and rare[rows].any():
            saved[name] = rare[rows].copy()
    return saved | {"run": recent.run[rows][:1].copy()}


def _restore_recent(saved: Saved, recent: Quarantine, was_at: Ints) -> None:
    """Into a buffer whose first and last rows are already set."""
    rows, dropped = recent.since(0), len(saved["time"]) - (recent.end - recent.first)
    for name in ("time", "local", "follows"):
        getattr(recent, name)[rows] = saved[name][dropped:]
    raw = _moved(saved["raw"], was_at, np.nan)
    run = np.empty(raw.shape, np.int32)
    run[:1] = _moved(saved["run"][:1], was_at, 0)
    count_runs(raw, run, 1)
    recent.raw[rows], recent.run[rows] = raw[dropped:], run[dropped:]
    for name in ("aside", "pardoned"):
        getattr(recent, name)[rows] = _moved(saved[name][dropped:], was_at, False) if name in saved else False
    if "shift" in saved:
        recent.add_shift(0, list(range(len(was_at))), _moved(saved["shift"][dropped:], was_at, 0.0))


def _moved(saved: NDArray[Any], was_at: Ints, blank: float) -> NDArray[Any]:
    moved = saved.take(was_at, axis=-1)
    moved[..., was_at < 0] = blank
    return moved


def _restore_calibration(saved: Saved, was_at: Ints) -> Calibration:
    by_hour, coverage, falling, rising = (_moved(saved[name], was_at, 1.0) for name in _CALIBRATION)
    horizons = Horizons(
        saved["spans"], _moved(saved["carry"], was_at, 0.0), _moved(saved["scale"], was_at, 1.0)
    )
    return Calibration(by_hour, coverage, horizons, falling, rising, saved["normal_limit"])


def _save_trace(trace: Trace | None) -> Saved:
    return {} if trace is None else {"means": trace.means, "seen": trace.seen}


def _restore_trace(saved: Saved, was_at: Ints) -> Trace | None:
    return Trace(_moved(saved["means"], was_at, 0.0), _moved(saved["seen"], was_at, 0.0)) if saved else None


def _save_case(case: Case) -> Saved:
    shift = case.shift
    return {
        "plain": {name: getattr(case, name) for name in _CASE},
        "meters": list(case.meters),
        "turned": case.turned and list(case.turned),
        "leak": case.leak and list(case.leak),
        "loud_states": sorted(case.loud_states),
        "findings": [finding and finding.save() for finding in (case.finding, case.told)],
        "shift": shift and [shift.amount.tolist(), shift.wander, shift.since],
        "reference": case.reference,
        "strength": case.strength,
        **nest("trace", _save_trace(case.trace)),
    }


def _restore_case(saved: Saved, was_at: Ints) -> Case | None:
    """None if the meter most to blame is gone."""
    now_at = {then: now for now, then in enumerate(was_at.tolist())}
    if saved["meters"][0] not in now_at:
        return None

    def moved(pair: list[Any] | None) -> tuple[int, Any] | None:
        return (now_at[pair[0]], pair[1]) if pair and pair[0] in now_at else None

    kept = [meter in now_at for meter in saved["meters"]]
    finding, told = (finding and Finding.restore(finding) for finding in saved["findings"])
    case = Case(
        **saved["plain"],
        meters=[now_at[meter] for meter in saved["meters"] if meter in now_at],
        reference=_moved(saved["reference"], was_at, 0.0),
        turned=moved(saved["turned"]),
        leak=moved(saved["leak"]),
        finding=finding,
        told=told,
        trace=_restore_trace(part(saved, "trace"), was_at),
        strength=saved["strength"],
        loud_states=set(saved["loud_states"]),
    )
    if saved["shift"] is None:
        return case
    amount, wander, since = saved["shift"]
    return replace(case, shift=Shift(np.array(amount)[kept], wander, since))
