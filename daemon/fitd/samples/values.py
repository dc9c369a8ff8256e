"""What a field may hold: a number, or a batch of them."""

import math
import reprlib
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_MOST_EMPTY = 64  # rows of an array that holds nothing, which cost their sender nothing
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 80, 2


class _Absent:
    def __repr__(self) -> str:
        return "missing"


ABSENT = _Absent()  # the value of a field that a record lacks
_NO_NUMBERS = frozenset([np.ndarray, bytes, list, dict, str, _Absent])


class Unreadable(ValueError):
    """A value that spoils its whole record, and not just one row."""


def unpack(value: object, dtype: np.dtype[Any] | None) -> Any:
    """An array for bare bytes or a msgpack-numpy map; anything else as it is."""
    if isinstance(value, bytes):
        if dtype is None:
            raise Unreadable("is bare bytes: give the input a `dtype`")
        return from_bytes(value, dtype)
    if isinstance(value, dict) and b"nd" in value:
        try:
            numbers = from_bytes(value[b"data"], numeric_dtype(value[b"type"]))
            if not value[b"nd"]:
                return numbers.item()
            numbers = numbers.reshape(value[b"shape"])
            if not numbers.size and math.prod(filter(None, numbers.shape)) > _MOST_EMPTY:
                raise ValueError(f"it has the shape {numbers.shape} and no data")
            return numbers
        except (KeyError, TypeError, ValueError) as error:
            raise Unreadable(f"is not a msgpack-numpy array of numbers ({error})") from None
    return value


def numeric_dtype(name: Any) -> np.dtype[Any]:
    try:
        dtype = np.dtype(name) if isinstance(name, str) and len(name) < 12 else None
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.kind not in "biuf":
        raise ValueError(f'give a type of real number such as "float32" or ">i2", not {brief(name)}')
    return dtype


def from_bytes(data: bytes, dtype: np.dtype[Any], columns: int = 1) -> Array:
    if len(data) % (size := dtype.itemsize * columns):
        raise Unreadable(f"has {len(data)} bytes, which is not a whole number of {size}-byte samples")
    return np.frombuffer(data, dtype)


def to_number(value: Any) -> float:
    """NaN for anything that is not a number or numeric text."""
    try:
        return math.nan if isinstance(value, bytes | np.ndarray) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def plain_numbers(values: Sequence[Any] | Array) -> Array | None:
    """The quick way, where all values are numbers already."""
    if isinstance(values, np.ndarray):
        return values if values.dtype.kind in "biuf" else None
    if values and type(values[0]) in _NO_NUMBERS:
        return None
    try:
        return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (struct.error, OverflowError):
        return None


class Reading(NamedTuple):
    """How values of one kind become numbers."""

    all_at_once: Callable[[Sequence[Any] | Array], Array | None]
    one: Callable[[Any], float | complex]


NUMBERS = Reading(plain_numbers, to_number)


def brief(value: object) -> str:
    """A value from outside, short and free of control characters."""
    return _BRIEF.repr(value)
