"""Read tables of samples from files."""

from fitd.files.options import ReadOptions
from fitd.files.table import Table, open_table

__all__ = ["ReadOptions", "Table", "open_table"]
