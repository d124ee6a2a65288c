"""A large site's checkpoint, made cheaply: one district is really learned, and the others are copies."""

from dataclasses import replace

import numpy as np

from monitor.baseline.saving import identities
from monitor.domain.results import Rows
from monitor.domain.saved import nest, part
from monitor.domain.times import DAY, MINUTE
from monitor.engine.detector import Detector
from monitor.engine.migrations import stamped
from monitor.store.checkpoint import Checkpoint, write_checkpoint
from monitor.store.folder import CHECKPOINT

DISTRICT = 40  # meters
_MIXING = np.random.default_rng(0).uniform(0, 1, (6, DISTRICT))
_NOISE = np.random.default_rng(1)


def district(times):
    """Readings that follow six demands, each with a daily pattern and a part that changes every minute."""
    demands = np.array([np.random.default_rng(time // MINUTE).normal(0, 1, 6) for time in times.tolist()])
    demands += 30 + 10 * np.sin(2 * np.pi * (times[:, None] % DAY) / DAY + np.arange(6) / 2)
    return demands @ _MIXING + _NOISE.normal(0, 0.1, (len(times), DISTRICT))


def write_history(site, modelled, rows, now, due):
    """The site lists the meters on the model first, and `modelled(count)` gives that many rows of them.

    If `due`, every district is recalibrated at its next row, which is worse than a real site's turns.
    """
    meters, times = site.meters, (now // MINUTE + np.arange(-rows, 0)) * MINUTE
    values = np.hstack([modelled(rows), district(times)])
    own = values.shape[1]
    share = replace(site.settings, false_events=site.settings.ceiling(len(meters)) * own / len(meters))
    detector = Detector(meters[:own], share)
    detector.judge(Rows(times, values * [meter.to_si for meter in meters[:own]]))
    saved = part(detector.save(), "baseline")
    if groups := saved["groups"]:
        pattern = part(saved, f"group{groups - 1}")
        if due:
            pattern |= {"rolled_at": 0, "learned_at": 0, "calibrated_at": 0}
        for number, first in enumerate(range(own, len(meters), DISTRICT), groups):
            names = {"name": meters[first].group, "meters": identities(meters[first : first + DISTRICT])}
            saved |= nest(f"group{number}", pattern | names) | {"groups": number + 1}
    else:
        columns = np.r_[:own, own - DISTRICT + np.arange(len(meters) - own) % DISTRICT]
        saved["warmup/meters"] = identities(meters)
        for key in ("warmup/history/values", "warmup/history/real"):
            saved[key] = saved[key].take(columns, axis=1)
    site.config.state_dir.mkdir()
    write_checkpoint(site.config.state_dir / CHECKPOINT, Checkpoint(1, stamped(nest("baseline", saved))))
