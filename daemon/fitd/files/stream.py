"""A text file or a pipe, as blocks of whole lines."""

import codecs
import gzip
import io
import select
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from fitd.files.source import WHOLE, Slice

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 2**20
LONGEST_ROW = 2**26  # characters
_LEAST_SLICE = 3  # blocks, so that the first slice holds all of the head
_PATIENCE = 0.5  # seconds that a live pipe gets to fill the head


class TextStream:
    """A file starts afresh at each pass. A pipe has one pass, which begins with what `head` took."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path = path
        self._encoding = encoding
        self.rereadable = path != STANDARD_INPUT and path.is_file()
        self.fraction: float | None = None
        self._head: deque[str] = deque()
        self._rest = self._lines(WHOLE)
        self._is_zipped = path.suffix.lower() == ".gz"

    @property
    def most_slices(self) -> int:
        """In UTF-8, the byte of a line feed is part of no other character."""
        if not self.rereadable or self._is_zipped or self._encoding not in ("utf-8", "utf-8-sig"):
            return 1
        return max(1, self._path.stat().st_size // (_LEAST_SLICE * BLOCK_BYTES))

    def head(self, lines: int) -> str:
        """The top, longer at each call unless the file has ended: about this many lines, or what a pipe has."""
        deadline = None
        for block in self._rest:
            self._head.append(block)
            lines -= block.count("\n")
            deadline = deadline or time.monotonic() + _PATIENCE
            if lines <= 0 or sum(map(len, self._head)) > BLOCK_BYTES or not self._has_more_by(deadline):
                break
        return "".join(self._head)

    def blocks(self, part: Slice = WHOLE) -> Iterator[str]:
        """Every line ends in a line feed."""
        if self.rereadable:
            yield from self._lines(part)
        else:
            yield "".join(self._head)
            self._head.clear()
            yield from self._rest

    def _has_more_by(self, deadline: float) -> bool:
        wait = deadline - time.monotonic()
        return self.rereadable or (wait > 0 and bool(select.select([self._file], [], [], wait)[0]))

    def _lines(self, part: Slice) -> Iterator[str]:
        rest = ""
        for text in self._decoded(part):
            whole, line_end, begun = text.rpartition("\n")
            if line_end:
                yield f"{rest}{whole}\n"
                rest = ""
            if len(rest := rest + begun) > LONGEST_ROW:
                raise ValueError(f"has a line of over {LONGEST_ROW:,} characters")
        if rest:
            yield rest + "\n"

    def _decoded(self, part: Slice) -> Iterator[str]:
        try:
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(), True)
        except LookupError:
            raise ValueError(f"--encoding {self._encoding} is not a known text encoding") from None
        try:
            yield from map(decoder.decode, self._bytes() if part == WHOLE else self._bytes_of(part))
            yield decoder.decode(b"", final=True)
        except UnicodeError:
            raise ValueError(
                f"is not {self._encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, "
                "or give --encoding, such as cp1252 or utf-16, or --format"
                + ("" if self.rereadable else ". Parquet, WAV and recordings can't come from a pipe")
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"is not a whole gzip file: {error}") from None

    def _bytes(self) -> Iterator[bytes]:
        piped = self._path == STANDARD_INPUT
        size = self._path.stat().st_size if self.rereadable else 0
        # Unbuffered, so that a read of a pipe returns what is there.
        with io.FileIO(sys.stdin.fileno() if piped else self._path, closefd=not piped) as file:
            self._file = file
            reader = gzip.GzipFile(fileobj=file) if self._is_zipped else file
            while data := reader.read(BLOCK_BYTES):
                self.fraction = min(1.0, file.tell() / size) if size else None
                yield data

    def _bytes_of(self, part: Slice) -> Iterator[bytes]:
        """The lines that end in the slice's blocks, which are those of a whole pass."""
        with self._path.open("rb") as file:
            blocks = part.of(-(-self._path.stat().st_size // BLOCK_BYTES))
            file.seek(max(blocks.start - 1, 0) * BLOCK_BYTES)
            begun = _cut_at_last_line(file.read(BLOCK_BYTES))[1] if part.number else b""
            for block in blocks:
                data, begun = begun + file.read(BLOCK_BYTES), b""
                is_cut = block == blocks[-1] and part.number < part.among - 1
                yield _cut_at_last_line(data)[0] if is_cut else data


def _cut_at_last_line(data: bytes) -> tuple[bytes, bytes]:
    if not (end := data.rfind(b"\n") + 1):
        raise ValueError("has no line feed to cut it at")
    return data[:end], data[end:]
