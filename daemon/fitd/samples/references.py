"""The newest rows of a joined topic, in order of time, and the search for the nearest."""

import math
from itertools import pairwise

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT

_SERIAL = WEIGHT  # a reference has no weight, so that place numbers the rows as they came


class References:
    """A row that is offered waits with the number of its message, so that earlier messages don't see it."""

    received: int
    _columns: Floats  # a column for each reference, live from `_start` to `_stop`
    _start: int
    _stop: int
    _in_order: bool

    def __init__(self, width: int, within: float, keep: int) -> None:
        self._within, self._keep = within * (1 + 1e-12), keep  # rounding doesn't decide at the very edge
        self.restore(np.empty((width, 0)))
        self._offered, self._messages = np.empty((0, width)), np.empty(0, np.int64)

    @property
    def nbytes(self) -> int:
        return self._columns.nbytes

    def offer(self, rows: Floats, messages: Ints) -> None:
        self._offered, self._messages = rows, messages

    @property
    def has_offers(self) -> bool:
        return bool(len(self._offered))

    def settle(self) -> None:
        """Take in all that was offered."""
        self._take(len(self._offered))
        self._trim()

    def match(self, rows: Floats, messages: Ints) -> Floats:
        """The columns of each row's nearest reference, with NaN where there is none."""
        visible = self._messages.searchsorted(messages)
        if self._follow_on(self._offered):
            limits = self._stop - self._start + visible
            self._take(len(self._offered))
            return self._nearest(rows, limits)
        parts, taken = [], 0
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(visible)) + 1, len(rows)]):
            self._take(visible[start] - taken)
            self._trim()
            taken = visible[start]
            parts.append(self._nearest(rows[start:stop], self._stop - self._start))
        return np.hstack(parts)

    def _nearest(self, rows: Floats, limits: Ints | int) -> Floats:
        """Each row sees the references below its limit. Of two as near, the earlier wins."""
        held = self._columns[:, self._start : self._stop]
        if not held.size:
            return np.full((len(held), len(rows)), math.nan)
        times, floors = held[TIME], np.maximum(limits - self._keep, 0)
        after = times.searchsorted(rows[:, TIME], "right").clip(floors, limits)
        last_after = times.searchsorted(times.take(after, mode="clip"), "right")  # of equal times, the latest
        choices = np.stack([after, np.minimum(last_after, limits)]) - 1
        gaps = np.abs(times[choices] - rows[:, TIME] + (held[TIME_LOW][choices] - rows[:, TIME_LOW]))
        gaps[choices < floors] = math.inf
        found: Floats = held[:, np.where(gaps[1] < gaps[0], choices[1], choices[0])]
        found[:, ~(gaps.min(axis=0) <= self._within)] = math.nan
        return found

    def _follow_on(self, rows: Floats) -> bool:
        """Whether the order of arrival is still that of time, with these rows."""
        times = np.append(self._columns[TIME, self._start : self._stop][-1:], rows[:, TIME])
        return self._in_order and bool((times[1:] >= times[:-1]).all())

    def _take(self, count: int) -> None:
        if not count:
            return
        rows = self._offered[:count]
        self.offer(self._offered[count:], self._messages[count:])
        rows[:, _SERIAL] = self.received + np.arange(count)
        if not self._follow_on(rows):
            merged = np.hstack([self.save(), rows.T])
            self.restore(merged[:, merged[TIME].argsort(kind="stable")])
            return
        if self._stop + count > self._columns.shape[1]:
            size = self._stop - self._start
            self._columns = np.pad(self.save(), ((0, 0), (0, count + size // 2)))
            self._start, self._stop = 0, size
        self._columns[:, self._stop : self._stop + count] = rows.T
        self._stop, self.received = self._stop + count, self.received + count

    def _trim(self) -> None:
        """By arrival, so that a stray time or a clock that steps back can't push out the new rows."""
        if self._in_order:
            self._start = max(self._start, self._stop - self._keep)
        elif self._stop - self._start > self._keep:
            held = self.save()
            self.restore(held[:, held[_SERIAL] >= self.received - self._keep])

    def save(self) -> Floats:
        return self._columns[:, self._start : self._stop].copy()

    def restore(self, columns: Floats) -> None:
        self._columns, self._start, self._stop = columns.copy(), 0, columns.shape[1]
        self.received = int(columns[_SERIAL].max(initial=-1)) + 1
        self._in_order = bool((np.diff(columns[_SERIAL]) > 0).all())
