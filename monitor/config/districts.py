"""The districts table, and the checks on the districts that the meters table names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from pathlib import Path

from monitor import tables
from monitor.domain import units
from monitor.domain.districts import Particulars
from monitor.domain.errors import InputError
from monitor.domain.meters import FLOWS, Meter, Quantity
from monitor.domain.wording import name_some
from monitor.tables.formulas import unguarded
from monitor.tables.names import closest, fold, name_key
from monitor.tables.text import MIB

_COLUMNS = {fold(name): name for name in ("district", "properties", "mains_km", "night_use")}
_UNIT = re.compile(r"\s*[(\[](.*)[)\]]\s*$")
_UNSTATED = ("", "na")


def read_districts(path: Path) -> tuple[tuple[Particulars, ...], tuple[str, ...]]:
    """The table's lines, and what was skipped in reading them. Raises InputError."""
    table = tables.read_table(Path(path), headings=_COLUMNS, limit=16 * MIB)
    columns = _find_columns(table)
    texts = {
        name: [unguarded(c) for c in table.text(at).fill_null("").to_list()] for name, at in columns.items()
    }
    names = texts.pop("district")
    numbers = {name: tables.read_numbers(table, [columns[name]]).values[:, 0].tolist() for name in texts}
    under = (
        dict(zip(columns, (table.units[at] for at in columns.values()), strict=True)) if table.units else {}
    )
    if names[:1] == [""] and all(isnan(each[0]) for each in numbers.values()):  # a row of units
        under = {name: cells[0] for name, cells in texts.items()}
        texts = {name: ["", *cells[1:]] for name, cells in texts.items()}
    scales = {name: _scale(table, name, table.names[columns[name]], under.get(name, "")) for name in texts}
    found: dict[str, Particulars] = {}
    skipped = []
    for row, name in enumerate(" ".join(name.split()) for name in names):
        given = {
            column: numbers[column][row] for column in texts if fold(texts[column][row]) not in _UNSTATED
        }
        if not given or fold(name) in ("district", "total") or name.startswith("#"):
            skipped += [f"line {table.lines[row]}"] * bool(name)
            continue
        if not name:
            raise table.error("this row has no district: name it, or delete the row", row)
        if name_key(name) in found:
            raise table.error(f"{name!r} is listed twice: keep one of its rows", row)
        for column, number in given.items():
            if not number >= 0 or (column == "properties" and number % 1):
                wanted = "a whole number" if column == "properties" else "a number"
                problem = (
                    f"{column} is {texts[column][row]!r} for {name}: give {wanted} from zero up, or nothing"
                )
                raise table.error(problem, row)
        found[name_key(name)] = Particulars(name, **{each: given[each] * scales[each] for each in given})
    if not found:
        raise table.error("the table gives no figure for any district: add a row for each")
    unused = [table.label(at) for at in range(len(table.names)) if at not in columns.values()]
    remarks = (("columns not used", unused), ("skipped, as no district's figures", skipped))
    notes = [*table.notes, *(f"{what}: {name_some(some, 5)}" for what, some in remarks if some)]
    return tuple(found.values()), tuple(f"{table.path.name}: {note}" for note in notes)


def _find_columns(table: "tables.Table") -> dict[str, int]:
    headings = [fold(_UNIT.sub("", name)) for name in table.names]
    headings = ["mainskm" if heading == "mains" else heading for heading in headings]
    columns = {_COLUMNS[heading]: at for at, heading in enumerate(headings) if heading in _COLUMNS}
    absent = [name for name in _COLUMNS.values() if name not in columns]
    for name, heading in zip(table.names, headings, strict=True):
        if heading in _COLUMNS and headings.count(heading) > 1:
            raise table.error(f"there are two {_COLUMNS[heading]!r} columns: keep one of them")
        if heading not in _COLUMNS and (match := closest(heading, absent, 0.7)):
            raise table.error(f"unknown column {name!r}: did you mean {match!r}? If not, rename it")
    if "district" not in columns or len(columns) == 1:
        raise table.error(
            "start with a header row of `district`, and any of properties, mains_km and night_use"
        )
    return columns


def _scale(table: "tables.Table", column: str, heading: str, under: str) -> float:
    """A unit may follow a heading in brackets, or stand under it."""
    stated = _UNIT.search(heading)
    unit = stated[1] if stated else under.strip("()[]-")
    if column == "night_use":
        try:
            return units.to_si(Quantity.FLOW, unit or "L/s")
        except ValueError as error:
            raise table.error(f"night_use: {error}") from None
    if column == "mains_km" and fold(unit) not in ("", "km"):
        raise table.error(f"the mains are in {unit}: give their length in km")
    return 1.0


def check_sides(meter: Meter, stated: bool) -> None:
    """`stated` says whether the table gave its quantity. Raises ValueError."""
    if not f"{meter.into}{meter.out_of}".isprintable():
        raise ValueError(f"a district of {meter.tag} has a control character in its name: rename it")
    if meter.into and name_key(meter.into) == name_key(meter.out_of):
        raise ValueError(
            f"{meter.tag} is both into and out of {meter.into}: correct one, or leave both empty for a meter"
            " inside the district"
        )
    if meter.out_of and meter.quantity not in FLOWS:
        raise ValueError(
            f"{meter.tag} is out of {meter.out_of}, but is no flow: give its quantity and unit, or for a"
            " level or a pressure, name its district under `into` alone"
        )
    if meter.into and not stated and meter.quantity is Quantity.OTHER:
        raise ValueError(
            f"{meter.tag} is into {meter.into}, but what it measures is unknown: give its quantity"
        )
    if meter.tank_area is not None and not (meter.tank_area > 0 and meter.quantity is Quantity.LEVEL):
        raise ValueError(f"the tank_area of {meter.tag} must be a number of m² above zero, and on a level")


def with_districts_checked(meters: Sequence[Meter], path: Path) -> tuple[Meter, ...]:
    """Each district is spelt as it first was. One with a meter on the model may have its inlet from there."""
    spelt: dict[str, str] = {}
    members: dict[str, list[Meter]] = {}
    checked = []
    for meter in meters:
        if meter.into or meter.out_of:
            into, out_of = (spelt.setdefault(name_key(name), name) for name in (meter.into, meter.out_of))
            meter = replace(meter, into=into, out_of=out_of)
            for name in filter(None, (into, out_of)):
                members.setdefault(name, []).append(meter)
        checked.append(meter)
    for name, own in members.items():
        if not any(meter.element or (meter.into == name and meter.quantity in FLOWS) for meter in own):
            match = closest(name, members.keys() - {name}, 0.8)
            raise InputError(
                f"{own[0].tag} names the district {name!r}, which has no inlet: "
                + (f"did you mean {match!r}? If not, " if match else "")
                + "put it under `into` for the flows that feed it, or leave it out if it is a source",
                path,
                own[0].line,
            )
    return tuple(checked)
