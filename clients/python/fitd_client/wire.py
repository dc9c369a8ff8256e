"""The frames that fitd and its clients exchange."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

PROTOCOL_VERSION = 1


def result_topic(fit: str, key: str) -> bytes:
    """The first frame of a result."""
    return f"fit/{fit}/{key}/".encode()


def result_prefix(fit: str | None, key: str | None) -> bytes:
    """The narrowest subscription that holds these results. It can hold others: key `a/b` starts like `a`."""
    if fit is None:
        return b"fit/"
    return f"fit/{fit}/".encode() if key is None else result_topic(fit, key)


def pack(payload: object) -> bytes:
    """Encode as msgpack, with numpy values and dates too."""
    frame: bytes = msgpack.packb(payload, default=_packable)
    return frame


def unpack_map(frame: bytes) -> dict[str, Any] | None:
    """The map in a frame, or None if it holds anything else."""
    try:
        value = msgpack.unpackb(frame)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _packable(value: object) -> object:
    if hasattr(value, "to_datetime64"):  # pandas keeps nanoseconds that datetime drops
        value = value.to_datetime64()
    match value:
        case np.datetime64():
            nanoseconds = value.astype("datetime64[ns]").item()
            return None if nanoseconds is None else msgpack.Timestamp.from_unix_nano(nanoseconds)
        case datetime():
            return msgpack.Timestamp.from_datetime(value if value.tzinfo else value.replace(tzinfo=UTC))
        case date():
            return _packable(datetime(value.year, value.month, value.day))
        case np.timedelta64():
            return float(value / np.timedelta64(1, "s"))
        case np.floating():
            return float(value)
        case np.integer() | np.bool_():
            return value.item()
        case np.ma.MaskedArray():
            return value.tolist()
        case Mapping():
            return dict(value)
        case int():
            raise ValueError(f"cannot send {value}: msgpack integers have 64 bits")
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return _packable_array(np.asarray(value))
    raise TypeError(f"cannot send a {type(value).__name__}: use real numbers, text, dates, arrays or maps")


def _packable_array(array: NDArray[Any]) -> object:
    if array.ndim == 0:
        item = array[()]
        return _packable(item) if isinstance(item, np.generic) and array.dtype.kind != "U" else item
    if array.dtype.kind not in "biuf":
        return list(array)
    # The msgpack-numpy convention, whose keys are binary.
    return {
        b"nd": True,
        b"type": array.dtype.str,
        b"kind": b"",
        b"shape": array.shape,
        b"data": array.tobytes(),
    }
