"""Inner loops are compiled on first use, and kept for the next start."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # there is nowhere to write the cache
        return cast(Function, numba.njit(error_model="numpy")(function))
