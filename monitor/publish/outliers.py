"""A table's outliers, as a CSV file and a page."""

from pathlib import Path

import numpy as np
import polars as pl

from monitor.outliers import Outliers
from monitor.outliers.attributes import Attributes
from monitor.publish.charts.document import REPORT, Document
from monitor.publish.charts.numbers import short
from monitor.publish.files import drafts_for, spare_inputs
from monitor.tables.formulas import as_text
from monitor.tables.names import counted

_REPORT = Document("outliers", ("charts/plot", "reports/outliers"))
_DRAWN, _LISTED = 2000, 100  # of the ordinary rows and of the outliers alike; of the outliers


def headline(found: Outliers) -> str:
    return (
        f"{counted(int(found.outlier.sum()), 'outlier')} among {counted(len(found.score), 'row')} of "
        f"{counted(len(found.names), 'attribute')}, in {counted(int(found.cluster.max()), 'cluster')}."
    )


def write_outliers(given: Attributes, found: Outliers, table: Path, folder: Path) -> tuple[Path, Path]:
    lines, page = folder / "outliers.csv", folder / REPORT
    spare_inputs([table], folder, (lines.name, page.name))
    with drafts_for(folder) as drafts:
        with (drafts / lines.name).open("wb") as file:
            _frame(given, found).write_csv(file, float_precision=4)
        _write_report(given, found, table.name, drafts)
    return lines, page


def _frame(given: Attributes, found: Outliers) -> pl.DataFrame:
    rows = np.flatnonzero(found.outlier)

    def of_outliers(cells: list[str]) -> pl.Series:
        column = pl.repeat(None, len(found.score), dtype=pl.String, eager=True)
        return column.scatter(rows, cells) if cells else column

    labels = None if given.labels is None else [label and as_text(label) for label in given.labels.to_list()]
    return pl.DataFrame(
        {
            "row": np.arange(1, len(found.score) + 1),
            "score": pl.Series(found.score, nan_to_null=True),
            "outlier": found.outlier.astype(np.int8),
            "cluster": pl.Series(found.cluster).replace(0, None),
            "attributes": of_outliers([as_text(";".join(found.attributes(row))) for row in rows.tolist()]),
            "line": given.lines,
            "label": labels,
            "value": of_outliers([f"{value:.15g}" for value in given.values[rows, found.blamed[rows, 0]]]),
            "expected": of_outliers([f"{value:.6g}" for value in found.expected[rows, 0]]),
        }
    )


def _write_report(given: Attributes, found: Outliers, title: str, folder: Path) -> None:
    ordinary, worst = np.flatnonzero(found.score <= 1), np.flatnonzero(found.outlier)
    worst = worst[np.argsort(-found.score[worst], kind="stable")]
    drawn = np.r_[ordinary[:: 1 + len(ordinary) // _DRAWN], worst[:_DRAWN]]
    data = {
        "rows": len(found.score),
        "row": (drawn + 1).tolist(),
        "score": short(found.score[drawn], 3),
        "outlier": found.outlier[drawn].astype(int).tolist(),
        "cluster": found.cluster[drawn].tolist(),
        "along": found.plane[drawn, 0].round(3).tolist(),
        "across": found.plane[drawn, 1].round(3).tolist(),
    }
    _REPORT.write(
        folder,
        data,
        title=title,
        headline=headline(found),
        given=given,
        found=found,
        drawn=len(drawn),
        listed=worst[:_LISTED].tolist(),
        outliers=len(worst),
        sizes=np.bincount(found.cluster)[1:].tolist(),
    )
