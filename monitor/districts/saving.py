"""Arrays by day, saved a month at a time, so that a checkpoint need write only the latest month."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.saved import Saved

_TOGETHER = 32  # days


def save_days(arrays: Mapping[int, NDArray[Any]]) -> Saved:
    days = sorted(arrays)
    months = groupby(days, lambda day: day // _TOGETHER)
    return {"days": days} | {str(month): np.stack([arrays[day] for day in some]) for month, some in months}


def restore_days(saved: Saved) -> dict[int, NDArray[Any]]:
    months = groupby(saved.get("days", []), lambda day: day // _TOGETHER)
    return {day: array for month, some in months for day, array in zip(some, saved[str(month)], strict=True)}
