"""The checkpoint file: a line that names the format, the arrays' bytes, a msgpack index, and a CRC-32."""

import math
import os
import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

_MAGIC, _FORMAT = b"fitd checkpoint ", 2
_ARRAY = 1  # the msgpack extension type of [dtype, shape, offset in the file]
_DTYPES = ("|b1", "<i8", "<f8", "<c16")
_PLACE_BYTES, _CRC_BYTES = 8, 4  # the file ends with the index's offset, and the CRC of all before the CRC
_ITEMS_A_TURN = 64  # msgpack holds the interpreter's lock, so a long list is packed in parts


class Damaged(Exception):
    pass


class Draft:
    """A checkpoint that is written a fit at a time. Each call blocks, and is meant for a thread."""

    def __init__(self, path: Path) -> None:
        self._file = open(path, "wb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
        self._packer = msgpack.Packer(default=self._write_array)
        self._index: list[bytes] = []
        self._fits = self._size = self._crc = 0
        self._write(b"%s%d\n" % (_MAGIC, _FORMAT))

    def add(self, name: str, state: dict[str, Any]) -> None:
        self._index += [self._packer.pack(name), *self._parts(state)]
        self._fits += 1

    def finish(self) -> None:
        pack, place = self._packer, self._size
        self._write(pack.pack_array_header(2) + pack.pack(time.time()) + pack.pack_map_header(self._fits))
        for part in [*self._index, place.to_bytes(_PLACE_BYTES)]:
            self._write(part)
        self._file.write(self._crc.to_bytes(_CRC_BYTES))
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _parts(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, dict):
            yield self._packer.pack_map_header(len(value))
            for name, item in value.items():
                yield self._packer.pack(name)
                yield from self._parts(item)
        elif isinstance(value, list):
            yield self._packer.pack_array_header(len(value))
            for start in range(0, len(value), _ITEMS_A_TURN):
                yield b"".join(map(self._packer.pack, value[start : start + _ITEMS_A_TURN]))
                os.sched_yield()  # gives up the interpreter's lock too
        else:
            yield self._packer.pack(value)

    def _write_array(self, array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        dtype = array.dtype.newbyteorder("<")
        if dtype.str not in _DTYPES:
            raise TypeError(f"a checkpoint can't hold an array of {dtype}")
        entry = msgpack.packb([dtype.str, array.shape, self._size])
        self._write(np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data)
        return msgpack.ExtType(_ARRAY, entry)

    def _write(self, data: bytes | memoryview) -> None:
        """For a large buffer, both calls let other threads run."""
        self._size += self._file.write(data)
        self._crc = zlib.crc32(data, self._crc)


def read_checkpoint(path: Path) -> tuple[float, dict[str, Any]]:
    """When it was saved, and the fits."""
    contents = path.read_bytes()
    body = memoryview(contents)[:-_CRC_BYTES]
    version = contents[:32].partition(b"\n")[0].removeprefix(_MAGIC)
    if not (contents.startswith(_MAGIC) and version.isdigit()):
        raise Damaged("it is not a checkpoint")
    if zlib.crc32(body).to_bytes(_CRC_BYTES) != contents[-_CRC_BYTES:]:
        raise Damaged("its checksum is wrong")
    if int(version) > _FORMAT:  # after the checksum, so that one wrong bit can't stop a start
        raise ValueError(
            f"{path} is from a later fitd (format {int(version)}): upgrade, or move the file away"
        )
    try:
        return _read_index(body)
    except (ValueError, TypeError, OverflowError) as error:
        raise Damaged(f"its index can't be read: {error!r}") from None


def _read_index(body: memoryview) -> tuple[float, dict[str, Any]]:
    place = int.from_bytes(body[-_PLACE_BYTES:])
    saved_at, fits = msgpack.unpackb(body[place:-_PLACE_BYTES], ext_hook=partial(_read_array, body[:place]))
    if not (math.isfinite(saved_at) and isinstance(fits, dict)):
        raise ValueError("it is not a time and a map")
    return saved_at, fits


def _read_array(arrays: memoryview, code: int, entry: bytes) -> Any:
    dtype, shape, offset = msgpack.unpackb(entry)
    if code != _ARRAY or dtype not in _DTYPES or not all(type(n) is int and n >= 0 for n in shape):
        raise ValueError("an array is of no known kind")
    # The copy is aligned and writable, as kernels expect, and doesn't keep the whole file in memory.
    return np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape).copy()
