"""The meters table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from monitor import tables
from monitor.config.districts import check_sides, with_districts_checked
from monitor.domain import units
from monitor.domain.errors import ConfigError, InputError
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.wording import name_some
from monitor.tables.formulas import as_text, unguarded
from monitor.tables.names import closest, fold, suggest
from monitor.tables.text import MIB

MAX_METERS = 100_000
MAX_BYTES = 256 * MIB
COLUMNS = (
    "tag",
    "quantity",
    "unit",
    "element",
    "elevation",
    "sigma",
    "group",
    "source",
    "address",
    "reporting",
    "into",
    "out_of",
    "tank_area",
)
_BY_HEADING = {fold(name): name for name in COLUMNS}
_HIGHEST = 9_000  # m
_SIGNED = re.compile(r"-\d+([.,]\d+)?")

Choice = TypeVar("Choice", bound=StrEnum)


@contextmanager
def as_config_errors() -> Iterator[None]:
    """A file that cannot be read is a bad config when it is part of one."""
    try:
        yield
    except InputError as error:
        raise ConfigError(error.problem, error.path, error.line) from error


def read_meters(path: Path) -> tuple[Meter, ...]:
    return read_meters_with_notes(path)[0]


def read_meters_with_notes(path: Path) -> tuple[tuple[Meter, ...], tuple[str, ...]]:
    """The meters, and what was skipped or assumed in reading them."""
    with as_config_errors():
        table = tables.read_table(Path(path), headings=_BY_HEADING, limit=MAX_BYTES)
        columns = _find_columns(table)
        if len(table.lines) > MAX_METERS:
            raise table.error(f"the table is past the limit of {MAX_METERS:,} meters: split the site up")
        meters, assumed = _read_rows(table, columns)
        meters = with_districts_checked(meters, table.path)
    # `init` writes a column of notes, which is for people.
    read = {*columns.values(), *(at for at, name in enumerate(table.names) if fold(name) == "notes")}
    unused = [table.label(at) for at in range(len(table.names)) if at not in read]
    notes = [*table.notes, *([f"columns not used: {name_some(unused, 5)}"] if unused else [])]
    notes += [f"{assumption}: {name_some(tags, 5)}" for assumption, tags in assumed.items()]
    return meters, tuple(f"{table.path.name}: {note}" for note in notes)


def with_heights(path: Path, heights: Mapping[str, float]) -> list[list[str]]:
    """The table's heading and its meters' rows, with all the user's columns and these tags' elevations."""
    meters = {meter.line: meter for meter in read_meters(path)}
    table = tables.read_table(Path(path), headings=_BY_HEADING, limit=MAX_BYTES)
    columns, rows = _find_columns(table), [list(map(_kept, table.names))]
    if "elevation" not in columns:
        columns["elevation"] = len(table.names)
        rows[0].append("elevation")
    texts = (table.text(at).fill_null("").to_list() for at in range(len(table.names)))
    for line, *cells in zip(table.lines, *texts, strict=True):
        if meter := meters.get(line):
            rows.append(row := [_kept(cell) for cell in (*cells, "")][: len(rows[0])])
            height = round(heights[meter.tag], 3) if meter.tag in heights else meter.elevation
            numbers = {"sigma": meter.sigma, "elevation": height, "tank_area": meter.tank_area}
            for name, number in numbers.items():  # with no decimal comma
                if number is not None and name in columns:
                    row[columns[name]] = f"{number:.12g}"
    return rows


def _kept(cell: str) -> str:
    """A number, such as a longitude, is no formula, and an apostrophe would spoil it."""
    return cell if _SIGNED.fullmatch(cell) else as_text(unguarded(cell))


def _find_columns(table: "tables.Table") -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, name in enumerate(table.names):
        if (column := _BY_HEADING.get(fold(name))) in columns:
            raise table.error(f"there are two {column!r} columns: keep one of them")
        if column:
            columns[column] = at
    # Tables may have a column `info`, which is no slip for `into`.
    absent = [column for column in COLUMNS if column not in columns and column != "into"]
    for name in table.names:
        if fold(name) not in _BY_HEADING and (match := closest(fold(name.partition("(")[0]), absent, 0.75)):
            raise table.error(
                f"unknown column {name!r}: did you mean {match!r}? If not, give it a less similar name"
            )
    if "tag" not in columns:
        raise table.error(f"there is no `tag` column: start with a header row from {', '.join(COLUMNS)}")
    return columns


def _read_rows(
    table: "tables.Table", columns: dict[str, int]
) -> tuple[tuple[Meter, ...], dict[str, list[str]]]:
    texts = dict.fromkeys(COLUMNS, [""] * len(table.lines))
    for name, at in columns.items():
        texts[name] = [unguarded(cell) for cell in table.text(at).fill_null("").to_list()]
    numbers: dict[str, list[float]] = {
        name: tables.read_numbers(table, [columns[name]]).values[:, 0].tolist()
        for name in ("sigma", "elevation", "tank_area")
        if name in columns
    }
    meters: dict[str, Meter] = {}
    assumed: dict[str, list[str]] = defaultdict(list)
    for row, (line, *written) in enumerate(zip(table.lines, *texts.values(), strict=True)):
        cells = dict(zip(COLUMNS, written, strict=True))
        tag = cells["tag"] = " ".join(cells["tag"].split())  # as in a file's header
        if not any(cells.values()) or all(fold(cells[name]) == fold(name) for name in columns):
            continue  # a note, or the header again
        if _is_remark(cells):
            assumed["skipped as remarks"].append(f"line {line}")
            continue
        if tag in meters:
            raise table.error(f"the tag {tag!r} is already on line {meters[tag].line}: keep one of them", row)
        given = {name: each[row] for name, each in numbers.items() if fold(cells[name]) not in ("", "na")}
        try:
            meters[tag] = _meter(cells, given, line)
            check_sides(meters[tag], bool(cells["quantity"]))
        except ValueError as error:
            raise table.error(str(error), row) from error
        if assumption := _assumption(cells, meters[tag]):
            assumed[assumption].append(tag)
    if not meters:
        raise table.error("the table lists no meters: add a row for each")
    return tuple(meters.values()), assumed


def _is_remark(cells: dict[str, str]) -> bool:
    """A comment, a ruled line or a spreadsheet's total."""
    tag = cells["tag"]
    summed = ("sigma", "elevation", "tank_area")
    alone = not any(cell for name, cell in cells.items() if name not in ("tag", *summed))
    is_total = fold(tag) == "total" and any(cells[name] for name in summed)
    return tag.startswith("# ") or (
        alone and bool(tag) and (tag.startswith("#") or not fold(tag) or is_total)
    )


