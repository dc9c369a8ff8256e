"""Snapshots of windows: what a window hands to a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Ints, Records, Wides

NEWEST, PROBE = range(2)  # in `points`: the newest sample, and the newest row with a complete x

MARK = np.dtype(
    [
        ("slot", np.int64),
        ("count", np.int64),
        ("time", np.float64),  # of the newest sample
        ("complete", np.bool_),  # full or closed: no more samples are to be expected in it
        ("truncated", np.bool_),
        ("pane", np.float64),  # which tumbling window
        ("row", np.int64),  # in a trace, the input row that this reading follows; else -1
        ("start", np.int64),  # the window's rows in the arena, if it keeps them
        ("stop", np.int64),
        ("scale", np.float64),  # turns the sums into those in which the newest sample has f = 1
        ("noise", np.float64),  # the robust scale, where samples are weighed as they come
    ],
    align=True,
)


class Readings(NamedTuple):
    """Each array has one item a reading. A model may overwrite them."""

    marks: Records
    sums: Wides
    points: Floats
    holds: Floats  # see `holding`

    def first(self, count: int) -> "Readings":
        return Readings(self.marks[:count], self.sums[:count], self.points[:count], self.holds[:count])


class Trace(NamedTuple):
    """The fit after each row. Numbers are NaN while it is warming up, and a skipped row repeats the last."""

    coef: Floats  # n × k; for a line (angle, d), in space (azimuth, elevation); for a plane (normal, d)
    value: Floats
    t: Floats
    n: Ints
    ok: NDArray[np.bool_]


def make_trace(rows: int, coefficients: int) -> Trace:
    return Trace(
        np.empty((rows, coefficients)),
        np.empty(rows),
        np.empty(rows),
        np.empty(rows, np.int64),
        np.empty(rows, np.bool_),
    )
