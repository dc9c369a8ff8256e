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


class Unreadable(ValueError):
    """A value that spoils its whole record, and not just one row."""


class Column(NamedTuple):
    """One field of many records."""

    singles: Array  # one a record; NaN where it has a batch or no number
    batches: dict[int, Array]
    faults: dict[int, str]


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
    if values and isinstance(values[0], np.ndarray):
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


def read_column(values: list[Any], reading: Reading, dtype: np.dtype[Any] | None) -> Column:
    if (singles := reading.all_at_once(values)) is not None:
        return Column(singles, {}, {})
    numbers: list[float | complex] = []
    batches, faults = {}, {}
    for record, value in enumerate(values):
        if type(value) is not float:
            try:
                value = unpack(value, dtype)
                if isinstance(value, Unreadable):
                    raise value
                if type(value) in (list, tuple, np.ndarray):  # not isinstance: a msgpack ExtType is a tuple
                    batches[record], value = _read_batch(value, reading), math.nan
            except Unreadable as error:
                faults[record], value = str(error), math.nan
        numbers.append(reading.one(value))
    return Column(np.array(numbers), batches, faults)


def _read_batch(values: Any, reading: Reading) -> Array:
    if isinstance(values, np.ndarray):
        if sum(length != 1 for length in values.shape) > 1:
            raise Unreadable(f"has the shape {values.shape}: name one column of it, as in [:,0]")
        values = values.reshape(-1)
    if (numbers := reading.all_at_once(values)) is not None:
        return numbers
    if len(values) and isinstance(values[0], list):
        raise Unreadable("is an array of arrays: name one column of it, as in [:,0]")
    return np.array([reading.one(value) for value in values])


def brief(value: object) -> str:
    """A value from outside, short and free of control characters."""
    return _BRIEF.repr(value)
