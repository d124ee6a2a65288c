"""`balance.csv`: a line for each local day and district."""

import csv
from io import StringIO
from math import isnan

import numpy as np

from monitor.domain.arrays import Singles
from monitor.domain.districts import Days, Figure, to_date
from monitor.publish.state import LITRES
from monitor.tables.formulas import as_text

HEADER = "date,district,inflow,night_flow,leakage,lower,upper,lost_m3,rise,filled"
SECONDS = 86_400  # in a day
_FLOWS = (Figure.INFLOW, Figure.NIGHT_FLOW, Figure.LEAKAGE, Figure.LOWER, Figure.UPPER)
_FIGURES = [*_FLOWS, Figure.LEAKAGE, Figure.RISE, Figure.FILLED]
_SCALES = np.array([*[LITRES] * len(_FLOWS), SECONDS, LITRES, 1.0])
_LONGEST_GAP = 400  # days that had no rows, and get empty lines


class BalanceLines:
    def __init__(self) -> None:
        self._last: int | None = None

    def of(self, days: Days) -> bytes:
        """Those of the days after the last that it was given."""
        text, names = StringIO(), [as_text(name) for name in days.names]
        writer = csv.writer(text, lineterminator="\n")
        for day, figures in zip(days.day.tolist(), days.figures, strict=True):
            listed = np.flatnonzero(figures[Figure.LISTED] > 0).tolist()
            if self._last is not None and day - self._last <= _LONGEST_GAP:
                unknown = [""] * len(_FIGURES)
                gap = range(self._last + 1, day)
                writer.writerows((to_date(each), names[at], *unknown) for each in gap for at in listed)
            date, self._last = to_date(day).isoformat(), day
            writer.writerows(
                (date, names[at], *cells)
                for at, cells in zip(listed, _cells(figures[:, listed]), strict=True)
            )
        return text.getvalue().encode()


def _cells(figures: Singles) -> list[list[str]]:
    rows = ((figures[_FIGURES].T * _SCALES).round(3) + 0.0).tolist()  # a sum turns −0 into 0
    return [["" if isnan(value) else f"{value:.7g}" for value in row] for row in rows]
