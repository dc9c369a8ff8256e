"""A table's chunks as batches of messages. Each row is one message, however the chunks were cut."""

from collections.abc import Iterator
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from fitd.samples.batch import Batch

Chunk = dict[str, NDArray[Any]]


def length(chunk: Chunk) -> int:
    return len(next(iter(chunk.values())))


def part(chunk: Chunk, start: int, stop: int | None) -> Chunk:
    return {name: column[start:stop] for name, column in chunk.items()}


def pieces(chunk: Chunk, most: int) -> Iterator[Chunk]:
    return (part(chunk, start, start + most) for start in range(0, length(chunk), most))


def is_flat(chunk: Chunk) -> bool:
    """Whether each cell is one value."""
    return not any(
        column.ndim > 1 or (column.dtype == object and {list, dict, np.ndarray} & set(map(type, column)))
        for column in chunk.values()
    )


def without_dates(chunk: Chunk, time: str, label: str | None) -> Chunk:
    """Dates other than the time are text where they name a key, and else seconds since 1970."""
    chunk = dict(chunk)
    for name, column in chunk.items():
        if column.dtype.kind == "M" and name == label and name != time:
            chunk[name] = np.where(np.isnat(column), np.array(None), np.datetime_as_string(column, "auto"))
        elif column.dtype.kind == "M" and name != time:
            chunk[name] = (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return chunk


def as_columns(chunk: Chunk, topic: bytes) -> Batch:
    """One record, for a fitting that is told that its rows are messages."""
    return Batch([chunk], [topic])


def as_rows(chunk: Chunk, topic: bytes, messages: list[int] | None = None) -> Batch:
    rows = zip(*map(_cells, chunk.values()), strict=True)
    records = [dict(zip(chunk, row, strict=True)) for row in rows]
    return Batch(records, [topic] * len(records), messages)


def _cells(column: NDArray[Any]) -> list[Any]:
    if column.ndim > 1:
        return list(column)
    cells: list[Any] = column.tolist()
    if column.dtype.kind == "M":
        return [None if cell is None else msgpack.Timestamp.from_unix_nano(cell) for cell in cells]
    return cells
