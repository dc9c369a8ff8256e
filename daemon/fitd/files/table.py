"""A file as named columns, read in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitd.files.csv_table import CsvTable
from fitd.files.options import ReadOptions


class Table:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._table = CsvTable(path, options)
        self.names = self._table.names
        self.fraction: float | None = None

    def resolve(self, name: str) -> str | None:
        found = [name] if name in self.names else [n for n in self.names if n.lower() == name.lower()]
        return found[0] if len(found) == 1 else None

    def chunks(
        self, fields: Mapping[str, str | Sequence[str]] | None = None
    ) -> Iterator[dict[str, NDArray[Any]]]:
        columns = dict(zip(self.names, zip(*self._table.rows(), strict=True), strict=True))
        wanted = {name: name for name in self.names} if fields is None else fields
        yield {field: _array(columns[self.resolve(str(name)) or ""]) for field, name in wanted.items()}

    def notes(self) -> list[str]:
        return self._table.notes()


def _array(cells: Sequence[Any]) -> NDArray[Any]:
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        try:
            return np.array(cells, dtype="datetime64[ns]")
        except ValueError:
            return np.array(cells, dtype=object)


def open_table(path: Path, options: ReadOptions) -> Table:
    return Table(path, options)
