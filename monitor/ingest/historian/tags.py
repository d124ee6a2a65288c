"""A file's tags, and the unit of each."""

from collections.abc import Collection

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Ints
from monitor.domain.errors import InputError
from monitor.domain.units import same_unit
from monitor.domain.wording import name_some
from monitor.ingest.historian.columns.channels import Channel
from monitor.ingest.historian.columns.layout import Layout
from monitor.tables import Table
from monitor.tables.names import name_key

MAX_TAGS = 100_000

# For each series and column: the units that are written for it, and the first line of each.
_Written = dict[tuple[int, int], dict[str, int]]


class Tags:
    """A series is the rows that have one name in a long file. Any other file has one series, with no name."""

    def __init__(self, layout: Layout, ignore: Collection[str]) -> None:
        self._layout, self._ignore = layout, ignore
        self.series: dict[str, int] = {}  # by name, as written; −1 if it is ignored
        self._kept = [] if layout.tags else [""]
        self._units: _Written = {}

    def names(self, piece: Table) -> pl.Series:
        """Of a long file's rows; null where a row has none."""
        parts = [_as_name(piece.columns[column]) for column in self._layout.tags]
        if len(parts) == 1:
            return parts[0]
        joined = pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator=".", ignore_nulls=True))
        return joined.to_series().replace("", None)

    def series_of(self, piece: Table, cells: pl.Series, stamped: Bools) -> Ints:
        """From the rows' names. −1 for a row that has no stamp or no name, or is ignored."""
        names = (cells if stamped.all() else cells.filter(stamped)).drop_nulls().unique(maintain_order=True)
        for name in (written := names.to_list()):
            if name not in self.series:
                ignored = name_key(name) in self._ignore
                self.series[name] = -1 if ignored else len(self._kept)
                self._kept += [] if ignored else [name]
        if len(self.series) > MAX_TAGS:
            labels = name_some(repr(piece.label(column)) for column in self._layout.tags)
            raise piece.error(f"{labels} is past the limit of {MAX_TAGS:,} tags: split the file up")
        place = cells.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        series = np.where(stamped, np.array([*map(self.series.__getitem__, written), -1])[place], -1)
        if self._layout.unit is not None:
            self.note_units(piece, series, self._layout.unit, piece.text(self._layout.unit))
        return series

    def note_units(self, piece: Table, series: Ints, column: int, units: pl.Series) -> None:
        """Those of a column of units, or of the cells of a column of values."""
        rows = pl.DataFrame({"series": series, "unit": units, "line": piece.lines}).drop_nulls()
        firsts = rows.filter(pl.col("series") >= 0).unique(
            ["series", "unit"], keep="first", maintain_order=True
        )
        for one, unit, line in firsts.rows():
            self._units.setdefault((one, column), {}).setdefault(unit, line)

    def of(self, table: Table, channels: list[Channel]) -> list[tuple[str, str]]:
        """The tag and the unit of each series' columns. A cell's counts where there is no other."""
        found = []
        for series, name in enumerate(self._kept):
            stated = {} if self._layout.unit is None else self._units.get((series, self._layout.unit), {})
            for channel in channels:
                tag, in_cells = (
                    " ".join(name.split()) + channel.tag,
                    self._units.get((series, channel.column), {}),
                )
                unit = next(iter(stated), channel.unit) or next(iter(in_cells), "")
                for other, line in (*stated.items(), *in_cells.items()):
                    if not same_unit(unit, other):
                        raise InputError(
                            f"{tag} changes from {unit} to {other}: export it in one unit", table.path, line
                        )
                found.append((tag, unit))
        return found


def _as_name(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text
