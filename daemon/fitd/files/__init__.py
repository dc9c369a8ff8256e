"""Read tables of samples from files."""

from fitd.files.csv_table import CsvTable
from fitd.files.options import Cell, ReadOptions
from fitd.files.table import Table, open_table

__all__ = ["Cell", "CsvTable", "ReadOptions", "Table", "open_table"]
