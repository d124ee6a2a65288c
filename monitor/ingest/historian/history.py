"""Several exports merged by time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from monitor.config.zones import check_timezone
from monitor.domain.arrays import Ints
from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.meters import Reporting
from monitor.domain.units import same_unit
from monitor.ingest.historian.dates import ORDERS, UnsettledOrderError
from monitor.ingest.historian.export import Export, Part, name_key, read_export
from monitor.ingest.historian.rhythm import READINGS_A_METER, find_rhythm
from monitor.tables.names import suggest

SOURCE = "file"
BATCH_CELLS = 200_000


class History:
    """The readings of some files. `units` and `reporting` have an entry for each of `tags`."""

    def __init__(self, exports: Sequence[Export]) -> None:
        self.tags: tuple[str, ...] = ()
        self.units: tuple[str, ...] = ()  # empty where the files give none
        self.reporting: tuple[Reporting, ...] = ()
        self.notes = tuple(f"{export.path.name}: {note}" for export in exports for note in export.notes)
        self.progress = 0.0
        self._parts: list[tuple[Part, Ints]] = []
        for export in exports:
            positions = self._add_tags(export)
            self._parts += [(part, positions) for part in export.parts if len(part.time)]

        meter, time = np.arange(0), np.arange(0)
        for batch in self.batches():
            meter, time = np.append(meter, batch.meter), np.append(time, batch.time)
            if len(meter) >= READINGS_A_METER * len(self.tags):
                break
        self.step, self.origin = find_rhythm(meter, time)
        self.progress = 0.0

    def batches(self, cells: int = BATCH_CELLS) -> Iterator[Readings]:
        """Oldest first, in batches of about so many readings that never split an instant."""
        time = np.concatenate([part.time for part, _ in self._parts])
        width = np.concatenate([np.full(len(part.time), part.values.shape[1]) for part, _ in self._parts])
        order = np.argsort(time, kind="stable")
        total = np.cumsum(width[order])
        ends = np.unique(time[order[np.searchsorted(total, [*range(cells, total[-1], cells), total[-1]])]])
        del time, width, order, total
        bounds = [np.append(0, np.searchsorted(part.time, ends, side="right")) for part, _ in self._parts]
        for at in range(len(ends)):
            pieces = [
                _readings(part, positions, slice(rows[at], rows[at + 1]))
                for (part, positions), rows in zip(self._parts, bounds, strict=True)
                if rows[at] < rows[at + 1]
            ]
            batch = pieces[0] if len(pieces) == 1 else _merged(pieces)
            self.progress = (at + 1) / len(ends)
            if len(batch.time):
                yield batch

    def _add_tags(self, export: Export) -> Ints:
        """A tag is an earlier file's if it differs only in case, unless this file has both."""
        tags, units, reporting = list(self.tags), list(self.units), list(self.reporting)
        exact, own = {tag: at for at, tag in enumerate(tags)}, set(export.tags)
        alike = {tag.casefold(): at for at, tag in enumerate(tags) if tag not in own}
        positions = []
        for tag, unit in zip(export.tags, export.units, strict=True):
            at = exact.setdefault(tag, alike.pop(tag.casefold(), len(tags)))
            if at == len(tags):
                tags.append(tag)
                units.append(unit)
                reporting.append(export.reporting)
            if unit and units[at] and not same_unit(unit, units[at]):
                problem = (
                    f"{tag} is in {unit} here but in {units[at]} in an earlier file: export it in one unit"
                )
                raise InputError(problem, export.path)
            units[at] = units[at] or unit
            positions.append(at)
        self.tags, self.units, self.reporting = tuple(tags), tuple(units), tuple(reporting)
        return np.array(positions, dtype=np.int64)


def _readings(part: Part, positions: Ints, rows: slice) -> Readings:
    filled = part.filled[rows]
    meter = positions[part.first[rows, None] + np.arange(filled.shape[1])]
    return Readings(
        SOURCE, meter[filled], np.repeat(part.time[rows], filled.sum(axis=1)), part.values[rows][filled]
    )


def _merged(pieces: Sequence[Readings]) -> Readings:
    time = np.concatenate([piece.time for piece in pieces])
    order = np.argsort(time, kind="stable")
    meter, value = np.concatenate([p.meter for p in pieces]), np.concatenate([p.value for p in pieces])
    return Readings(SOURCE, meter[order], time[order], value[order])


def open_history(
    paths: Iterable[Path],
    *,
    timezone: str = "UTC",
    date_order: str | None = None,
    ignore: Collection[str] = (),
) -> History:
    """Read files that follow one another or lie side by side. Raises InputError for what cannot be read."""
    try:
        check_timezone(timezone)
    except ValueError as error:
        raise InputError(str(error)) from error
    if date_order not in (None, *ORDERS):
        raise InputError(f"unknown --date-order {date_order!r}: give dmy or mdy")
    files = [Path(path) for path in paths]
    if not files:
        raise InputError("there is nothing to read: name at least one file")
    exports = _read_all(files, timezone, date_order, {name_key(name) for name in ignore})
    names = {name_key(name): name for export in exports for name in export.names}
    for name in ignore:
        if name_key(name) not in names:
            raise InputError(f"--ignore {name!r} matches no column: {suggest(name, names.values())}")
    return History(exports)


def _read_all(paths: Sequence[Path], timezone: str, date_order: str | None, ignore: set[str]) -> list[Export]:
    """A file too short to show its order of day and month takes the one that the others agree on."""
    read: list[Export | UnsettledOrderError] = []
    for path in paths:
        try:
            read.append(read_export(path, timezone, date_order, ignore))
        except UnsettledOrderError as error:
            read.append(error)
    orders = {export.date_order for export in read if isinstance(export, Export)} - {""}
    exports = []
    for path, export in zip(paths, read, strict=True):
        if isinstance(export, UnsettledOrderError):
            if len(orders) != 1:
                raise export
            export = read_export(path, timezone, min(orders), ignore)
            export.notes.append("read the dates in the same order as the other files'")
        exports.append(export)
    return exports
