"""The outliers among a table's rows, their angular clusters, and the table's weak directions."""

from monitor.outliers.analysis import Outliers, WeakDirection, find_outliers
from monitor.outliers.attributes import Attributes, read_attributes

__all__ = ["Attributes", "Outliers", "WeakDirection", "find_outliers", "read_attributes"]
