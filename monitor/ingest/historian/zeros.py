"""A long file's unused column whose rare cell falls on the zeros: it may say that they are no readings."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats, Ints
from monitor.tables import Table

_FEW = 8  # different cells
_AT_REST = ("stopped", "stop", "closed", "shut", "idle", "standby")  # these explain a true zero
_TOTALS = pl.col("rows", "zeros").sum(), pl.col("least").min(), pl.col("most").max()


class Zeros:
    """Counts each meter's readings and zeros beside each cell, a piece at a time."""

    def __init__(self, columns: Sequence[int]) -> None:
        self._counts: dict[int, list[pl.DataFrame]] = {column: [] for column in columns}

    def add(self, piece: Table, series: Ints, values: Floats) -> None:
        for column, counts in list(self._counts.items()):
            cells = piece.text(column).fill_null("")
            if cells.filter(series >= 0).n_unique() <= _FEW:
                counts += [
                    _count(cells, series * values.shape[1] + at, each) for at, each in enumerate(values.T)
                ]
                counts[:] = [pl.concat(counts).group_by("meter", "cell").agg(*_TOTALS)]
                if counts[0]["cell"].n_unique() <= _FEW:
                    continue
            del self._counts[column]

    def check(self, table: Table) -> None:
        """Call at the file's end."""
        for column, counts in self._counts.items():
            if found := _rare_on_zeros(pl.concat(counts)):
                label, (rare, usual) = table.label(column), found
                good = f" --good {usual!r}" if usual else ""
                raise table.error(
                    f"the readings are zero where {label!r} is {rare!r}, so it may be their quality: give "
                    f"--quality-column {label!r}{good} if it is, or --ignore {label!r} if the zeros are real"
                )


def _count(cells: pl.Series, meters: Ints, values: Floats) -> pl.DataFrame:
    rows = pl.DataFrame({"meter": meters.astype(np.int64), "cell": cells, "value": values})
    value = pl.col("value")
    return (
        rows.filter((meters >= 0) & np.isfinite(values))
        .group_by("meter", "cell")
        .agg(
            rows=pl.len().cast(pl.Int64),
            zeros=(value == 0).sum().cast(pl.Int64),
            least=value.min(),
            most=value.max(),
        )
    )


def _rare_on_zeros(counts: pl.DataFrame) -> tuple[str, str] | None:
    """That cell, and the usual one."""
    for cell in sorted(set(counts["cell"])):
        if not cell or cell.lower() in _AT_REST:  # an empty cell marks nothing
            continue
        own, others = counts.filter(cell=cell), counts.filter(pl.col("cell") != cell)
        # A cell that only describes the tag, or spells out the value, has no varying readings beside it.
        varying = others.filter(pl.col("least") < pl.col("most"))
        meters = own.join(varying, "meter", "semi")
        own, others = (each.join(meters, "meter", "semi") for each in (own, others))
        (rows, zeros), (other_rows, other_zeros) = (
            each.select("rows", "zeros").sum().row(0) for each in (own, others)
        )
        if 0 < rows < other_rows and zeros >= 0.8 * rows:
            share = other_zeros / other_rows
            if share < 0.5 and share**zeros < 0.01:  # it is no coincidence
                usual = others.group_by("cell").agg(pl.col("rows").sum()).sort("rows", "cell")
                return cell, usual["cell"][-1]
    return None
