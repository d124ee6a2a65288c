"""Files that each hold one site or one quantity under the same tags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.ingest.historian.columns.headings import Naming, folded, is_value, naming, split_unit
from monitor.ingest.historian.columns.layout import Layout
from monitor.ingest.historian.columns.sample import Sample
from monitor.tables.names import fold


@dataclass(frozen=True, slots=True)
class Labels:
    """What is true of all of a file's readings, and so is not in its tags."""

    places: dict[str, str]  # the one cell of each column that names something, by its folded heading
    parted_by: frozenset[str]  # the folded headings that are in its tags
    quantity: str  # the heading of a long file's only value


def labels_of(sample: Sample, layout: Layout, columns: Sequence[int]) -> Labels:
    table, used, places = sample.table, layout.columns(), {}
    for column in columns:
        if column not in used and naming(table.names[column]) <= Naming.PLACE and len(table.columns[column]):
            first = table.text(column)[0]
            if 2 * (table.text(column) == first).sum() > len(table.columns[column]):
                places[fold(table.names[column])] = first
    heading = table.names[layout.channels[0].column]
    lone = layout.tags and len(layout.channels) == 1 and not is_value(heading) and folded(heading) != "state"
    parted_by = frozenset(fold(table.names[column]) for column in layout.tags)
    return Labels(places, parted_by, split_unit(heading)[0] if lone else "")


def affixes(files: Sequence[tuple[Labels, set[str]]]) -> list[tuple[str, str]]:
    """What goes before and after each file's tags, so that different meters do not become one."""
    found = []
    for labels, tags in files:
        rivals = [other for other, theirs in files if other is not labels and not tags.isdisjoint(theirs)]
        before = [
            cell
            for heading, cell in labels.places.items()
            if any(other.places.get(heading, cell) != cell for other in rivals)
            or any(heading in other.parted_by for other, _ in files)
        ]
        differs = labels.quantity and any(
            fold(other.quantity) not in ("", fold(labels.quantity)) for other in rivals
        )
        found.append(("".join(f"{cell}." for cell in before), f".{labels.quantity}" if differs else ""))
    return found


def disagree(one: tuple[Ints, Floats], other: tuple[Ints, Floats]) -> bool:
    """Whether two runs of times and values cannot be one meter's, however rounded or sampled."""
    (times, values), (at, theirs) = one, other
    if len(times) < 4 or (within := (times[0] <= at) & (at <= times[-1])).sum() < 4:
        return False
    gap = np.abs(np.interp(at[within], times, values) - theirs[within])
    slack = 0 if np.isin(at[within], times).all() else 3 * np.median(np.abs(np.diff(values)))
    return bool(np.mean(gap > slack + 0.02 * np.abs(values).max()) > 0.8)
