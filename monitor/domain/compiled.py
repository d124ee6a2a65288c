"""Inner loops are compiled on first use, and kept in numba's cache for the next start."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
# Sums may be taken in any order, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_ROOM = 2**25  # bytes, which is more than all the loops take


def compiled(function: Function) -> Function:
    """A loop that cannot be saved would fail, so it is cached only where there is room to write."""
    with suppress(RuntimeError):
        loop: Any = numba.njit(cache=True, **_OPTIONS)(function)
        if shutil.disk_usage(loop.stats.cache_path).free > _ROOM:
            return cast(Function, loop)
    return cast(Function, numba.njit(**_OPTIONS)(function))
