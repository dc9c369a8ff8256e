"""The bounds on what a stream can make fitd hold."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from fitd.options import Options, Seconds

Count = Annotated[int, Field(ge=1)]

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?) *(?:([kmgt])(i?))?b")


def _parse_bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (match := _SIZE.fullmatch(value.strip().lower())):
        raise ValueError(f'give a number of bytes, or a size such as "512MB" or "2GiB", not {value!r}')
    power = " kmgt".index(match[2] or " ")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** power)


Bytes = Annotated[Count, BeforeValidator(_parse_bytes)]


class Limits(Options):
    max_keys: Count = 250_000
    """Keys in one fit. Beyond it, keys that are still warming up go first, then new ones are refused."""
    max_message_bytes: Bytes = 64 * 2**20
    """A larger payload is a bad message."""
    max_window_samples: Count = 10_000_000
    """Samples that one key's window keeps. Beyond it the oldest go, and results are truncated."""
    max_memory: Bytes = 4 * 2**30
    """The state of all fits. At it, warming keys go, new keys are refused, and the largest windows are cut."""
    forget_after: Seconds | None = None
    """Silence after which a key is removed. Unset: never."""

    @property
    def most_values(self) -> int:
        """In one decoded message. A value of one byte can take a hundred as an object."""
        return max(self.max_message_bytes // 16, 2**16)

    @property
    def most_cells(self) -> int:
        """In the rows that one message makes for one fit, at 8 bytes each."""
        return max(self.max_message_bytes // 2, 2**20)
