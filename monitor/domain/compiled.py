"""Inner loops are compiled on first use, and kept in numba's cache for the next start.

The cache saves 10 s of the 18 s that a first replay of a year takes. It is not set with `cache=True`, under
which a loop fails if the disk is full, and its import fails if no folder can be written to.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])
# Sums may be taken in any order, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


class _Cache(FunctionCache):  # type: ignore[misc]
    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # on a full disk, the next start compiles again
            super().save_overload(sig, data)


def compiled(function: Function) -> Function:
    loop: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # there is nowhere to write the cache
        loop._cache = _Cache(function)
    return cast(Function, loop)
