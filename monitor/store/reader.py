"""Reads a journal from outside its daemon, which may be running."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.store.database import Database
from monitor.store.entries import decode
from monitor.store.folder import JOURNAL, DamagedError
from monitor.store.ledger import Ledger
from monitor.store.notes import Notes
from monitor.store.rosters import Roster, Rosters


def journalled_readings(folder: Path, on_damage: Callable[[str], None]) -> Iterator[tuple[Roster, Readings]]:
    """Each batch that is there now, in order of arrival, with the meters that its positions stand for."""
    with _opened(folder) as database:
        last, position = database.extent().last, 0
        rosters = Rosters(Notes(database.notes()))
        while position < last and (rows := database.after(position)):
            for row in (row for row in rows if row.position <= last):
                try:
                    batches = [item for item in decode(row.body) if isinstance(item, Readings)]
                except DamagedError as error:
                    on_damage(f"entry {row.position} is damaged, and was left out: {error}")
                else:
                    yield from ((rosters.at(row.position), batch) for batch in batches)
            position = rows[-1].position


def journalled_rosters(folder: Path) -> list[Roster]:
    with _opened(folder) as database:
        return list(Rosters(Notes(database.notes())))


def journalled_ledger(folder: Path) -> Ledger:
    with _opened(folder) as database:
        return Ledger(Notes(database.notes()))


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[Database]:
    path = folder / JOURNAL
    try:
        path.stat()
        with contextlib.closing(Database(path, create=False)) as database:
            yield database
    except FileNotFoundError:
        raise InputError("there is no journal here: `mainswatch run` begins one", folder) from None
    except (sqlite3.Error, DamagedError, OSError) as error:
        raise InputError(f"the journal cannot be read: {error}", path) from None
