"""The bounds on what a stream can make fitd hold."""

from typing import Annotated

from pydantic import Field

from fitd.options import Options, Seconds

Count = Annotated[int, Field(ge=1)]


class Limits(Options):
    max_keys: Count = 250_000
    """Keys in one fit. Beyond it, keys that are still warming up go first, then new ones are refused."""
    max_message_bytes: Count = 64 * 2**20
    """A larger payload is a bad message."""
    max_window_samples: Count = 10_000_000
    """Samples that one key's window keeps. Beyond it the oldest go, and results are truncated."""
    forget_after: Seconds | None = None
    """Silence after which a key is removed. Unset: never."""
