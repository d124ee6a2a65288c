"""Inputs for the window and the engine, as a daemon would give them."""

import io
import json
from datetime import UTC, datetime

import numpy as np

from monitor.domain.inputs import Readings, SourceStatus, Tick
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, MINUTE, to_instant

START = to_instant(datetime(2025, 3, 3, tzinfo=UTC))  # a Monday


def readings(samples, source="s"):
    """From (meter, time, value)."""
    meter, time, value = zip(*samples, strict=True)
    return Readings(source, np.array(meter), np.array(time, np.int64), np.array(value, float))


def on_the_wall(step=MINUTE, learn=DAY, **more):
    return Settings(step, learn, lateness=2 * step, clock=Clock.WALL, **more)


def connected(*sources, time=START):
    return [Tick(time), *(SourceStatus(source, True, time) for source in sources or ("s",))]


def stored(saved):
    """Through the only forms that a checkpoint has."""
    arrays = {key: value for key, value in saved.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({key: value for key, value in saved.items() if key not in arrays}, allow_nan=False)
    file = io.BytesIO()
    for array in arrays.values():
        np.save(file, array, allow_pickle=False)
    file.seek(0)
    return {key: np.load(file) for key in arrays} | json.loads(rest)
