"""How many rows each record has, where its fields don't simply agree on that."""

import math
from collections.abc import Mapping, Sized

import numpy as np

from fitd.numerics.compiler import Ints
from fitd.samples.batch import Batch
from fitd.samples.columns import Column, plain_column


def shared_lengths(columns: list[Column]) -> tuple[bool, list[int] | None]:
    """Whether each column has single numbers alone, or batches as long as the others'; and those lengths."""
    shared = None
    for column in columns:
        if column.batches or column.faults or (shared and column.lengths and column.lengths != shared):
            return False, None
        shared = shared or column.lengths
    return True, shared


def measure(count: int, sized: list[tuple[str, Mapping[int, Sized]]], refused: dict[int, str]) -> Ints | None:
    """From the batches of each named field. None if there is a row a record."""
    found: dict[int, tuple[str, int]] = {}
    for name, batches in sized:
        for record, numbers in batches.items():
            first, length = found.setdefault(record, (name, len(numbers)))
            if length != len(numbers):
                refused[record] = (
                    f"batches differ in length: {first!r} has {length}, and {name!r} has {len(numbers)}"
                )
    if not found and not refused:
        return None
    lengths = np.ones(count, np.int64)
    lengths[list(found)] = [length for _, length in found.values()]
    lengths[list(refused)] = 0
    return lengths


def refuse_long(batch: Batch, lengths: Ints, most: float, refused: dict[int, str]) -> None:
    messages = batch.message_numbers()
    too_long = np.flatnonzero(np.bincount(messages, lengths)[messages] > most)
    cause = f"the message has over {most} rows, the most that [limits] max_message_bytes allows this fit"
    refused.update(dict.fromkeys(too_long.tolist(), cause))
    lengths[too_long] = 0


def fitted_to(column: Column, lengths: Ints | None) -> Column:
    """With a number for each row, if it has batches apart. One of another length gives NaN."""
    if not column.batches:
        return column
    lengths = np.ones(len(column.numbers), np.int64) if lengths is None else lengths
    is_wide = any(part.dtype.kind == "c" for part in (column.numbers, *column.batches.values()))
    numbers = column.numbers.astype(np.complex128 if is_wide else np.float64).repeat(lengths)
    edges = [0, *lengths.cumsum().tolist()]
    for record, part in column.batches.items():
        start, stop = edges[record : record + 2]
        numbers[start:stop] = part if len(part) == stop - start else math.nan
    return plain_column(numbers, lengths.tolist())
