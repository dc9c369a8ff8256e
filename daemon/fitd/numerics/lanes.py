"""Eight floats side by side, and the fused multiply-add, for kernels.

LLVM won't vectorise a compensated sum by itself, since that reorders it. With this type a kernel states the
order. A processor with narrower registers takes the eight in turns, and gets the same bits.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fitd.numerics.compiler import Floats

LANES = 8
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


def aligned_zeros(*shape: int) -> Floats:
    """Its first lanes lie in one line of the processor's cache."""
    spare = np.zeros(math.prod(shape) + LANES)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start - LANES].reshape(shape)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(function: Callable[..., Any], instruction: str, operands: int) -> None:
    def typer(*kinds: Any) -> Any:
        return _lanes if all(kind == _lanes for kind in kinds) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)

    type_callable(function)(
        lambda context: (lambda a: typer(a)) if operands == 1 else (lambda a, b: typer(a, b))
    )
    lower_builtin(function, *[_lanes] * operands)(generate)


_define(operator.add, "fadd", 2)
_define(operator.sub, "fsub", 2)
_define(operator.mul, "fmul", 2)
_define(operator.neg, "fneg", 1)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    callable_in_kernels: Callable[..., Any] = intrinsic(definition)
    return callable_in_kernels


def _address(context: Any, builder: Any, kind: Any, table: Any, *place: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    first = cgutils.get_item_pointer(context, builder, kind, array, list(place))
    return builder.bitcast(first, _VECTOR.as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with one rounding, for floats or lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.fma.v{LANES}f64" if a == _lanes else "llvm.fma.f64"
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return a(a, a, a), generate


@_intrinsic
def load(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """table[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, table, *values[:3]), align=8)

    return _lanes(table, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """table[row, column : column + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, table, *values[:3]), align=8)

    return types.void(table, types.intp, types.intp, _lanes), generate


@_intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The same float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffled(builder, builder.insert_element(_VECTOR(None), values[0], _INDEX(0)), [0] * LANES)

    return _lanes(types.float64), generate


@_intrinsic
def fold(typing: Any, value: Any) -> Any:
    """The even lanes and the odd lanes, each twice over. Three rounds of folding and adding sum all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = [_shuffled(builder, values[0], [*range(odd, LANES, 2)] * 2) for odd in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_lanes, 2)(_lanes), generate


@_intrinsic
def first(typing: Any, value: Any) -> Any:
    """The float in lane 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], _INDEX(0))

    return types.float64(_lanes), generate


@_intrinsic
def copy_rows(typing: Any, source: Any, source_row: Any, target: Any, target_row: Any, count: Any) -> Any:
    """Between tables of one width, as the C library moves memory: the rows may overlap."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = context.get_constant(types.intp, 0)
        start, end = (
            _address(context, builder, signature.args[i], values[i], values[i + 1], zero) for i in (0, 2)
        )
        strides = context.make_array(source)(context, builder, values[0]).strides
        cgutils.raw_memmove(builder, end, start, values[4], builder.extract_value(strides, 0))

    return types.void(source, types.intp, target, types.intp, types.intp), generate
