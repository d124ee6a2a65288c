"""Any table as people save it: CSV, TSV, a workbook or Parquet, gzipped or not."""

from monitor.tables.numbers import Numbers, read_numbers
from monitor.tables.table import Table, read_table

__all__ = ["Numbers", "Table", "read_numbers", "read_table"]
