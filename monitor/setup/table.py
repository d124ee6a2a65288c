"""Signals as the rows of a meters table."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

from monitor.config.meters import MAX_METERS
from monitor.domain.errors import InputError
from monitor.domain.meters import Quantity
from monitor.domain.wording import name_some
from monitor.setup.elements import Elements
from monitor.setup.meaning import quantities_of, unit_of
from monitor.setup.survey import Signal, Survey
from monitor.tables.formulas import as_text
from monitor.tables.names import fold

_UNITLESS = (Quantity.STATUS, Quantity.SPEED, Quantity.SETTING)
_SWITCHING = re.compile(r"(?i)alarm|fault|fail|trip|auto|manual|remote|stop|clos|avail")
_LONGEST_NOTE = 200


@dataclass(slots=True)
class Row:
    tag: str
    quantity: str = ""
    unit: str = ""
    element: str = ""
    sigma: str = ""
    group: str = ""
    source: str = ""
    address: str = ""
    notes: str = ""
    into: str = ""
    out_of: str = ""


def propose_rows(survey: Survey, elements: Elements | None) -> list[Row]:
    """What is left for a person to do is added to the survey's notes."""
    signals = [signal for signal in survey.signals if _can_be_written(signal.address)]
    if odd := [repr(s.address) for s in survey.signals if not _can_be_written(s.address)]:
        survey.notes.append(
            f"left out, for a control character or an outer space in the address: {name_some(odd, 5)}"
        )
    if not signals:
        raise InputError("nothing that was found holds a number at a usable address: check the source")
    if len(signals) > MAX_METERS:
        raise InputError(
            f"this is past the limit of {MAX_METERS:,} meters: narrow it with --under or --topic"
        )
    rows = [_row(signal, tag, elements) for signal, tag in zip(signals, _tags(signals), strict=True)]
    # Two statuses or speeds on one link would each command it, and the name cannot say which is meant.
    claims = Counter((row.element, row.quantity) for row in rows if row.quantity in _UNITLESS)
    for row in rows:
        row.element = "" if claims[row.element, row.quantity] > 1 else row.element
    if unclear := [row.tag for row in rows if not row.quantity]:
        survey.notes.append(
            f"give a quantity and a unit, or they stay plain numbers: {name_some(unclear, 5)}"
        )
    if elements and (unplaced := [row.tag for row in rows if not row.element]):
        survey.notes.append(f"no element was found by name for {name_some(unplaced, 5)}")
    return rows


def as_csv(rows: Sequence[Row]) -> bytes:
    """With a byte-order mark, without which Excel would garble m³/h."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(column.name for column in fields(Row))
    writer.writerows(map(as_text, astuple(row)) for row in rows)
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _can_be_written(address: str) -> bool:
    return address.isprintable() and address == address.strip()


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _tags(signals: Sequence[Signal]) -> list[str]:
    """A signal's name in the export, or its path less the folders that all of its source's share."""
    folders = defaultdict(list)
    for signal in signals:
        folders[signal.source].append(signal.path[:-1])
    shared = {source: _shared_depth(paths) for source, paths in folders.items()}
    tags: dict[int, str] = {}
    taken: Counter[str] = Counter()
    for at, signal in sorted(enumerate(signals), key=lambda each: not each[1].column):
        name = signal.column or ".".join(filter(None, signal.path[shared[signal.source] :]))
        # A semicolon joins tags, a leading # begins a remark, and dashboards quote tags in backticks.
        stem = re.sub(r"[;`]|^#", "_", _one_line(name))
        tag = stem = stem if fold(stem) else f"meter{stem}"
        while taken[tag.casefold()]:
            taken[stem.casefold()] += 1
            tag = f"{stem}_{taken[stem.casefold()]}"
        taken[tag.casefold()] = 1
        tags[at] = tag
    return [tags[at] for at in range(len(signals))]


def _shared_depth(paths: Sequence[tuple[str, ...]]) -> int:
    first, last = min(paths), max(paths)
    return next((depth for depth, name in enumerate(first) if name != last[depth]), len(first))


def _row(signal: Signal, tag: str, elements: Elements | None) -> Row:
    unit = _one_line(unit_of(signal))
    row = Row(tag, unit=unit, source=signal.source, address=signal.address)
    quantities, notes = quantities_of(signal, unit), [_one_line(signal.description)[:_LONGEST_NOTE]]
    if elements and _may_be_placed(tag, quantities, unit) and (named := elements.named(tag, quantities)):
        row.element, quantities = named[0], [named[1]]
    if len(quantities) == 1 and (unit or quantities[0] in _UNITLESS):
        row.quantity = quantities[0].value
    elif len(quantities) == 1:
        notes.append(f"Probably a {quantities[0]}: give the quantity and its unit")
    elif unit and not quantities:
        row.quantity = Quantity.OTHER.value
    row.notes = ". ".join(filter(None, notes))
    return row


def _may_be_placed(tag: str, quantities: Sequence[Quantity], unit: str) -> bool:
    """A status or a speed overrides the model's controls, so only a plain one is proposed."""
    if Quantity.STATUS in quantities:
        return not _SWITCHING.search(tag)
    return Quantity.SPEED not in quantities or unit == "%"
