"""Make a record of what a Python program has at hand: a map of arrays or numbers, or a data frame."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd.samples.fields import Record

PLAIN = frozenset([float, int, np.float64])
_AS_THEY_ARE = PLAIN | {np.ndarray}


def as_record(data: Any) -> Record:
    if type(data) is dict and _AS_THEY_ARE.issuperset(map(type, data.values())):
        return data.copy()
    if isinstance(data, Mapping):
        return {name: _field(value) for name, value in data.items()}
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if hasattr(data, "columns"):
        return {name: np.asarray(data[name]) for name in getattr(data, "column_names", data.columns)}
    raise TypeError(f"give a map of fields, a list of maps or a data frame, not {type(data).__name__}")


def _field(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE or isinstance(value, np.generic):
        return value
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.float64), math.nan)
    return np.asarray(value) if isinstance(value, range) or hasattr(value, "__array__") else value
