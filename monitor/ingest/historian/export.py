"""One exported file as readings.

It is read once, a piece at a time, as its first piece suggests. If the rest shows that to have been wrong,
it is read again, so the result is that of the file as a whole.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from monitor.domain.columns import Columns
from monitor.domain.errors import InputError
from monitor.domain.meters import Reporting
from monitor.domain.wording import name_some
from monitor.ingest.historian.account import account
from monitor.ingest.historian.columns.headings import spellings
from monitor.ingest.historian.columns.layout import find_layout
from monitor.ingest.historian.columns.quality import Qualities
from monitor.ingest.historian.columns.sample import Sample
from monitor.ingest.historian.reader import Habits, Part, Reader
from monitor.ingest.historian.runs import Shelf
from monitor.ingest.historian.sites import Labels, labels_of
from monitor.ingest.historian.times.stamps import Stamps
from monitor.tables import Table
from monitor.tables.names import name_key, suggest
from monitor.tables.reading import Pieces, open_pieces


@dataclass(frozen=True, slots=True)
class Export:
    path: Path
    reporting: Reporting
    date_order: str  # empty if it was no matter
    names: list[str]  # all that --ignore could name
    taken: str  # what its columns were taken for
    labels: Labels
    notes: list[str]
    parts: list[Part]
    span: tuple[int, int]  # its first and last instants

    @property
    def tags(self) -> set[str]:
        return {tag for part in self.parts for tag, _ in part.tags}

    def rename(self, before: str, after: str) -> None:
        if before or after:
            self.notes.append(
                f"named each meter {before}TAG{after}, as another file has other meters of those tags"
            )
            for part in self.parts:
                part.tags[:] = [(before + tag + after, unit) for tag, unit in part.tags]


@dataclass(frozen=True, slots=True)
class Exports:
    """Reads files with the same options, onto one shelf."""

    shelf: Shelf
    timezone: str
    ignore: Collection[str]  # the `name_key` of each column or tag to leave out
    choices: Columns
    alone: bool  # there is one file, so it must have each column that is named

    def read(self, path: Path, date_order: str | None) -> Export:
        with open_pieces(path, self.choices.header_line) as pieces:
            sample, reader = self._read_rightly(pieces, date_order)
        table, layout, order = sample.table, reader.layout, reader.habits.stamps.order
        notes, used = [*table.notes], layout.columns()
        if order and not date_order:
            notes.append(f"read the dates with the {'day' if order == 'dmy' else 'month'} first")
        if skipped := [table.label(column) for column in self._columns(table) if column not in used]:
            notes.append(f"columns not used: {name_some(skipped, 5)}")
        parts = reader.finish(table, notes)
        wide = not layout.tags and len(layout.blocks) == 1
        reporting = Reporting.PERIODIC if wide else Reporting.AUTO
        ends = [int(end) for part in parts for run in part.runs for end in (run.marks[0], run.last)]
        return Export(
            path,
            reporting,
            order,
            [*_names(table), *reader.tags.series],
            account(table, reader),
            labels_of(sample, layout, self._columns(table)),
            notes,
            parts,
            (min(ends), max(ends)),
        )

    def _read_rightly(self, pieces: Pieces, date_order: str | None) -> tuple[Sample, Reader]:
        start = self.shelf.end

        def again(reader: Reader) -> Reader:
            self.shelf.end = start
            for piece in pieces:
                reader.add(piece)
            return reader

        sample, reader = self._try(pieces, date_order)
        while pieces.widened:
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
        if self.alone:
            check_named(self.choices.headings(), _names(piece), piece.path)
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
        layout = find_layout(sample, self._columns(sample.table), self.choices, self.timezone)
        times = [block.time for block in layout.blocks]
        stamps = Stamps(sample.table, times, self.timezone, date_order, layout.stated)
        judging = (quality for channel in layout.channels for quality in channel.quality)
        qualities = {quality.column: Qualities(quality, self.choices.good) for quality in judging}
        return Reader(layout, Habits(stamps, qualities), self.shelf, self.ignore)

    def _columns(self, table: Table) -> list[int]:
        every = range(len(table.names))
        return [at for at in every if not any(name_key(name) in self.ignore for name in spellings(table, at))]


def check_named(options: Iterable[tuple[str, str]], names: Iterable[str], path: Path | None = None) -> None:
    """Refuses an option that names none of these."""
    known = {name_key(name): name for name in names}
    for option, name in options:
        if name_key(name) not in known:
            raise InputError(f"{option} {name!r} matches no column: {suggest(name, known.values())}", path)


def _names(table: Table) -> list[str]:
    return [name for column in range(len(table.names)) for name in spellings(table, column) if name]
