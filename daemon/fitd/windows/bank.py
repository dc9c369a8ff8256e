"""The windows of all keys of one fit: the Python side of the kernels, which owns their memory."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.direct import Direct
from fitd.numerics.elimination import make_system
from fitd.numerics.layout import Layout
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.numerics.summary import BLOCK, make_block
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
from fitd.windows.arena import (
    LEAST_REGION,
    Allowance,
    ceiling_for,
    cut_windows,
    roomy_regions,
    rows_within,
    tight_regions,
    with_free_space,
)
from fitd.windows.follow import Follower
from fitd.windows.rule import FADING, MESSAGES, SLIDING, Rule
from fitd.windows.screening import horizon, mark_usable
from fitd.windows.store import LASTING_FIELDS, STRIDE, Bank, Store, make_readings, make_store, repack
from fitd.windows.watch import watch_shape

_READINGS = 256  # taken between calls of the model
_STEPPED = 3  # messages in a row that jump back when the clock has stepped
_ZEROS = np.zeros(_READINGS, np.int64)  # the stops and effects of runs with no rows
_PER_KEY = ("keys", "sums", "points", "holds", "watches")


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


class WindowBank:
    def __init__(self, rule: Rule, layout: Layout, carried: int = 0) -> None:
        self.rule, self.layout = rule, layout
        numbered = rule.kind == SLIDING and rule.clock == MESSAGES
        self.width = layout.first_column + layout.columns + carried + numbered
        self._watch_shape = watch_shape(layout.terms) if rule.loss or rule.detects else (0, 0)
        store = make_store(layout, self.width, self._watch_shape, 1)
        self._readings = make_readings(store, _READINGS)
        self._one_reading = self._readings.first(1)
        self._progress = np.zeros(1, PROGRESS)
        self._counts = self._progress.view(np.int64)  # far quicker to clear and read than a record
        ageing = np.exp2(-np.arange(BLOCK) / rule.span.real if rule.kind == FADING else [])
        self._scratch = make_block(layout), make_system(layout), store.sums[0].copy(), ageing
        self._behind: dict[int, list[Floats]] = {}  # the messages of a key that may be on a new clock
        self._no_rows = np.empty((0, self.width))
        self.allowance: Allowance | None = None
        self._max_rows = rule.max_rows  # the rule's own is lower while memory is short
        self.key_bytes: int = sum(getattr(store, name).nbytes for name in _PER_KEY)
        self.row_bytes = 8 * self.width + rule.keeps_rows * -(-store.sums.nbytes // STRIDE)
        self._admit = Direct(admit)  # with no follower
        self._use(store)

    def _use(self, store: Store) -> None:
        self.store = store
        self._bank = by_pointer(Bank(self.rule, self.layout, store, self._readings, *self._scratch))

    def reserve(self, slots: int) -> None:
        if slots > len(self.store.keys):
            self._use(
                self.store._replace(**{name: grown(getattr(self.store, name), slots) for name in _PER_KEY})
            )

    def clear(self, slot: int) -> None:
        for name in _PER_KEY:
            getattr(self.store, name)[slot] = 0
        self._behind.pop(slot, None)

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
        for start in range(0, len(slots), _READINGS):
            yield self.read_few(np.ascontiguousarray(slots[start : start + _READINGS], np.int64))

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

    def _repack(self, slot: int, wanted: int) -> None:
        capacities = roomy_regions(self.store.keys)
        capacities[slot] = wanted
        if self.allowance:
            rows = with_free_space(int(capacities.sum()))
            if (most := self.allowance.afford(rows)) < rows:
                capacities = self._cut(capacities, most, self.allowance)
        self._move_arena(capacities)
        if self.allowance:
            self.allowance.note_growth()

    def _cut(self, capacities: Ints, most: int, allowance: Allowance) -> Ints:
        """Shorten the largest windows, by enough that the next to grow won't call for another cut."""
        if not self.rule.keeps_rows:  # smaller waiting rooms lose nothing
            self.rule = self.rule._replace(max_rows=min(LEAST_REGION, self._max_rows))
            return capacities
        ceiling = ceiling_for(capacities, most * 7 // 10)
        if count := int(np.count_nonzero(capacities > ceiling)):
            self.rule = self.rule._replace(max_rows=min(rows_within(ceiling), self._max_rows))
            cut_windows(self.store.keys, self.rule.max_rows)
            allowance.note_cut(count, self.rule.max_rows)
        return np.minimum(capacities, ceiling)

    @property
    def is_cut(self) -> bool:
        return self.rule.max_rows < self._max_rows

    @property
    def arena_bytes(self) -> int:
        return len(self.store.rows) * self.row_bytes

    def relax(self, most: int) -> None:
        """Let cut windows grow again, if an arena of so many rows is much larger than this one."""
        if self.is_cut and len(self.store.rows) < most * 6 // 10:
            self.rule = self.rule._replace(max_rows=self._max_rows)
            self._use(self.store)

    def tighten(self, worth: int) -> bool:
        """Shrink the arena, if that frees a good part of it and at least so many bytes."""
        capacities = tight_regions(self.store.keys, self.rule.keeps_rows)
        needed = int(capacities.sum())
        waste = int(self.store.used[0]) - needed
        if is_wasteful := waste > needed // 12 and waste * self.row_bytes > worth:
            self._move_arena(capacities)
        return is_wasteful

    def release(self, live: Ints) -> None:
        """Move these keys to new arrays, where the slots of the others take no memory until they are used."""
        fresh = {}
        for name in _PER_KEY:
            array = getattr(self.store, name)
            fresh[name] = np.zeros(array.shape, array.dtype)
            fresh[name][live] = array[live]
        self._use(self.store._replace(**fresh))

    def _move_arena(self, capacities: Ints) -> None:
        used = int(capacities.sum())
        rows = np.empty((with_free_space(used), self.width))
        repack(self.store.keys, self.store.rows, rows, capacities)
        suffixes = np.empty((len(rows) // STRIDE * self.rule.keeps_rows, self.layout.size), np.complex128)
        self._use(self.store._replace(rows=rows, suffixes=suffixes, used=np.array([used])))

    def save(self, slots: Ints) -> dict[str, Any]:
        """A copy of the state of these keys, without caches."""
        store = self.store
        keys = store.keys[slots]
        live = keys["stop"] - keys["floor"]
        rows = np.empty((live.sum(), self.width))
        repack(keys, store.rows, rows, live)
        return {
            **{name: keys[name].copy() for name, _ in LASTING_FIELDS},
            "row_counts": live,
            "rows_expired": keys["start"] - keys["floor"],
            "rows_disordered": keys["disordered"].copy(),
            "rows": rows,
            "sums": None if self.rule.keeps_rows else store.sums[slots],
            "points": store.points[slots],
            "holds": store.holds[slots],
            "watches": store.watches[slots],
            "jumped_back": [[i, self._behind[slots[i]]] for i in np.flatnonzero(keys["behind"]).tolist()],
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Into the first slots of a new bank."""
        live = saved["row_counts"]
        self.store = make_store(self.layout, self.width, self._watch_shape, len(live))._replace(
            rows=saved["rows"].copy()
        )
        keys = self.store.keys
        for name, _ in LASTING_FIELDS:
            keys[name] = saved[name]
        keys["stop"] = keys["end"] = np.cumsum(live)
        keys["offset"] = keys["floor"] = keys["stop"] - live
        keys["start"], keys["disordered"] = keys["floor"] + saved["rows_expired"], saved["rows_disordered"]
        if self.store.rows.shape != (live.sum(), self.width):
            raise ValueError("its rows don't match its keys")
        if not self.rule.keeps_rows:
            self.store.sums[:] = saved["sums"]
        for name in ("points", "holds", "watches"):
            getattr(self.store, name)[:] = saved[name]
        self._behind = dict(saved["jumped_back"])
        self._move_arena(live.copy())


def _deliver(readings: Readings, listener: Listener) -> None:
    if listener.tracer is None:
        listener.due(readings)
    elif (traced := readings.marks["row"] >= 0).all():
        listener.tracer.write(readings)
    else:
        listener.tracer.write(Readings._make(part[traced] for part in readings))
        listener.due(Readings._make(part[~traced] for part in readings))


def grown(array: Any, length: int) -> Any:
    """The array, with zeros after it up to at least this length and some to spare."""
    if length <= len(array):
        return array
    larger = np.zeros((length + length // 4, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
