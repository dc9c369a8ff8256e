"""The fit after each row of a message."""

import math

import numpy as np

from fitd.fits.results import Reporter
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings, Trace, make_trace
from fitd.windows.bank import WindowBank
from fitd.windows.follow import Follower, make_follower


class Tracer:
    """Fills a trace from readings, but for the rows that the window's follower writes."""

    def __init__(self, windows: WindowBank, reporter: Reporter, may_follow: bool) -> None:
        self._windows, self._reporter = windows, reporter
        self._coefficients = len(reporter.reader.traced({}))
        self._trace = make_trace(0, self._coefficients)
        self._follower = None
        if may_follow and (plain := reporter.reader.plain_question()):
            self._follower = make_follower(windows.layout, plain.origin, plain.basis, reporter.enough)

    def begin(self, rows: int) -> Follower | None:
        self._trace = make_trace(rows, self._coefficients)
        return self._follower and by_pointer(self._follower._replace(trace=self._trace))

    def write(self, readings: Readings) -> None:
        marks, ready = readings.marks, self._reporter.ready(readings)
        is_ok, coef, value = self._reporter.reader.trace(readings, self._windows.store.rows, ready)
        trace, rows, is_warm = self._trace, marks["row"], np.array(ready)
        coef[~is_warm] = value[~is_warm] = math.nan
        trace.coef[rows], trace.value[rows], trace.ok[rows] = coef, value, is_warm & (is_ok == 1)
        trace.t[rows], trace.n[rows] = np.where(marks["count"], marks["time"], math.nan), marks["count"]

    def finish(self) -> Trace:
        trace, self._trace = self._trace, make_trace(0, self._coefficients)
        return trace
