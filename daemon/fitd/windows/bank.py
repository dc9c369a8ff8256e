"""The windows of all keys of one fit: let rows in, and take readings."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.direct import Direct
from fitd.numerics.layout import Layout
from fitd.numerics.readings import Readings
from fitd.windows.admit import (
    ARENA_FULL,
    AS_DUE,
    CHANGED,
    DONE,
    EACH_ROW,
    EACH_RUN,
    JUMPED_BACK,
    PROGRESS,
    admit,
)
from fitd.windows.follow import Follower
from fitd.windows.rule import Rule
from fitd.windows.screening import horizon, mark_usable
from fitd.windows.storage import READINGS, Storage

_STEPPED = 3  # messages in a row that jump back when the clock has stepped
_ZEROS = np.zeros(READINGS, np.int64)  # the stops and effects of runs with no rows


class Runs(NamedTuple):
    rows: Floats
    slots: Ints
    stops: Ints
    effects: Ints


class Tracing(NamedTuple):
    """`write` gets a reading after each row, but for those that a follower traces."""

    write: Callable[[Readings], None]
    begin: Callable[[int], Follower | None] = lambda rows: None


class Listener(NamedTuple):
    """What a window has to tell while it admits rows."""

    due: Callable[[Readings], None]
    clock_reset: Callable[[int], None]
    changed: Callable[[int], None]
    tracer: Tracing | None = None


class WindowBank(Storage):
    def __init__(self, rule: Rule, layout: Layout, carried: int = 0) -> None:
        super().__init__(rule, layout, carried)
        self._one_reading, self._no_rows = self._readings.first(1), np.empty((0, self.width))
        self._progress = np.zeros(1, PROGRESS)
        self._counts = self._progress.view(np.int64)  # far quicker to clear and read than a record
        self._admit = Direct(admit)  # with no follower

    def admit(self, runs: Runs, listener: Listener, rows_are_messages: bool) -> list[int]:
        """Returns the counts of samples, bad samples, late ones and strays, and the last bad row."""
        tracer, reading = listener.tracer, EACH_ROW if listener.tracer else AS_DUE
        follower = tracer.begin(len(runs.rows)) if tracer else None
        rows, slots, stops, effects = runs
        self._counts.fill(0)
        while True:
            why = (admit if follower else self._admit.call)(
                self._bank, self._progress, rows, slots, stops, effects, rows_are_messages, reading, follower
            )
            run, row, readings, wanted, examined, *tally = self._counts.tolist()
            if readings:
                _deliver(self._first_readings(readings), listener)
            if why == DONE:
                return tally
            if why == ARENA_FULL:
                self._repack(slots[run], wanted)
            elif why == CHANGED:
                listener.changed(int(slots[run]))
            elif why == JUMPED_BACK:
                message = rows[row : row + 1 if rows_are_messages else stops[run]]
                self._note_jump_back(int(slots[run]), message, listener, rows_are_messages)
            self._counts[:] = run, row, 0, wanted, examined, *tally  # a listener may have used the bank

    def read(self, slots: Ints) -> Iterator[Readings]:
        """Each batch of readings is overwritten by the next."""
        for start in range(0, len(slots), READINGS):
            yield self.read_few(np.ascontiguousarray(slots[start : start + READINGS], np.int64))

    def read_few(self, slots: Ints) -> Readings:
        """One batch, from a contiguous array."""
        self._counts.fill(0)
        self._admit.call(
            self._bank, self._progress, self._no_rows, slots, _ZEROS, _ZEROS, False, EACH_RUN, None
        )
        return self._first_readings(len(slots))

    def _first_readings(self, count: int) -> Readings:
        return self._one_reading if count == 1 else self._readings.first(count)

    def horizon(self, slot: int) -> tuple[float, float, float]:
        """No result falls due before so many more messages, while their times rise strictly between two others."""
        return horizon(self._bank, slot)

    def usable(self, rows: Floats) -> NDArray[np.bool_]:
        """Which rows are not bad samples."""
        mark_usable(self._bank, rows, usable := np.empty(len(rows), np.bool_))
        return usable

    def _note_jump_back(
        self, slot: int, message: Floats, listener: Listener, rows_are_messages: bool
    ) -> None:
        behind = self.store.keys["behind"][slot]
        earlier = self._behind.get(slot, []) if behind > 1 else []
        if behind < _STEPPED:
            self._behind[slot] = [*earlier, message.copy()]
            return
        self.clear(slot)
        listener.clock_reset(slot)
        stops = np.cumsum([len(rows) for rows in earlier])
        runs = Runs(np.concatenate(earlier), np.full(len(stops), slot), stops, np.zeros_like(stops))
        self.admit(runs, listener._replace(tracer=None), rows_are_messages)


def _deliver(readings: Readings, listener: Listener) -> None:
    if listener.tracer is None:
        listener.due(readings)
    elif (traced := readings.marks["row"] >= 0).all():
        listener.tracer.write(readings)
    else:
        listener.tracer.write(Readings._make(part[traced] for part in readings))
        listener.due(Readings._make(part[~traced] for part in readings))
