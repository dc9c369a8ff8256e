"""Recordings: messages as they were received, in a stream of msgpack values. See docs/recordings.md."""

import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack

from fitd_client.wire import topic_and_payload

VERSION = 1
DECODING = ("format", "framing", "dtype", "columns", "sequence")  # what the header may say of an input

_MAGIC: bytes = msgpack.packb("fitd recording")
# The start of the msgpack array [checksum of the body, checksum of its length, body], at full width.
# The length has its own, or damage to it would look like a cut.
_HEAD = struct.Struct(">2sIcIcI")


class Message(NamedTuple):
    arrival_ns: int
    input: str
    frames: list[bytes]

    def topic_and_payload(self) -> tuple[bytes, bytes]:
        """As the daemon hands them to an input."""
        return topic_and_payload(self.frames)


def is_recording(path: Path) -> bool:
    """A pipe never is, as a look would use up its start."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
    return bool(start) and _MAGIC.startswith(start)


def _head(checksum: int, length: int) -> bytes:
    return _HEAD.pack(b"\x93\xce", checksum, b"\xce", zlib.crc32(length.to_bytes(4)), b"\xc6", length)


class Recorder:
    """Writes one to an open file."""

    def __init__(self, file: BinaryIO, inputs: Mapping[str, Mapping[str, Any]]) -> None:
        self._file, self._pack, self._checksum = file, msgpack.Packer().pack, 0
        file.write(_MAGIC + self._pack(VERSION))
        self._append({"inputs": inputs})
        file.flush()

    def add(self, message: Message) -> None:
        self._append(message)

    def finish(self) -> None:
        self._append(None)
        self._file.flush()
        os.fsync(self._file.fileno())

    def _append(self, value: object) -> None:
        body = self._pack(value)
        self._checksum = zlib.crc32(body, self._checksum)
        self._file.write(_head(self._checksum, len(body)) + body)


class Recording:
    """Iterates over the messages, as often as wanted. Damage raises ValueError once it is reached."""

    def __init__(self, path: Path, label: str = "") -> None:
        self.path, self._label = path, label or str(path)
        self.fraction = 0.0  # of the file, read so far
        self._count, self._is_cut = 0, False
        header: Any = next(self._values(), {"inputs": {}})
        inputs = header.get("inputs") if isinstance(header, dict) else None
        if not isinstance(inputs, dict) or not all(isinstance(each, dict) for each in inputs.values()):
            raise self._damage(len(_MAGIC) + 1)
        self.inputs: dict[str, dict[str, Any]] = {
            name: {option: given[option] for option in DECODING if given.get(option)}
            for name, given in inputs.items()
        }

    def __iter__(self) -> Iterator[Message]:
        values = self._values()
        next(values, None)
        for value in values:
            match value:
                case [int(arrival), str(name), [_, *_] as frames] if name in self.inputs and set(
                    map(type, frames)
                ) == {bytes}:
                    self._count += 1
                    yield Message(arrival, name, list(frames))
                case _:
                    raise ValueError(
                        f"{self._label}: item {self._count + 1:,} is not a message of its inputs"
                    )

    def notes(self) -> list[str]:
        """What a reader should be told, once all has been read."""
        cut = f"{self._label} was cut short, or is still being written: it ends after message {self._count:,}"
        return [cut] if self._is_cut else []

    def _values(self) -> Iterator[Any]:
        self._count, self._is_cut = 0, False
        with self.path.open("rb") as file:
            size, checksum = os.fstat(file.fileno()).st_size, 0  # what is written later is not read
            self._check_start(file.read(len(_MAGIC) + 1))
            place = file.tell()
            while place + _HEAD.size <= size:
                last = file.read(_HEAD.size)
                _, wanted, _, _, _, length = _HEAD.unpack(last)
                if is_sound := last == _head(wanted, length):
                    if place + _HEAD.size + length > size:
                        break
                    checksum = zlib.crc32(last := file.read(length), checksum)
                if not is_sound or checksum != wanted:
                    if _ends_in_zeros(last, file):
                        break
                    raise self._damage(place)
                try:
                    value = msgpack.unpackb(last)
                except (ValueError, TypeError):
                    raise self._damage(place) from None
                place += _HEAD.size + length
                self.fraction = place / size
                if value is None:
                    if place < size:
                        raise self._damage(place)
                    return
                yield value
        self._is_cut, self.fraction = True, 1.0

    def _check_start(self, start: bytes) -> None:
        if not _MAGIC.startswith(start[: len(_MAGIC)]):
            raise ValueError(f"{self._label} is not a fitd recording")
        if (version := start[len(_MAGIC) :]) and version[0] != VERSION:
            advice = "upgrade fitd" if VERSION < version[0] < 128 else "it is damaged"
            raise ValueError(
                f"{self._label} is a recording of format {version[0]}, and this fitd reads {VERSION}: {advice}"
            )

    def _damage(self, place: int) -> ValueError:
        return ValueError(
            f"{self._label} is damaged at byte {place}, after message {self._count:,}. "
            f"What comes before is sound: `head -c {place}` copies it"
        )


def _ends_in_zeros(last: bytes, file: BinaryIO) -> bool:
    """After a power cut, a file system may give zeros for what it had not yet written."""
    return last.endswith(b"\0") and not any(
        part.strip(b"\0") for part in iter(partial(file.read, 2**20), b"")
    )
