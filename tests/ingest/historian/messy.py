"""Seeded exports with every habit that only a file as a whole can settle."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

TIMES = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
STARTS = [(2024, 1, 1), (2024, 2, 11), (2024, 3, 30), (2024, 10, 26)]  # the clocks change after the last two
CELLS = {
    "point": ["1.5", "2", "3.25"],
    "comma": ["1,5", "2", "3,25"],
    "unclear point": ["1.234", "7"],
    "unclear comma": ["1,234", "7"],
    "thousands": ["1,234.5", "1,234"],
    "units": ["3.5 m", "4", "4 m"],
    "other units": ["9 ft"],
    "states": ["on", "off", "Bad"],
    "empty": [""],
}
CODES = [["0"], ["0", "192"], ["Good", "Bad", ""], ["0", "1"], ["0", "0x80000000"]]
TAGS = ["A", "B", "Süd"]


def messy_export(seed):
    """Its content, and the options to read it with."""
    draw = random.Random(seed)
    zone, form = draw.choice(["UTC", "Europe/London"]), draw.choice(TIMES)
    start = datetime(*draw.choice(STARTS), 20, tzinfo=UTC)
    step, count = timedelta(minutes=draw.choice([1, 10, 30, 1440])), draw.randrange(60, 90)
    times = [(start + row * step).astimezone(ZoneInfo(zone)) for row in range(count)]
    for row in draw.sample(range(count), draw.choice([0, 0, 1, 3])):
        times[row] = draw.choice(
            [times[row - 1], times[row - 40], times[row].replace(draw.choice([1972, 2096]))]
        )
    stamps = [time.strftime(form) for time in times]
    for row in draw.sample(range(count), draw.choice([0, 0, 0, 2, 12])):
        stamps[row] = draw.choice(["", "Total", "14h"])

    def column(kinds):
        """It changes its kind at some row."""
        early, late, turn = *draw.choices(kinds, k=2), draw.randrange(count)
        return [draw.choice(early if row < turn else late) for row in range(count)]

    kinds = [CELLS[kind] for kind in draw.sample(list(CELLS), 3)]
    header, rows = _lay_out(draw, stamps, [column(kinds) for _ in TAGS], column(CODES))
    order = draw.choice(["oldest", "oldest", "newest", "by tag", "any"])
    if order == "by tag" and len(rows) > count:
        rows.sort(key=lambda row: row[1])
    rows = draw.sample(rows, len(rows)) if order == "any" else rows[:: -1 if order == "newest" else 1]
    if draw.random() < 0.1:
        header, rows[-5] = [*header, ""], [*rows[-5], 'a 6" note']
    separator = draw.choice(";,\t")
    lines = [
        separator.join(f'"{cell}"' if separator in cell else cell for cell in row) for row in [header, *rows]
    ]
    content = draw.choice(["\n", "\r\n"]).join(lines).encode(draw.choice(["utf-8", "cp1252", "utf-16"]))
    return content, {"timezone": zone, "date_order": draw.choice([None, None, None, "dmy"])}


def _lay_out(draw, stamps, values, codes):
    layout = draw.choice(["wide", "long", "long, in other words", "paired"])
    rows = list(zip(stamps, zip(*values, strict=True), codes, strict=True))
    if layout == "wide":
        return ["time", "A quality", *TAGS], [[stamp, code, *cells] for stamp, cells, code in rows]
    if layout == "paired":
        header = [name for tag in TAGS for name in (f"{tag} time", tag)]
        return header, [
            [each for cell in cells for each in (cell and stamp, cell)] for stamp, cells, _ in rows
        ]
    header = (
        ["time", "tag", "value", "quality"] if layout == "long" else ["Zeit", "Ort", "Messwert", "Status"]
    )
    return header, [
        [stamp, tag, cell, code] for stamp, cells, code in rows for tag, cell in zip(TAGS, cells, strict=True)
    ]
