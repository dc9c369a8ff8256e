"""What every format's reader gives: batches of Arrow columns, with each row's place in the file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]
Reject = Callable[[int, str], None]  # takes a row's place, and words that go on from "line 7"


class Batch(NamedTuple):
    columns: dict[str, pa.Array]
    places: Array  # each row's line, or its number where a format has no lines

    def without(self, rows: Array) -> "Batch":
        kept = pa.array(~rows)
        return Batch({name: cells.filter(kept) for name, cells in self.columns.items()}, self.places[~rows])

    def part(self, start: int, stop: int) -> "Batch":
        return Batch(
            {name: cells[start:stop] for name, cells in self.columns.items()}, self.places[start:stop]
        )


class Slice(NamedTuple):
    """One of so many stretches of a file, which together hold each row once."""

    number: int
    among: int

    def of(self, units: int) -> range:
        return range(units * self.number // self.among, units * (self.number + 1) // self.among)


WHOLE = Slice(0, 1)


class Source(ABC):
    names: list[str]
    place = "row"
    separator: str | None = None  # None where the format itself tells numbers from text
    has_header = True
    rereadable = True
    sample_rate: float | None = None
    fraction: float | None = None
    most_slices = 1
    comments = 0  # lines among the data, in the last pass

    @abstractmethod
    def batches(self, names: Collection[str] | None, reject: Reject, part: Slice = WHOLE) -> Iterator[Batch]:
        """From the top, with at least these columns, or with all. In a later slice, places mean nothing."""

    def paths(self) -> list[str]:
        """The names, and those of nested fields such as `imu.accel.x`."""
        return self.names

    def sample(self, name: str) -> list[str] | None:
        """Some of a column's cells, where the format has only text."""
        return None

    def notes(self) -> list[str]:
        return []


class BadCellsError(ValueError):
    """Some cells are not what their column is. The text goes on from the first one's."""

    def __init__(self, rows: Array, reason: str) -> None:
        super().__init__(reason)
        self.rows = rows


class AmbiguousError(BadCellsError):
    """Some cells have several readings. Skipping their rows would only hide that."""


def refuse(rows: Array, reason: str) -> None:
    if rows.any():
        raise BadCellsError(rows, reason)


def to_numpy(values: pa.Array) -> Array:
    array: Array = values.to_numpy(zero_copy_only=False)
    return array


def to_mask(flags: pa.Array) -> Array:
    return to_numpy(flags.fill_null(False))


def to_objects(values: pa.Array) -> Array:
    return np.fromiter(values.to_pylist(), object, len(values))


def columns_of(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
