"""Read tables of samples from files."""

from fitd.files.csv_table import CsvTable
from fitd.files.options import Cell, ReadOptions

__all__ = ["Cell", "CsvTable", "ReadOptions"]
