"""The checkpoint file: a line that names the format, a CRC-32, and the fits as msgpack."""

import os
import time
import zlib
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

_MAGIC, _FORMAT = b"fitd checkpoint ", 1
_ARRAY = 1  # the msgpack extension type of [dtype, shape, bytes]


class Damaged(Exception):
    pass


def write_checkpoint(path: Path, fits: dict[str, Any]) -> None:
    """Replace the file in one step, so that a crash leaves the old one or the new."""
    body = msgpack.packb({"saved": time.time(), "fits": fits}, default=_pack_array)
    draft = path.with_suffix(".new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines([b"%s%d\n" % (_MAGIC, _FORMAT), zlib.crc32(body).to_bytes(4), body])
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_checkpoint(path: Path) -> tuple[float, dict[str, Any]]:
    """When it was saved, and the fits."""
    head, _, rest = path.read_bytes().partition(b"\n")
    version = head.removeprefix(_MAGIC)
    if not (head.startswith(_MAGIC) and version.isdigit()):
        raise Damaged("it is not a checkpoint")
    if int(version) > _FORMAT:
        raise ValueError(
            f"{path} is from a later fitd (format {int(version)}): upgrade, or move the file away"
        )
    if zlib.crc32(memoryview(rest)[4:]).to_bytes(4) != rest[:4]:
        raise Damaged("its checksum is wrong")
    saved = msgpack.unpackb(memoryview(rest)[4:], ext_hook=_unpack_array)
    return saved["saved"], saved["fits"]


def _pack_array(array: Any) -> msgpack.ExtType:
    return msgpack.ExtType(_ARRAY, msgpack.packb([array.dtype.str, array.shape, array.tobytes()]))


def _unpack_array(code: int, data: bytes) -> Any:
    dtype, shape, contents = msgpack.unpackb(data)
    return np.frombuffer(contents, dtype).reshape(shape)
