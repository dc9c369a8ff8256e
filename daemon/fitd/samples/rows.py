"""Interleave columns into rows."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fitd.numerics.compiler import Floats, Ints, kernel
from fitd.numerics.layout import WEIGHT
from fitd.samples.columns import Column
from fitd.samples.values import Array

FEW_CELLS = (
    8192  # up to here a pass for each column stays in the cache, and is quicker than planning one pass
)
_BLOCK_CELLS = 512
_AHEAD = 128  # rows
_LINE = 8  # floats in a line of the cache


def for_each_row(column: Column, lengths: Ints | None) -> Array:
    return column.numbers if lengths is None or column.lengths else column.numbers.repeat(lengths)


def interleave(
    width: int, weight: float, columns: list[tuple[int, Column]], records: int, lengths: Ints | None
) -> Floats:
    """Each column has a place, and a number for each record or row. Other places hold 0, or the weight."""
    count = records if lengths is None else int(lengths[0] if records == 1 else lengths.sum())
    if count * width <= FEW_CELLS:
        rows = np.zeros((count, width))
        rows[:, WEIGHT] = weight
        for place, column in columns:
            rows[:, place] = column.numbers if records == 1 else for_each_row(column, lengths)
        return rows
    rows, constants = np.empty((count, width)), np.array([0.0, weight])
    plan = [(constants.ctypes.data, 0, 0)] * width
    plan[WEIGHT] = (plan[0][0] + constants.itemsize, 0, 0)
    floats = [
        np.asarray(column.numbers, np.float64) for _, column in columns
    ]  # held until the kernel is done
    for (place, column), numbers in zip(columns, floats, strict=True):
        is_by_row, address, step = lengths is None or column.lengths, numbers.ctypes.data, numbers.strides[0]
        assert len(numbers) == (count if is_by_row else records)
        plan[place] = (address, step, 0) if is_by_row else (address, 0, step)
    _gather(rows, np.array(plan), np.array([count]) if lengths is None else lengths.cumsum())
    return rows


def warm_up_rows() -> None:
    interleave(1, 1.0, [], FEW_CELLS + 1, None)


@intrinsic  # type: ignore[untyped-decorator]
def _float_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.get_value_type(types.float64).as_pointer())
        return builder.load(pointer, align=1)

    return types.float64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, address: Any) -> Any:
    """Only a hint, so any address will do."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = [builder.inttoptr(values[0], cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(types.int64), generate


@kernel
def _gather(rows: Floats, plan: Ints, stops: Ints) -> None:
    """For each place, the plan has an address and its steps for a row and for a record.

    By address, one compiled kernel takes any number of columns, however they are strided.
    """
    start, width = 0, len(plan)
    size = max(2, _BLOCK_CELLS // width // _LINE) * _LINE
    for record in range(len(stops)):
        for first in range(start, stops[record], size):
            block = rows[first : min(first + size, stops[record])]
            coming = np.int64(block.ctypes.data) + _AHEAD * rows.strides[0]
            for place in range(width):
                step = plan[place, 1]
                address = plan[place, 0] + first * step + record * plan[place, 2]
                # The processor can't foresee so many streams. Columns of one array take its rows in turn.
                for row in range(0, len(block), _LINE):
                    _prefetch(address + (row + _AHEAD + place % _LINE) * step)
                    _prefetch(coming + (place * size + row) * rows.itemsize)
                for row in range(len(block)):
                    block[row, place] = _float_at(address + row * step)
        start = stops[record]
