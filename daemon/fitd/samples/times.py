"""Times as seconds in double-double, so that integer nanoseconds since 1970 lose nothing."""

import math
import re
from array import array
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any

import msgpack
import numpy as np

from fitd.numerics.clock import to_seconds
from fitd.samples.values import Array, Reading, plain_numbers, to_number
from fitd.time_units import PER_SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")  # the digits that datetime drops
_EXACT_INTEGERS = 2.0**53


@cache
def time_reading(unit: str) -> Reading:
    return Reading(
        partial(_all_at_once, per_second=PER_SECOND[unit]), partial(_one, per_second=PER_SECOND[unit])
    )


def _all_at_once(values: Sequence[Any] | Array, per_second: int) -> Array | None:
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        times = _split(values.astype(f"{values.dtype.kind}8[ns]").view(np.int64), 10**9)
        times[np.isnat(values)] = math.nan
        return times
    numbers = plain_numbers(values)
    if numbers is None or (per_second == 1 and numbers.dtype == np.float64):
        return numbers
    if not isinstance(values, np.ndarray) and (numbers >= _EXACT_INTEGERS).any():
        try:
            numbers = np.frombuffer(array("q", values), np.int64)
        except (TypeError, OverflowError):
            return None
    return _split(numbers, per_second)


def _split(numbers: Array, per_second: int) -> Array:
    times = numbers.astype(np.complex128)
    if numbers.dtype.kind in "iu" and numbers.itemsize == 8:
        times.real, times.imag = numbers >> 11 << 11, numbers & 2047  # each part fits a float
    to_seconds(times, float(per_second))
    return times


def _one(value: Any, per_second: int) -> complex:
    if isinstance(value, str):
        value = value.strip()
        if value[4:5] == "-" or "T" in value:
            return _parse_date(value)
        if value.isdecimal() and len(value) < 30:
            value = int(value)
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**64:
        return _ratio(int(value), per_second)
    if isinstance(value, msgpack.Timestamp):
        return _ratio(value.to_unix_nano(), 10**9)
    if isinstance(value, datetime) and value == value:  # pandas' NaT is a datetime that equals nothing
        return _since_epoch(value, getattr(value, "nanosecond", 0))
    if isinstance(value, np.datetime64):
        return _parse_date(str(value))
    number = to_number(value)
    if per_second == 1 or not math.isfinite(number):
        return number
    numerator, denominator = number.as_integer_ratio()
    return _ratio(numerator, denominator * per_second)


def _parse_date(text: str) -> complex:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    finer = _NANOSECONDS.search(text)
    return _since_epoch(moment, int(finer[1].ljust(3, "0")) if finer else 0)


def _since_epoch(moment: datetime, nanoseconds: int) -> complex:
    microseconds = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    return _ratio(microseconds * 1000 + nanoseconds, 10**9)


def _ratio(numerator: int, denominator: int) -> complex:
    high = numerator / denominator
    top, bottom = high.as_integer_ratio()
    return complex(high, (numerator * bottom - top * denominator) / (bottom * denominator))
