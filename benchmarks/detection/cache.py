"""Simulations kept in the temporary folder, as they take longer than the analysis that is measured."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import gettempdir

import numpy as np

import simulators
from monitor.domain.arrays import Floats


def place(key: object, suffix: str) -> Path:
    """Any change to the simulators gives new places."""
    folder = Path(gettempdir()) / f"mainswatch-benchmarks-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    return folder / (hashlib.sha256(_simulators() + repr(key).encode()).hexdigest()[:24] + suffix)


def cached(key: object, make: Callable[[], Floats]) -> Floats:
    """The `repr` of the key must hold everything that the array depends on."""
    if not (path := place(key, ".npy")).exists():
        draft = path.with_suffix(f".{os.getpid()}.npy")
        np.save(draft, make())
        draft.replace(path)
    return np.asarray(np.load(path))


@cache
def _simulators() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(simulators.__file__).parent.rglob("*.py")))
