"""What a calibration found, and the evidence for it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.domain.corrections import Correction
from monitor.domain.findings import Finding
from monitor.domain.meters import Meter
from monitor.domain.state import Layout
from monitor.network.epanet.editing import Edit
from monitor.network.validation.comparison import Comparison


class Score(NamedTuple):
    """One meter's errors before and after, over the rows at which it read and both models gave a value."""

    meter: Meter
    is_flow: bool
    rows: int
    before: float  # mean absolute
    after: float
    bias_before: float  # the model's mean excess
    bias_after: float
    swing_before: float  # mean absolute, once that excess is taken off
    swing_after: float


def scores(before: Comparison, after: Comparison, tags: set[str]) -> tuple[Score, ...]:
    found, column = [], {meter.tag: at for at, meter in enumerate(after.meters)}
    misfits = before.misfit, after.misfit
    for at, meter in enumerate(before.meters):
        if meter.tag in tags:
            errors = np.column_stack([misfits[0][:, at], misfits[1][:, column[meter.tag]]])
            if len(errors := errors[np.isfinite(errors).all(axis=1)]):
                bias = errors.mean(axis=0)
                figures = np.r_[np.abs(errors).mean(axis=0), bias, np.abs(errors - bias).mean(axis=0)]
                found.append(Score(meter, bool(before.is_flow[at]), len(errors), *figures.tolist()))
    return tuple(found)


@dataclass(frozen=True, slots=True)
class Trial:
    """Corrections learned without the last days, tried on those days."""

    before: Comparison
    after: Comparison
    on_days: tuple[Score, ...]
    on_loggers: tuple[Score, ...]  # by corrections that were learned without these, too


@dataclass(frozen=True, slots=True)
class Calibration:
    layout: Layout
    meters: tuple[Meter, ...]
    first: int  # the times of the rows that were used
    last: int
    rows: int
    step: int
    corrections: tuple[Correction, ...] = ()
    edits: tuple[Edit, ...] = ()
    trial: Trial | None = None
    too_little: bool = False
    faults: tuple[str, ...] = ()  # in words
    events: tuple[Finding, ...] = ()  # that were open at the end of the history
    notes: tuple[str, ...] = ()
