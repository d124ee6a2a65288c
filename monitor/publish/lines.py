"""CSV lines of a time, a label and some numbers."""

import io
from collections.abc import Sequence
from typing import IO

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats, Ints

MOST_FIGURES = 12

_LINES_AT_ONCE = 2**15
_TENS = 10.0 ** np.arange(301)


class LineWriter:
    """Writes a line for each time and each label. A number that is not finite leaves its cell empty."""

    def __init__(
        self,
        file: IO[bytes],
        labels: Sequence[Sequence[str]],
        scale: Floats,
        figures: Sequence[int],
        banded: bool = False,
    ) -> None:
        """A label is some cells, and has a `scale` for its numbers. Each column has so many `figures`.

        A column of no figures holds whole numbers. If `banded`, the last two are bounds, and a line gets
        more figures where those would blur them.
        """
        self._file, self._scale, self._figures, self._banded = file, scale, figures, banded
        self._rows = 1 + _LINES_AT_ONCE // max(len(labels), 1)
        self._row, label = np.indices((self._rows, len(labels))).reshape(2, -1)
        self._labels = [pl.Series(cells).gather(label) for cells in zip(*labels, strict=True)]

    def write(self, time: Ints, *columns: Floats) -> None:
        """Each column has a row for each time, and an entry in it for each label."""
        stamps = pl.Series(time).cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
        for start in range(0, len(time), self._rows):
            numbers = [(column[start : start + self._rows] * self._scale).ravel() for column in columns]
            lines = slice(len(numbers[0]))
            heads = stamps.gather(start + self._row[lines]), *(cells[lines] for cells in self._labels)
            table = pl.DataFrame({str(at): each for at, each in enumerate([*heads, *self._cells(numbers)])})
            # Given the file itself, polars would report a full disk without its error number.
            table.write_csv(text := io.BytesIO(), include_header=False)
            self._file.write(text.getbuffer())

    @np.errstate(all="ignore")
    def _cells(self, numbers: Sequence[Floats]) -> list[pl.Series]:
        fewest = _figures_to_part(*numbers[-2:]) if self._banded else 0
        return [
            pl.Series(_rounded(column, np.fmax(fewest, figures)), nan_to_null=True)
            if figures
            else pl.Series(column).cast(pl.Int64, strict=False)
            for column, figures in zip(numbers, self._figures, strict=True)
        ]


def _figures_to_part(lower: Floats, upper: Floats) -> Floats:
    """So many that the last is at most a hundredth of the distance between the two."""
    figures: Floats = np.minimum(np.ceil(np.log10(np.abs(upper) / (upper - lower))) + 3, MOST_FIGURES)
    return figures


def _rounded(numbers: Floats, figures: Floats) -> Floats:
    """Never to less than a whole number. What is not finite becomes NaN."""
    decimals = figures - 1 - np.floor(np.log10(np.abs(numbers)))
    tens = _TENS.take(decimals.astype(int), mode="clip")
    return np.where(np.isfinite(numbers), np.rint(numbers * tens) / tens + 0.0, np.nan)  # and no -0
