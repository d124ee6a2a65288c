"""A group as a checkpoint holds it. Meters are matched by tag, so one can change without the others.

Its rows are facts. What is under `fitted` follows from them, and is worked out again if it is missing.
"""

from collections.abc import Sequence

import numpy as np

from monitor.baseline.calibration import Calibration
from monitor.baseline.design import Carryover
from monitor.baseline.group import Group
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.signs.horizons import spans_for
from monitor.domain.arrays import Ints
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.window.rolling import RollingMatrix


def identities(meters: Sequence[Meter]) -> list[str]:
    """A meter whose unit was corrected reads differently from its history, and so is a new one."""
    return [f"{meter.tag}\n{meter.to_si!r}" for meter in meters]


def save_group(group: Group) -> Saved:
    window = group.window
    saved: Saved = {
        "name": group.name,
        "meters": identities(group.meters),
        "step": group.pace.step,
        "rolled_at": group.rolled_at,
        "needed": window.needed,
        "learned_at": window.learned_at,
        "calibrated_at": window.calibrated_at,
        "score": np.array([group.score]),
        "wander": window.carryover.wander,
        "switch_at": window.carryover.switch_at,
        "storage": window.carryover.storage,
        "was_fitted": window.baseline is not None,
        **nest("history", window.history.save()),
        **nest("waiting", window.waiting.save()),
        **nest("quarantine", group.rows.save()),
    }
    return saved | nest("fitted", window.baseline.calibration.save() if window.baseline else {})


def restore_group(saved: Saved, site: Sequence[Meter], columns: Ints, pace: Pace) -> Group:
    was_at = places(identities([site[column] for column in columns]), saved["meters"])
    group = Group(saved["name"], site, columns, RollingMatrix.restore(part(saved, "history"), was_at), pace)
    window, fitted = group.window, part(saved, "fitted")
    group.rows.restore(part(saved, "quarantine"), was_at)
    group.rolled_at, group.score = (
        max(saved["rolled_at"], group.rows.end - pace.refit + 1),
        float(saved["score"][0]),
    )
    window.needed, window.learned_at, window.calibrated_at = (
        saved["needed"],
        saved["learned_at"],
        saved["calibrated_at"],
    )
    window.waiting = RollingMatrix.restore(part(saved, "waiting"), was_at)
    window.carryover = Carryover(
        moved(saved["wander"], was_at, 0.0),
        moved(saved["switch_at"], was_at, 0.0),
        moved(saved.get("storage", saved["wander"] * np.nan), was_at, np.nan),
    )
    same_tests = bool(fitted) and np.array_equal(fitted["spans"], spans_for(pace.recent))
    if saved["was_fitted"]:
        window.resume(Calibration.restore(fitted, was_at) if same_tests else None)
    if not np.array_equal(was_at, np.arange(len(saved["meters"]))):
        window.calibrated_at = -pace.recalibrate(mature=True)  # at the next fit
    return group
