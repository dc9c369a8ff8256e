"""The fit after each row of a message."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import TRACED_COEF, TRACED_N, TRACED_OK, TRACED_T, TRACED_VALUE, Readings
from fitd.results import Reporter
from fitd.windows.bank import WindowBank
from fitd.windows.follow import Follower, make_follower


class Trace(NamedTuple):
    """The fit after each row. Numbers are NaN while it is warming up, and a skipped row repeats the last."""

    coef: Floats  # n × k; for a line (angle, d), in space (azimuth, elevation); for a plane (normal, d)
    value: Floats
    t: Floats
    n: Ints
    ok: NDArray[np.bool_]


class Tracer:
    """Fills a table with a line for each row: from readings, but for those that the window's follower writes."""

    def __init__(self, windows: WindowBank, reporter: Reporter, may_follow: bool) -> None:
        self._windows, self._reporter = windows, reporter
        self._table = np.empty((0, TRACED_COEF + len(reporter.reader.traced({}))))
        self._follower = None
        if may_follow and (plain := reporter.reader.plain_question()):
            self._follower = make_follower(windows.layout, plain.origin, plain.basis, reporter.enough)

    def begin(self, rows: int) -> Follower | None:
        self._table = np.empty((rows, self._table.shape[1]))
        return self._follower and by_pointer(self._follower._replace(trace=self._table))

    def write(self, readings: Readings) -> None:
        marks, ready = readings.marks, self._reporter.ready(readings)
        lines = np.empty((len(marks), self._table.shape[1]))
        is_ok, lines[:, TRACED_COEF:], lines[:, TRACED_VALUE] = self._reporter.reader.trace(
            readings, self._windows.store.rows, ready
        )
        lines[:, TRACED_OK] = is_ok
        lines[~np.array(ready)] = math.nan
        lines[:, TRACED_T], lines[:, TRACED_N] = (
            np.where(marks["count"], marks["time"], math.nan),
            marks["count"],
        )
        self._table[marks["row"]] = lines

    def finish(self) -> Trace:
        table, self._table = self._table, self._table[:0].copy()
        counts, are_ok = table[:, TRACED_N].astype(np.int64), table[:, TRACED_OK] == 1
        return Trace(table[:, TRACED_COEF:], table[:, TRACED_VALUE], table[:, TRACED_T], counts, are_ok)
