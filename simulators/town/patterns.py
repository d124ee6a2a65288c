"""How each kind of customer draws water through the week."""

import numpy as np

from monitor.domain.arrays import Floats

PATTERN_MINUTES = 5

# The night level, then the weekday and the weekend peaks, each as (hour, width in hours, height).
_SHAPES = {
    "homes": (
        0.22,
        [(7.3, 1.1, 1.35), (12.5, 3.0, 0.7), (19.3, 2.1, 1.1)],
        [(9.5, 1.6, 1.25), (13.5, 2.8, 0.85), (19.3, 2.2, 1.0)],
    ),
    "shops": (0.15, [(10.0, 1.9, 1.3), (15.0, 2.4, 1.3)], [(13.0, 2.8, 0.8)]),
    "industry": (0.55, [(9.0, 2.2, 0.8), (15.0, 2.8, 0.8)], []),
}


def weekly_patterns() -> dict[str, Floats]:
    """Multipliers from Monday at midnight, with a mean of 1."""
    hours = np.arange(0, 7 * 24, PATTERN_MINUTES / 60)
    patterns = {}
    for name, (night, weekday, weekend) in _SHAPES.items():
        week = np.full(len(hours), night)
        for day in range(7):
            for hour, width, height in weekday if day < 5 else weekend:
                away = (hours - 24 * day - hour + 84) % 168 - 84
                week += height * np.exp(-((away / width) ** 2) / 2)
        patterns[name] = week / week.mean()
    return patterns
