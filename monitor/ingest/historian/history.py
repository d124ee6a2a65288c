"""Several exports merged by time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from monitor.config.zones import check_timezone
from monitor.domain.arrays import Floats, Ints
from monitor.domain.columns import Columns
from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.meters import Reporting
from monitor.domain.units import same_unit
from monitor.domain.wording import name_some
from monitor.ingest.historian.export import Export, Exports, check_named
from monitor.ingest.historian.runs import EMPTY, Run, Shelf, merge
from monitor.ingest.historian.sites import affixes, disagree
from monitor.ingest.historian.times.dates import ORDERS
from monitor.ingest.historian.times.order import UnsettledOrderError
from monitor.ingest.historian.times.rhythm import READINGS_A_METER, find_rhythm
from monitor.tables.names import name_key

SOURCE = "file"
BATCH_CELLS = 200_000


class History:
    """The readings of some files. `units` and `reporting` have an entry for each of `tags`."""

    def __init__(self, exports: Sequence[Export]) -> None:
        self.tags: tuple[str, ...] = ()
        self.units: tuple[str, ...] = ()  # empty where the files give none
        self.reporting: tuple[Reporting, ...] = ()
        self.notes = tuple(f"{export.path.name}: {note}" for export in exports for note in export.notes)
        alike: dict[str, list[str]] = {}
        for export in exports:
            alike.setdefault(export.taken, []).append(export.path.name)
        self.taken = tuple(f"Read {name_some(names)}: {taken}." for taken, names in alike.items())
        self.progress = 0.0
        self._runs: list[Run] = []
        self._positions: list[Ints] = []  # for each run, its tags' among all: a row for each series
        for export in exports:
            positions, start = self._add_tags(export), 0
            for part in export.parts:
                own = positions[start : (start := start + len(part.tags))]
                self._runs += part.runs
                self._positions += [own.reshape(-1, run.values.shape[1]) for run in part.runs]

        meter, time = np.arange(0), np.arange(0)
        enough = READINGS_A_METER * len(self.tags)
        for batch in self.batches(enough):
            meter, time = np.append(meter, batch.meter), np.append(time, batch.time)
            if len(meter) >= enough:
                break
        self.step, self.origin = find_rhythm(meter, time)
        self.progress = 0.0

    def columns_by_tag(self) -> dict[str, int]:
        """Each tag's position, under its own spelling and, where no tag is spelt so, in lower case."""
        exact = {tag: column for column, tag in enumerate(self.tags)}
        return {tag.casefold(): column for tag, column in exact.items()} | exact

    def batches(self, cells: int = BATCH_CELLS) -> Iterator[Readings]:
        """Oldest first, in batches of about so many readings that never split an instant."""
        self.progress = 0.0
        for taken, done in merge(self._runs, max(cells, BATCH_CELLS)):
            joined = _in_order([_readings(self._runs[at], self._positions[at], rows) for at, rows in taken])
            meter, time, value = joined.meter, joined.time, joined.value
            if not (count := len(time)):
                self.progress = done
                continue
            parts, began, start = max(1, round(count / cells)), self.progress, 0
            for end in np.unique(
                time.searchsorted(time[np.arange(1, parts + 1) * count // parts - 1], "right")
            ):
                self.progress = float(done - (done - began) * (1 - end / count))
                yield Readings(SOURCE, meter[start:end], time[start:end], value[start:end])
                start = end

    def _add_tags(self, export: Export) -> Ints:
        """A tag is an earlier file's if it differs only in case, unless this file has both."""
        tags, units, reporting = list(self.tags), list(self.units), list(self.reporting)
        added = [pair for part in export.parts for pair in part.tags]
        exact, own = {tag: at for at, tag in enumerate(tags)}, {tag for tag, _ in added}
        alike = {tag.casefold(): at for at, tag in enumerate(tags) if tag not in own}
        positions = []
        for tag, unit in added:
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


def _readings(run: Run, positions: Ints, rows: slice) -> Readings:
    values: Floats = run.values[rows]
    meter, time = positions[run.series[rows]].ravel(), run.time[rows].repeat(values.shape[1])
    if (filled := values.ravel() != EMPTY).all():
        return Readings(SOURCE, meter, time, values.ravel())
    return Readings(SOURCE, meter[filled], time[filled], values.ravel()[filled])


def _in_order(pieces: Sequence[Readings]) -> Readings:
    time = np.concatenate([piece.time for piece in pieces])
    order = np.argsort(time, kind="stable") if (time[1:] < time[:-1]).any() else slice(None)
    meter, value = np.concatenate([p.meter for p in pieces]), np.concatenate([p.value for p in pieces])
    return Readings(SOURCE, meter[order], time[order], value[order])


def open_history(
    paths: Iterable[Path],
    *,
    timezone: str = "UTC",
    date_order: str | None = None,
    ignore: Collection[str] = (),
    columns: Columns | None = None,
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
    choices, ignored = columns or Columns(), {name_key(name) for name in ignore}
    exports = _read_all(files, Exports(Shelf(), timezone, ignored, choices, len(files) == 1), date_order)
    named = [*(("--ignore", name) for name in ignore), *choices.headings()]
    check_named(named, (name for export in exports for name in export.names))
    _keep_apart(exports)
    return History(exports)


def _keep_apart(exports: Sequence[Export]) -> None:
    """By what their columns say or, failing that, by their files' names."""
    for export, affix in zip(exports, affixes([(each.labels, each.tags) for each in exports]), strict=True):
        export.rename(*affix)
    clashing = {
        id(each): each for pair in combinations(exports, 2) if _clash(*pair) for each in pair
    }.values()
    stems = [each.path.name.partition(".")[0] for each in clashing]
    for export, stem in zip(clashing, stems, strict=True):
        export.rename(f"{stem if stems.count(stem) == 1 else export.path}.", "")


def _clash(one: Export, other: Export) -> bool:
    """Whether two files cover much the same time under the same tags, with the readings of other meters."""
    starts, ends = zip(one.span, other.span, strict=True)
    if 2 * (min(ends) - max(starts)) <= max(ends) - min(starts) or not (
        tags := sorted(one.tags & other.tags)
    ):
        return False
    ours, theirs = (_first_readings(each, tags[:5], max(starts)) for each in (one, other))
    return 2 * sum(map(disagree, ours, theirs)) > len(ours)


def _first_readings(export: Export, tags: Sequence[str], since: int) -> list[tuple[Ints, Floats]]:
    history = History([export])
    for batch in history.batches():
        if batch.time[-1] >= since:
            break
    own = ((batch.meter == history.tags.index(tag)) & np.isfinite(batch.value) for tag in tags)
    return [(batch.time[rows], batch.value[rows]) for rows in own]


def _read_all(paths: Sequence[Path], files: Exports, date_order: str | None) -> list[Export]:
    """A file too short to show its order of day and month takes the one that the others agree on."""
    read: list[Export | UnsettledOrderError] = []
    for path in paths:
        try:
            read.append(files.read(path, date_order))
        except UnsettledOrderError as error:
            read.append(error)
    orders = {export.date_order for export in read if isinstance(export, Export)} - {""}
    exports = []
    for path, export in zip(paths, read, strict=True):
        if isinstance(export, UnsettledOrderError):
            if len(orders) != 1:
                raise export
            export = files.read(path, min(orders))
            export.notes.append("read the dates in the same order as the other files'")
        exports.append(export)
    return exports
