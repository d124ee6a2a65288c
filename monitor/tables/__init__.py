"""Any table as people save it: CSV, TSV, a workbook or Parquet, gzipped or not."""

from monitor.tables.numbers import Numbers, read_numbers
from monitor.tables.reading import open_pieces, read_table
from monitor.tables.table import Table

__all__ = ["Numbers", "Table", "open_pieces", "read_numbers", "read_table"]
