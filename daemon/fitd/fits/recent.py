"""What a fit holds of its latest samples for plots, in bounded memory and at almost no cost to ingesting.

Nothing is copied as it comes. A key that has lately been asked for is *watched*, and its samples are saved when
the rest are let go, so it fills up however many other keys there are.
"""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.windows.bank import Runs, WindowBank

_BYTES, _BYTES_A_KEY = 2 * 2**20, 2**18
_OVERHEAD = 1024  # bytes that each batch or frame counts for, beside its numbers
_MOST_WATCHED, _WATCH_SECONDS = 16, 60.0


class Watched(dict[int, float]):
    """When each slot was last asked for, oldest first."""

    def note(self, slot: int, now: float) -> None:
        self.pop(slot, None)
        self[slot] = now
        if len(self) > _MOST_WATCHED:
            del self[next(iter(self))]

    def expire(self, now: float) -> None:
        for slot in [slot for slot, asked in self.items() if now - asked > _WATCH_SECONDS]:
            del self[slot]


class RecentRows:
    """A slot's rows are its very last, with no gap, so its count of samples tells which are since a reset."""

    def __init__(self, windows: WindowBank, watched: Watched) -> None:
        self._windows, self._watched = windows, watched
        self._older: list[Runs] = []
        self._newer: list[Runs] = []
        self._newer_bytes = 0
        self._saved: dict[int, Floats] = {}
        self._none = np.empty((0, windows.width))
        self._most = _BYTES_A_KEY // (8 * windows.width)

    def add(self, runs: Runs) -> None:
        self._newer.append(runs)
        self._newer_bytes += runs.rows.nbytes + 3 * runs.slots.nbytes + _OVERHEAD
        if self._newer_bytes > _BYTES // 2:
            self._turn_over()

    def of(self, slot: int) -> Floats:
        """The rows that were not bad, as they came."""
        batches = self._older + self._newer
        saved = self._saved.get(slot, self._none)
        return self._extended(saved, _joined(batches), slot) if batches else saved

    def _turn_over(self) -> None:
        leaving, self._older, self._newer = self._older, self._newer, []
        if self._newer_bytes > _BYTES:  # the last batch is large, and only its end can stay
            head, tail = _split(self._older[-1], _BYTES // 2 // (8 * self._windows.width + 24))
            self._save(leaving + self._older[:-1])
            leaving, self._older = [head], [tail]
        self._save(leaving)
        self._newer_bytes = 0

    def _save(self, leaving: list[Runs]) -> None:
        if not self._watched:
            self._saved.clear()
        elif leaving:
            runs, saved = _joined(leaving), self._saved
            self._saved = {
                slot: self._extended(saved.get(slot, self._none), runs, slot) for slot in self._watched
            }

    def _extended(self, earlier: Floats, runs: Runs, slot: int) -> Floats:
        own = np.flatnonzero(np.repeat(runs.slots == slot, np.diff(runs.stops, prepend=0)))
        rows = runs.rows.take(own[-self._most :], axis=0)
        if not self._windows.usable(rows).all():
            rows = runs.rows.take(own, axis=0)
            rows = rows[self._windows.usable(rows)][-self._most :]
        return np.concatenate([earlier[max(0, len(earlier) + len(rows) - self._most) :], rows])


def _joined(batches: list[Runs]) -> Runs:
    if len(batches) == 1:
        return batches[0]
    rows, slots, stops, _ = zip(*batches, strict=True)
    starts = np.repeat(np.cumsum([0, *map(len, rows[:-1])]), list(map(len, slots)))
    return Runs(np.concatenate(rows), np.concatenate(slots), np.concatenate(stops) + starts, starts)


def _split(runs: Runs, last: int) -> tuple[Runs, Runs]:
    """Into all but the last rows, and a copy of those."""
    cut = max(0, len(runs.rows) - last)
    kept = np.flatnonzero(np.diff(np.maximum(runs.stops, cut), prepend=cut))
    head = runs._replace(rows=runs.rows[:cut], stops=np.minimum(runs.stops, cut))
    return head, Runs(runs.rows[cut:].copy(), runs.slots[kept], runs.stops[kept] - cut, runs.effects[kept])


class SeenFrame(NamedTuple):
    time: float
    pose: list[float]  # empty if there is none
    points: Floats  # as the sensor saw them


class RecentFrames:
    """The newest frame of the keys that were last heard from, and of those that are watched."""

    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._frames: OrderedDict[int, SeenFrame] = OrderedDict()
        self._bytes = 0

    def add(self, slot: int, frame: SeenFrame) -> None:
        self.forget(slot)
        while self._bytes > _BYTES and (old := self._oldest_unwatched()) is not None:
            self.forget(old)
        self._frames[slot] = frame
        self._bytes += frame.points.nbytes + _OVERHEAD

    def of(self, slot: int) -> SeenFrame | None:
        return self._frames.get(slot)

    def forget(self, slot: int) -> None:
        if frame := self._frames.pop(slot, None):
            self._bytes -= frame.points.nbytes + _OVERHEAD

    def _oldest_unwatched(self) -> int | None:
        return next((slot for slot in self._frames if slot not in self._watched), None)
