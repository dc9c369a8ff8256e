"""Count the values in msgpack without building them."""

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import kernel

# By first byte, from 0xc0: the bytes of the length, and the further bytes that are always there.
_LENGTH = np.array([0, 0, 0, 0, 1, 2, 4, 1, 2, 4] + [0] * 15 + [1, 2, 4, 2, 4, 2, 4])
_FIXED = np.array([0] * 7 + [1, 1, 1, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17] + [0] * 7)


@kernel
def count_values(data: NDArray[np.uint8], most: int) -> int:
    """Stops once the count is beyond `most`. Returns -1 if the data ends before its values do."""
    place, seen, declared = 0, 0, 1
    while seen < declared <= most:
        if place >= len(data):
            return -1
        first = np.int64(data[place])
        place, seen = place + 1, seen + 1
        if 0x80 <= first < 0xA0:
            declared += int(first & 15) * (2 if first < 0x90 else 1)
        elif 0xA0 <= first < 0xC0:
            place += int(first & 31)
        elif 0xC0 <= first < 0xE0:
            length = 0
            for _ in range(min(_LENGTH[first - 0xC0], len(data) - place)):
                length, place = 256 * length + int(np.int64(data[place])), place + 1
            if first >= 0xDC:
                declared += length * (2 if first >= 0xDE else 1)
            else:
                place += length + _FIXED[first - 0xC0]
        if declared - seen > len(data) - place:
            return -1
    return declared
