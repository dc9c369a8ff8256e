"""Interleave columns into rows."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fitd.numerics.compiler import Floats, Ints, kernel
from fitd.samples.columns import Column
from fitd.samples.values import Array

_FEW_CELLS = (
    8192  # up to here a pass for each column stays in the cache, and is quicker than planning one pass
)
_BLOCK = 64  # rows


def for_each_row(column: Column, lengths: Ints | None) -> Array:
    return column.numbers if lengths is None or column.lengths else column.numbers.repeat(lengths)


def interleave(
    blank: Floats, columns: list[tuple[int, Column]], records: int, lengths: Ints | None
) -> Floats:
    """Copies of the blank row, with each column at its place. A column has a number for each record or row."""
    stops = np.array([records]) if lengths is None else np.add.accumulate(lengths)
    rows = np.empty((stops[-1], len(blank)))
    if rows.size <= _FEW_CELLS:
        rows[:] = blank
        for place, column in columns:
            rows[:, place] = column.numbers if records == 1 else for_each_row(column, lengths)
        return rows
    start = blank.ctypes.data
    plan = [(start + blank.itemsize * place, 0, 0) for place in range(len(blank))]
    floats = [
        np.asarray(column.numbers, np.float64) for _, column in columns
    ]  # held until the kernel is done
    for (place, column), numbers in zip(columns, floats, strict=True):
        is_by_row, address, step = lengths is None or column.lengths, numbers.ctypes.data, numbers.strides[0]
        assert len(numbers) == (len(rows) if is_by_row else records)
        plan[place] = (address, step, 0) if is_by_row else (address, 0, step)
    _gather(rows, np.array(plan), stops)
    return rows


def warm_up_rows() -> None:
    interleave(np.zeros(1), [], _FEW_CELLS + 1, None)


@intrinsic  # type: ignore[untyped-decorator]
def _float_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.get_value_type(types.float64).as_pointer())
        return builder.load(pointer, align=1)

    return types.float64(types.int64), generate


@kernel
def _gather(rows: Floats, plan: Ints, stops: Ints) -> None:
    """For each place, the plan has an address and its steps for a row and for a record.

    By address, one compiled kernel takes any number of columns, however they are strided.
    """
    start = 0
    for record in range(len(stops)):
        for first in range(start, stops[record], _BLOCK):
            block = rows[first : min(first + _BLOCK, stops[record])]
            for place in range(len(plan)):
                step = plan[place, 1]
                address = plan[place, 0] + first * step + record * plan[place, 2]
                for row in range(len(block)):
                    block[row, place] = _float_at(address + row * step)
        start = stops[record]
