"""A table's outliers, as a CSV file and a page."""

from pathlib import Path

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.domain.errors import InputError
from monitor.outliers import Outliers
from monitor.publish.files import as_text
from monitor.tables.names import counted

_DRAWN, _LISTED = 2000, 100  # of the ordinary rows and of the outliers alike; of the outliers


def headline(found: Outliers) -> str:
    return (
        f"{counted(int(found.outlier.sum()), 'outlier')} among {counted(len(found.score), 'row')} of "
        f"{counted(len(found.names), 'attribute')}, in {counted(int(found.cluster.max()), 'cluster')}."
    )


def write_outliers(found: Outliers, table: Path, folder: Path) -> tuple[Path, Path]:
    lines, page = folder / "outliers.csv", folder / "report.html"
    try:
        if any(path.exists() and path.samefile(table) for path in (lines, page)):
            raise InputError("the results would overwrite this table: choose another --out", table)
        folder.mkdir(parents=True, exist_ok=True)
        with lines.open("wb") as file:
            _frame(found).write_csv(file, float_precision=4)
        page.write_text(_page(found, table.name), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror}): choose another --out", folder) from error
    return lines, page


def _frame(found: Outliers) -> pl.DataFrame:
    rows = np.flatnonzero(found.outlier)
    attributes = pl.repeat(None, len(found.score), dtype=pl.String, eager=True)
    if len(rows):
        attributes.scatter(rows, [as_text(";".join(found.attributes(row))) for row in rows.tolist()])
    return pl.DataFrame(
        {
            "row": np.arange(1, len(found.score) + 1),
            "score": pl.Series(found.score, nan_to_null=True),
            "outlier": found.outlier.astype(np.int8),
            "cluster": pl.Series(found.cluster).replace(0, None),
            "attributes": attributes,
        }
    )


def _page(found: Outliers, title: str) -> str:
    ordinary, worst = np.flatnonzero(found.score <= 1), np.flatnonzero(found.outlier)
    worst = worst[np.argsort(-found.score[worst], kind="stable")]
    drawn = np.r_[ordinary[:: 1 + len(ordinary) // _DRAWN], worst[:_DRAWN]]
    pages = Environment(
        loader=PackageLoader("monitor.publish"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return pages.get_template("outliers.html").render(
        title=title,
        headline=headline(found),
        found=found,
        drawn=drawn.tolist(),
        height=np.log10(np.clip(found.score, 0.1, 10)),
        listed=worst[:_LISTED].tolist(),
        outliers=len(worst),
        sizes=np.bincount(found.cluster)[1:].tolist(),
    )
