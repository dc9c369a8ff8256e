"""The samples behind a result."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from fitd_client.curves import Floats


class Samples(NamedTuple):
    """Oldest first. A curve has `x` and `y`; a line, a plane or edges have `points`."""

    n: int  # in the window, of which these may be a part
    t: Floats
    x: Floats | None = None  # as `predict` takes it
    y: Floats | None = None
    x_names: list[str] | None = None
    y_name: str | None = None
    x_is_time: bool = False
    points: Floats | None = None

    @classmethod
    def of(cls, reply: Mapping[str, Any]) -> Self:
        fields = {name: reply[name] for name in cls._fields if name in reply}
        for name in fields.keys() & {"t", "x", "y", "points"}:
            fields[name] = np.asarray(fields[name], np.float64)
        return cls(**fields)
