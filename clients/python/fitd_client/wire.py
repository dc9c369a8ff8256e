"""The frames that fitd and its clients exchange."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

PROTOCOL_VERSION = 1
_ARRIVAL = re.compile(rb"fitd\.arrival=(\d{1,19})")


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
    if type(value) is np.ndarray:
        return _packable_array(value)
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


def stated_arrival(frames: Sequence[bytes]) -> int | None:
    """The time of arrival in ns, if the third frame states one."""
    if len(frames) < 3 or not (found := _ARRIVAL.fullmatch(frames[2])):
        return None
    return int(found[1])


def with_arrival(frames: list[bytes], arrival_ns: int) -> list[bytes]:
    """The same message, stating its arrival. An empty second frame then stands for none."""
    if stated_arrival(frames) is not None or frames[1:2] == [b""]:
        return frames
    return [frames[0], frames[1] if frames[1:] else b"", b"fitd.arrival=%d" % arrival_ns, *frames[2:]]


def topic_and_payload(frames: Sequence[bytes]) -> tuple[bytes, bytes]:
    is_lone = len(frames) == 1 or (not frames[1] and stated_arrival(frames) is not None)
    return (b"", frames[0]) if is_lone else (frames[0], frames[1])