def _meter(cells: dict[str, str], numbers: dict[str, float], line: int) -> Meter:
    tag, sigma, elevation = cells["tag"], numbers.get("sigma"), numbers.get("elevation")
    if not tag:
        raise ValueError("this row has no tag: name the meter, or delete the row")
    if ";" in tag or not tag.isprintable():
        raise ValueError(f"the tag {tag!r} holds a control character or a ;, which joins tags: rename it")
    if sigma is not None and not sigma > 0:
        raise ValueError(
            f"the sigma {cells['sigma']!r} is not a number above zero: give the standard error in the "
            "meter's own unit, or leave it empty"
        )
    if elevation is not None and not abs(elevation) < _HIGHEST:
        raise ValueError(
            f"the elevation {cells['elevation']!r} is not a height in metres: give the sensor's own, on the "
            "model's datum, or leave it empty"
        )
    quantity, unit, to_si = _measure(cells["quantity"], cells["unit"])
    return Meter(
        tag=tag,
        quantity=quantity,
        unit=unit,
        to_si=to_si,
        element=cells["element"],
        sigma=sigma,
        group=cells["group"],
        source=cells["source"],
        address=cells["address"],
        reporting=_choice(Reporting, "reporting", cells["reporting"] or Reporting.AUTO),
        line=line,
        elevation=elevation if quantity is Quantity.PRESSURE else None,
        into=_district(cells["into"]),
        out_of=_district(cells["out_of"]),
        tank_area=numbers.get("tank_area"),
    )


def _district(cell: str) -> str:
    """People write a dash for none."""
    return " ".join(cell.split()) if fold(cell) and cell.lower() != "n/a" else ""


@lru_cache(256)  # a large table has few kinds of meter
def _measure(named: str, unit: str) -> tuple[Quantity, str, float]:
    quantity = _choice(Quantity, "quantity", named or units.quantity_of(unit) or Quantity.OTHER)
    unit = unit or units.default_unit(quantity)
    return quantity, unit, units.to_si(quantity, unit)


def _choice(choices: type[Choice], column: str, text: str) -> Choice:
    try:
        return choices(text.lower().replace(" ", "_").replace("-", "_"))
    except ValueError:
        raise ValueError(f"unknown {column} {text!r}: {suggest(text, map(str, choices))}") from None


def _assumption(cells: dict[str, str], meter: Meter) -> str | None:
    if meter.elevation is None and fold(cells["elevation"]) not in ("", "na"):
        return "not a pressure, so its elevation is not used"
    if meter.unit and not cells["unit"]:
        return f"no unit, so taken as {meter.unit}"
    if meter.unit and not cells["quantity"] and meter.quantity is Quantity.OTHER:
        return "no quantity, and the unit does not settle it, so taken as other"
    if meter.unit and not cells["quantity"]:
        taken = "a totaliser" if meter.quantity is Quantity.VOLUME else meter.quantity
        return f"no quantity, so taken from the unit as {taken}"
    return None
