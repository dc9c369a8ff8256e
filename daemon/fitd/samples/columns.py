"""One field of many records, as numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from operator import attrgetter, itemgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from fitd.samples.values import ABSENT, Array, Reading, Unreadable, numeric_dtype, unpack

_NONE: Mapping[int, Any] = MappingProxyType({})
_DESCRIBED = itemgetter(b"nd", b"type", b"shape", b"data")  # of a msgpack-numpy array


@dataclass(slots=True)
class Column:
    """Where every record has a batch of one kind, `numbers` holds them end to end, and `lengths` is set."""

    numbers: Array  # else one a record: NaN where it has a batch or no number
    lengths: list[int] | None
    batches: Mapping[int, Array]  # by record, if they are not in `numbers`
    faults: Mapping[int, str]

    def apart(self) -> "Column":
        """With one number a record."""
        if self.lengths is None:
            return self
        parts = [self.numbers[start:stop] for start, stop in pairwise(accumulate(self.lengths, initial=0))]
        return Column(np.full(len(parts), math.nan), None, dict(enumerate(parts)), _NONE)


def plain_column(numbers: Array, lengths: list[int] | None = None) -> Column:
    return Column(numbers, lengths, _NONE, _NONE)


def read_column(values: list[Any], reading: Reading, dtype: np.dtype[Any] | None) -> Column:
    if (numbers := reading.all_at_once(values)) is not None:
        return Column(numbers, None, _NONE, _NONE)
    join = _JOINS.get(kind := type(values[0]))
    if join and (len(values) == 1 or set(map(type, values)) == {kind}) and (joined := join(values, dtype)):
        if (numbers := reading.all_at_once(joined[0])) is not None:
            return Column(numbers, joined[1], _NONE, _NONE)
    return _read_each(values, reading, dtype)


def _read_each(values: list[Any], reading: Reading, dtype: np.dtype[Any] | None) -> Column:
    numbers = [math.nan if value is ABSENT else value for value in values]
    batches, faults = {}, {}
    for record in [record for record, value in enumerate(numbers) if type(value) not in (float, int)]:
        value, numbers[record] = numbers[record], math.nan
        try:
            value = unpack(value, dtype)
            if isinstance(value, Unreadable):
                raise value
            if type(value) in (list, tuple, np.ndarray):  # not isinstance: a msgpack ExtType is a tuple
                batches[record] = _read_batch(value, reading)
            else:
                numbers[record] = value
        except Unreadable as error:
            faults[record] = str(error)
    return Column(_read_all(numbers, reading), None, batches, faults)


def _read_batch(values: Any, reading: Reading) -> Array:
    if isinstance(values, np.ndarray):
        if sum(length != 1 for length in values.shape) > 1:
            raise Unreadable(f"has the shape {values.shape}: name one column of it, as in [:,0]")
        values = values.reshape(-1)
    if len(values) and isinstance(values[0], list):
        raise Unreadable("is an array of arrays: name one column of it, as in [:,0]")
    return _read_all(values, reading)


def _read_all(values: Any, reading: Reading) -> Array:
    numbers = reading.all_at_once(values)
    return np.array(list(map(reading.one, values))) if numbers is None else numbers


# Each of these gives batches end to end, and their lengths; or None, if any batch is out of the ordinary.
_Joined = tuple[Any, list[int]] | None


def _join_bytes(values: Any, dtype: np.dtype[Any] | None) -> _Joined:
    if dtype is None:
        return None
    data, size = b"".join(values), dtype.itemsize
    lengths = [len(value) // size for value in values]
    return (np.frombuffer(data, dtype), lengths) if sum(lengths) * size == len(data) else None


def _join_described(values: list[Any], _: object) -> _Joined:
    try:
        are_arrays, names, shapes, data = zip(*map(_DESCRIBED, values), strict=True)
        if not (all(are_arrays) and len(set(names)) == 1 and set(map(type, data)) == {bytes}):
            return None
        joined = _join_bytes(data, numeric_dtype(names[0]))
    except (KeyError, TypeError, ValueError):
        return None
    are_flat = joined and list(shapes) == [[length] for length in joined[1]]
    return joined if are_flat and set(map(type, chain.from_iterable(shapes))) == {int} else None


def _join_lists(values: list[Any], _: object) -> _Joined:
    return values[0] if len(values) == 1 else list(chain.from_iterable(values)), list(map(len, values))


def _join_arrays(values: list[Any], _: object) -> _Joined:
    if values[0].ndim != 1:
        return None
    if len(values) == 1:
        return values[0], [len(values[0])]
    are_alike = len(set(map(attrgetter("ndim", "dtype"), values))) == 1
    return (np.concatenate(values), list(map(len, values))) if are_alike else None


_JOINS: dict[type, Callable[[list[Any], np.dtype[Any] | None], _Joined]] = {
    bytes: _join_bytes,
    dict: _join_described,
    list: _join_lists,
    np.ndarray: _join_arrays,
}
