"""Hand kernels a named tuple as one pointer.

numba passes a tuple of arrays as dozens of separate words, at every call between kernels. By pointer, the
same code compiles in a fraction of the time, and both Python and kernels call it faster.
"""

import hashlib
import struct
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

Fields = TypeVar("Fields", bound=tuple[Any, ...])

_WORD = ir.IntType(64)


class _PointerType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields  # name: (first word, type)
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}")


class _Pointer:
    __slots__ = ("_numba_type_", "address", "fields", "words")

    def __init__(self, fields: Any) -> None:
        words: list[int] = []
        self._numba_type_ = _flatten(fields, words)
        self.fields, self.words = fields, np.array(words, np.int64)  # both must outlive the address
        self.address = self.words.ctypes.data


def by_pointer(fields: Fields) -> Fields:
    """For kernels only. The fields are numbers, contiguous arrays, and named tuples of those."""
    return cast(Fields, _Pointer(fields))


def _flatten(fields: Any, words: list[int]) -> _PointerType:
    start, places = len(words), []
    for value in fields:
        place = len(words) - start
        if isinstance(value, np.ndarray):
            assert value.flags.c_contiguous
            words += value.ctypes.data, *value.shape
            places.append((place, _array_type(value.dtype, value.ndim)))
        elif isinstance(value, tuple):
            places.append((place, _flatten(value, words)))
        elif isinstance(value, int):
            words.append(value)
            places.append((place, types.boolean if isinstance(value, bool) else types.int64))
        else:
            words += struct.unpack("2q", struct.pack("2d", value.real, value.imag))
            places.append((place, types.complex128 if isinstance(value, complex) else types.float64))
    return _pointer_type(type(fields).__name__, fields._fields, tuple(places))


# numba takes far longer to name a type than fitd to set up a fit.


@cache
def _array_type(dtype: np.dtype[Any], axes: int) -> Any:
    return types.Array(numba.from_dtype(dtype), axes, "C")


@cache
def _pointer_type(name: str, names: tuple[str, ...], places: tuple[tuple[int, Any], ...]) -> _PointerType:
    return _PointerType(name, dict(zip(names, places, strict=True)))


register_model(_PointerType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@unbox(_PointerType)  # type: ignore[untyped-decorator]
def _unbox(kind: _PointerType, instance: Any, unboxing: Any) -> Any:
    address = unboxing.pyapi.object_getattr_string(instance, "address")
    pointer = unboxing.builder.bitcast(unboxing.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    unboxing.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _FieldTyper(AttributeTemplate):  # type: ignore[misc]
    key = _PointerType

    def generic_resolve(self, kind: _PointerType, name: str) -> Any:
        return kind.fields[name][1] if name in kind.fields else None


@lower_getattr_generic(_PointerType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, kind: _PointerType, pointer: Any, name: str) -> Any:
    place, field = kind.fields[name]

    def read(word: int, as_type: Any) -> Any:
        value = builder.load(
            builder.bitcast(builder.gep(pointer, [_WORD(place + word)]), as_type.as_pointer())
        )
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so loops read it once
        return value

    if isinstance(field, _PointerType):
        return builder.gep(pointer, [_WORD(place)])
    if isinstance(field, types.Boolean):
        return builder.trunc(read(0, _WORD), ir.IntType(1))
    if not isinstance(field, types.Array):
        return read(0, context.get_value_type(field))
    item = context.get_data_type(field.dtype)
    shape, strides = (
        [read(1 + axis, _WORD) for axis in range(field.ndim)],
        [_WORD(context.get_abi_sizeof(item))],
    )
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field)(context, builder)
    data = read(0, item.as_pointer())
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
