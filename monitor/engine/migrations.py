"""Each part of the saved state has a version. An older one is updated before the engine sees it."""

from collections.abc import Sequence

from monitor.domain.meters import Meter
from monitor.domain.saved import Saved
from monitor.engine.format_1 import from_format_1

VERSIONS = {
    "window": 1,
    "maintenance": 1,
    "events": 2,
    "late": 1,
    "hindsight": 1,
    "links": 1,
    "low_pressure": 1,
    "districts": 1,
    "baseline": 1,
    "diagnosis": 1,
    "network": 2,
}


def stamped(saved: Saved) -> Saved:
    parts = {key.partition("/")[0] for key in saved}
    return saved | {f"{name}/version": version for name, version in VERSIONS.items() if name in parts}


def up_to_date(saved: Saved, meters: Sequence[Meter]) -> Saved:
    """Without the stamps. Format 1 had none."""
    stamps = {f"{name}/version": name for name in VERSIONS}
    for key in stamps.keys() & saved.keys():
        if saved[key] > VERSIONS[stamps[key]]:
            raise ValueError(f"the saved {stamps[key]} is of version {saved[key]}, from a later release")
    if stamps.keys().isdisjoint(saved):
        return from_format_1(saved, meters)
    return {key: value for key, value in saved.items() if key not in stamps}
