"""Numbers as the charts' scripts take them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

Json = dict[str, Any]


def short(values: NDArray[Any], figures: int = 6) -> list[float]:
    """Rounded so that they are brief as text."""
    wide = values.astype(float)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(figures - 1 - np.floor(np.log10(np.abs(wide))), -300, 300)
        rounded: list[float] = (np.rint(wide * scale) / scale).tolist()
    return rounded


def as_json(data: object) -> bytes:
    """What is not finite becomes null. With no `<`, nothing in it can end a script element."""
    return to_json(data, inf_nan_mode="null").replace(b"<", rb"\u003c")
