"""What the readings show to be wrong with a model."""

from dataclasses import dataclass
from enum import StrEnum


class Corrected(StrEnum):
    STATUS = "status"  # 1 for open and 0 for shut. Any one of the links would do, and the first is used
    SETTING = (
        "setting"  # of a valve: in m for a pressure valve, L/s for a flow valve, else a loss coefficient
    )
    ELEVATION = "elevation"  # of a pressure meter, in m
    SOURCE_HEAD = "source_head"  # a reservoir's mean head, in m
    PUMP = "pump"  # a factor on the heads of its curve; its flows go by the root of that
    DEMAND = "demand"  # a factor on the demands of all the nodes
    ROUGHNESS = "roughness"  # a factor on the coefficients of all the pipes, as the model writes them
    LEAK = "leak"  # a steady outflow in L/s. Any one of the nodes would do, and the first is used


@dataclass(frozen=True, slots=True)
class Correction:
    """Factors multiply, where several apply to one element. The bounds are of 95%."""

    kind: Corrected
    elements: tuple[str, ...]  # likeliest first; none for a factor on the whole model
    was: float
    now: float
    lower: float
    upper: float
    unit: str
    confidence: float  # that the model is wrong here, and in this direction
    summary: str
    tag: str = ""  # the meter, for an elevation
