"""Pack results as msgpack. A solved regression's fields always have one shape, so a kernel packs those."""

import re

import msgpack
import msgspec
import numpy as np

from fitd.models.base import HEADER_FIELDS, Fields
from fitd.models.regression import RegressionReader
from fitd.numerics.answers import DEGREE, RANK, VERDICT, make_answers
from fitd.numerics.compiler import Floats
from fitd.numerics.elimination import SOLVED
from fitd.numerics.layout import Layout
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.numerics.stencil import FLOAT_BYTES, UNUSUAL, Pattern, fill_in

_PACKED = "packed fields"  # in place of a model's fields: the start of the whole map, and their bytes
_TRACER = 0x70FF_FFFF << 32  # the bits of a float that no text holds, as UTF-8 has no byte FF
_PACKED_TRACER = re.compile(rb"\xcb\x70\xff\xff\xff(....)", re.DOTALL)

_encode = msgspec.msgpack.Encoder(enc_hook=lambda value: value.tolist()).encode  # numpy's arrays and numbers


def pack(result: Fields) -> bytes:
    """This uses the result up."""
    if packed := result.pop(_PACKED, None):
        return b"".join((packed[0], _encode(result)[1:], packed[1]))
    return _encode(result)


class Stencil:
    """Reads like its reader, but only `pack` can use the fields.

    It learns their shape by having the reader lay out numbered tracers, and finding those in the bytes.
    """

    def __init__(self, reader: RegressionReader, layout: Layout, unwanted: list[str]) -> None:
        answers, count, rank = make_answers(layout, 1, True), 0, len(reader.names)
        for part in answers:
            part.view(np.int64).flat[:] = _TRACER + count + np.arange(part.size)
            count += part.size
        answers.numbers[0, [VERDICT, RANK, DEGREE]] = SOLVED, rank, layout.degree
        fields = reader.fields(True, *(part[0].tolist() for part in answers)) or {}
        self._reader, self._status = reader, fields.pop("status")
        pairs = [_encode(name) + _encode(value) for name, value in fields.items() if name not in unwanted]
        self._start = msgpack.Packer().pack_map_header(len(HEADER_FIELDS) + len(pairs))
        pieces = _PACKED_TRACER.split(b"".join(pairs))
        text = np.array(bytearray().join(pieces[::2]))
        gaps = np.cumsum([len(piece) for piece in pieces[:-1:2]], dtype=np.int64)
        sources = np.array([int.from_bytes(piece) for piece in pieces[1::2]], np.int64)
        self._pattern = by_pointer(Pattern(text, gaps, sources, rank, layout.degree))
        self._size = len(text) + FLOAT_BYTES * len(gaps)

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        answers = self._reader.solve(readings, True)
        texts, lengths = np.empty((len(ready), self._size), np.uint8), np.empty(len(ready), np.int64)
        fill_in(self._pattern, *answers, texts, lengths)
        text = texts.tobytes()
        found: list[Fields | None] = []
        for i, length in enumerate(lengths.tolist()):
            if ready[i] and length != UNUSUAL:
                start = i * self._size
                found.append({"status": self._status, _PACKED: (self._start, text[start : start + length])})
            else:
                found.append(self._reader.fields(ready[i], *(part[i].tolist() for part in answers)))
        return found
