"""One exported file as readings.

It is read once, a piece at a time, as its first piece suggests. If the rest shows that to have been wrong,
it is read again, so the result is that of the file as a whole.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from monitor.domain.errors import InputError
from monitor.domain.meters import Reporting
from monitor.domain.wording import name_some
from monitor.ingest.historian.layout import find_layout, split_unit
from monitor.ingest.historian.reader import Habits, Part, Reader
from monitor.ingest.historian.runs import Shelf
from monitor.ingest.historian.sample import Sample
from monitor.ingest.historian.stamps import Stamps
from monitor.tables import Table
from monitor.tables.names import name_key
from monitor.tables.reading import Pieces, open_pieces


@dataclass(frozen=True, slots=True)
class Export:
    path: Path
    reporting: Reporting
    date_order: str  # empty if it was no matter
    names: list[str]  # all that --ignore could name
    notes: list[str]
    parts: list[Part]


@dataclass(frozen=True, slots=True)
class Exports:
    """Reads files with the same options, onto one shelf."""

    shelf: Shelf
    timezone: str
    ignore: Collection[str]  # the `name_key` of each column or tag to leave out

    def read(self, path: Path, date_order: str | None) -> Export:
        with open_pieces(path) as pieces:
            sample, reader = self._read_rightly(pieces, date_order)
        table, layout, order = sample.table, reader.layout, reader.habits.stamps.order
        notes, used = [*table.notes], layout.columns()
        if order and not date_order:
            notes.append(f"read the dates with the {'day' if order == 'dmy' else 'month'} first")
        if skipped := [table.label(column) for column in self._columns(table) if column not in used]:
            notes.append(f"columns not used: {name_some(skipped, 5)}")
        parts = reader.finish(table, notes)
        names = [name for column in range(len(table.names)) for name in _names(table, column) if name]
        wide = layout.tag is None and len(layout.blocks) == 1
        reporting = Reporting.PERIODIC if wide else Reporting.AUTO
        return Export(path, reporting, order, [*names, *reader.tags.series], notes, parts)

    def _read_rightly(self, pieces: Pieces, date_order: str | None) -> tuple[Sample, Reader]:
        start = self.shelf.end

        def again(reader: Reader) -> Reader:
            self.shelf.end = start
            for piece in pieces:
                reader.add(piece)
            return reader

        sample, reader = self._try(pieces, date_order)
        if pieces.widened:
            self.shelf.end = start
            sample, reader = self._try(pieces, date_order)
        if reader is None or sample.grown:
            right = self._reader(sample, date_order)
            if reader is None or right.layout != reader.layout:
                reader = again(right)
        if reader.habits.revised():
            reader = again(Reader(reader.layout, reader.habits, self.shelf, self.ignore))
        return sample, reader

    def _try(self, pieces: Pieces, date_order: str | None) -> tuple[Sample, Reader | None]:
        """The reader is None if the first piece shows no layout."""
        rest, reader = iter(pieces), None
        sample = Sample(piece := next(rest))
        try:
            reader = self._reader(sample, date_order)
        except InputError:
            if sample.complete:
                raise
        else:
            reader.add(piece)
        for piece in rest:
            sample.add(piece)
            if reader:
                reader.add(piece)
        return sample, reader

    def _reader(self, sample: Sample, date_order: str | None) -> Reader:
        layout = find_layout(sample, self._columns(sample.table))
        stamps = Stamps(sample.table, [block.time for block in layout.blocks], self.timezone, date_order)
        return Reader(layout, Habits(stamps), self.shelf, self.ignore)

    def _columns(self, table: Table) -> list[int]:
        every = range(len(table.names))
        return [at for at in every if not any(name_key(name) in self.ignore for name in _names(table, at))]


def _names(table: Table, column: int) -> tuple[str, str]:
    return table.label(column), split_unit(table.names[column])[0]
