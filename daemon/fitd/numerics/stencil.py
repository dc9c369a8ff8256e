"""Write a regression's answers as msgpack, into the gaps of a text that is otherwise always the same."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.answers import DEGREE, RANK, VERDICT
from fitd.numerics.compiler import Floats, Ints, inner, kernel
from fitd.numerics.elimination import SOLVED

Bytes = NDArray[np.uint8]

UNUSUAL = -1  # the length for answers that don't fit the pattern
FLOAT_BYTES = 9
_NIL, _FLOAT = 0xC0, 0xCB


class Pattern(NamedTuple):
    text: Bytes
    gaps: Ints  # where in the text each number goes
    sources: Ints  # and its place in an answer's numbers, vectors and matrices, laid end to end
    rank: int
    degree: int


@kernel
def fill_in(
    pattern: Pattern, numbers: Floats, vectors: Floats, matrices: Floats, texts: Bytes, lengths: Ints
) -> None:
    for i in range(len(numbers)):
        verdict, rank, degree = numbers[i, VERDICT], numbers[i, RANK], numbers[i, DEGREE]
        lengths[i] = UNUSUAL
        if verdict == SOLVED and rank == pattern.rank and degree == pattern.degree:
            lengths[i] = _write(pattern, numbers[i], vectors[i], matrices[i], texts[i])


@inner
def _write(pattern: Pattern, numbers: Floats, vectors: Floats, matrices: Floats, text: Bytes) -> int:
    """An unknown number is nil. One in a vector or matrix may change other fields too, so it is unusual."""
    read = written = 0
    for gap in range(len(pattern.gaps)):
        written, read = _copy(pattern.text[read : pattern.gaps[gap]], text, written), pattern.gaps[gap]
        source = pattern.sources[gap] - len(numbers)
        if source < 0:
            value = numbers[source]
        else:
            value = vectors.flat[source] if source < vectors.size else matrices.flat[source - vectors.size]
        if math.isfinite(value):
            bits, place = np.float64(value).view(np.int64), text[written:]
            place[0] = _FLOAT
            for byte in range(8):
                place[8 - byte] = bits >> 8 * byte
            written += FLOAT_BYTES
        elif source < 0:
            text[written] = _NIL
            written += 1
        else:
            return UNUSUAL
    return _copy(pattern.text[read:], text, written)


@inner
def _copy(piece: Bytes, text: Bytes, start: int) -> int:
    place = text[start:]
    for i in range(len(piece)):
        place[i] = piece[i]
    return start + len(piece)
