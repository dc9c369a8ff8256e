"""Snapshots of windows: what a window hands to a model."""

from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Records, Wides

NEWEST, PROBE = range(2)  # in `points`: the newest sample, and the newest row with a complete x
TRACED_OK, TRACED_VALUE, TRACED_T, TRACED_N, TRACED_COEF = range(5)  # the columns of a trace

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
