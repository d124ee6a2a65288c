"""One dropped file as the readings of a source's meters."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from monitor.config import connections
from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.units import same_unit
from monitor.domain.wording import name_some
from monitor.ingest.folder.listing import matches
from monitor.ingest.historian import History
from monitor.ingest.historian.export import Exports
from monitor.ingest.historian.runs import Shelf
from monitor.tables.names import name_key

_OPTION = re.compile(r"(?<!\S)--([a-z]+(?:-[a-z]+)?)\b")


class Dropped:
    def __init__(
        self, name: str, link: connections.FolderSource, meters: Mapping[int, Meter], zone: str
    ) -> None:
        """`meters` are by their positions in the site. Raises InputError for a file that is of no use."""
        path, ignored = link.path / name, set(map(name_key, link.ignore))
        exports = Exports(Shelf(), link.timezone or zone, ignored, link.columns, alone=False)
        self._history = history = History([exports.read(path, link.date_order)])
        self.notes = [as_keys(note.removeprefix(f"{path.name}: ")) for note in history.notes]
        self._columns = _columns(name, history, meters, path)
        if not self._columns:
            raise InputError(
                f"no meter's address is among its tags, which are {name_some(history.tags, 5)}:"
                " add them to the meters table, or leave the file out with `files`",
                path,
            )

    def batches(self) -> Iterator[Readings]:
        """Oldest first."""
        position = np.full(len(self._history.tags), -1)
        position[list(self._columns)] = list(self._columns.values())
        for batch in self._history.batches():
            own = position[batch.meter] >= 0
            yield Readings("", position[batch.meter[own]], batch.time[own], batch.value[own])


def why_unread(error: Exception) -> str:
    """In words that follow the file's name."""
    if not isinstance(error, InputError):
        return f"cannot be read ({type(error).__name__}: {error})"
    return (f"line {error.line}: " if error.line else "") + as_keys(error.problem)


def as_keys(message: str) -> str:
    """What `replay` takes as an option, a folder takes as a key."""
    return _OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}`", message)


def _columns(name: str, history: History, meters: Mapping[int, Meter], path: Path) -> dict[int, int]:
    """The meter of each of the file's tags that has one."""
    column_of = history.columns_by_tag()
    found: dict[int, int] = {}
    for at, meter in meters.items():
        files, mark, tag = meter.address.partition("#")
        tags = [meter.address, *([tag] if mark and matches(name, files) else [])]
        spellings = (spelling for each in tags for spelling in (each, each.casefold()))
        if (column := next((column_of[each] for each in spellings if each in column_of), None)) is None:
            continue
        if found.setdefault(column, at) != at:
            both = f"{meters[found[column]].tag} and {meter.tag}"
            raise InputError(f"{history.tags[column]} fits the addresses of both {both}: narrow one", path)
        if (unit := history.units[column]) and meter.unit and not same_unit(unit, meter.unit):
            raise InputError(
                f"{meter.tag} is in {unit} here, but in {meter.unit} in the meters table:"
                " make the table say what the files hold",
                path,
            )
    return found
