"""Any table as people save it: CSV, TSV, a workbook or Parquet, gzipped or not."""

from typing import TYPE_CHECKING

from monitor.tables.lazy import lazy_names

if TYPE_CHECKING:
    from monitor.tables.numbers import Numbers, read_numbers
    from monitor.tables.reading import read_table
    from monitor.tables.table import Table
else:
    __getattr__ = lazy_names(
        __name__, Numbers="numbers", Table="table", read_numbers="numbers", read_table="reading"
    )

__all__ = ["Numbers", "Table", "read_numbers", "read_table"]
