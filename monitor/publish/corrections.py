"""What is wrong with the model, as the API, the pages and `corrections.csv` all give it."""

import csv
from collections.abc import Iterable
from math import isfinite
from pathlib import Path

from monitor.domain.corrections import Correction
from monitor.publish.charts.numbers import Json
from monitor.tables.formulas import as_text

_COLUMNS = ("kind", "element", "tag", "was", "now", "lower", "upper", "unit", "confidence", "summary")
_NAMED = 1000  # of a district's nodes, so that they fit a spreadsheet's cell


def correction_fields(correction: Correction) -> Json:
    numbers = {name: getattr(correction, name) for name in ("was", "now", "lower", "upper")}
    return {
        "kind": correction.kind.value,
        "element": ";".join(correction.elements[:_NAMED]),
        "tag": correction.tag,
        **{name: float(f"{value:.6g}") if isfinite(value) else None for name, value in numbers.items()},
        "unit": correction.unit,
        "confidence": round(float(correction.confidence), 2),
        "summary": correction.summary,
    }


def write_corrections(corrections: Iterable[Correction], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for fields in map(correction_fields, corrections):
            cells = (fields[column] for column in _COLUMNS)
            writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
