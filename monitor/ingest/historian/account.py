"""What a file's columns were taken for, in words."""

from collections.abc import Iterable

from monitor.domain.wording import name_some
from monitor.ingest.historian.reader import Reader
from monitor.ingest.historian.times.stamps import Stamps
from monitor.ingest.historian.times.zones import describe
from monitor.tables import Table


def account(table: Table, reader: Reader) -> str:
    def named(columns: Iterable[int], otherwise: str = "none") -> str:
        return name_some((repr(table.label(column)) for column in columns), 4) or otherwise

    layout, qualities = reader.layout, reader.habits.qualities
    good = dict.fromkeys(cell for quality in qualities.values() for cell in quality.good)
    if 1 < len(qualities) <= 3:
        quality = name_some(
            f"{named([at])} (good: {name_some(each.good) or 'empty'})" for at, each in qualities.items()
        )
    else:
        quality = named(qualities) + (f" (good: {name_some(good) or 'empty'})" if qualities else "")
    taken = {
        "time": named(column for block in layout.blocks for column in block.time),
        "zone": _zone(table, reader.habits.stamps),
        "tag": named(layout.tags, "from the headings"),
        "value": named([*(channel.column for channel in layout.channels), *layout.spares]),
        "quality": quality,
    }
    return "; ".join(f"{role} {what}" for role, what in taken.items())


def _zone(table: Table, stamps: Stamps) -> str:
    stated = stamps.stated
    if not stamps.local:
        return "from each stamp"
    if stated.column is not None:
        return repr(table.label(stated.column))
    if stated.zone is not None:
        return f"{describe(stated.zone)}, from {stated.source}"
    return f"{stamps.timezone}, as --timezone"
