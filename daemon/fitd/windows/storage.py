"""The memory that the window kernels work in: grow it, bound it, and copy it out and in."""

from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.elimination import make_system
from fitd.numerics.layout import Layout
from fitd.numerics.pointer import by_pointer
from fitd.numerics.summary import BLOCK, make_block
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
from fitd.windows.rule import FADING, MESSAGES, SLIDING, Rule
from fitd.windows.store import LASTING_FIELDS, STRIDE, Bank, Store, make_readings, make_store, repack
from fitd.windows.watch import watch_shape

READINGS = 256  # taken between calls of the model
_PER_KEY = ("keys", "sums", "points", "holds", "watches")


class Storage:
    def __init__(self, rule: Rule, layout: Layout, carried: int = 0) -> None:
        self.rule, self.layout = rule, layout
        numbered = rule.kind == SLIDING and rule.clock == MESSAGES
        self.width = layout.first_column + layout.columns + carried + numbered
        self._watch_shape = watch_shape(layout.terms) if rule.loss or rule.detects else (0, 0)
        store = make_store(layout, self.width, self._watch_shape, 1)
        self._readings = make_readings(store, READINGS)
        ageing = np.exp2(-np.arange(BLOCK) / rule.span.real if rule.kind == FADING else [])
        self._scratch = make_block(layout), make_system(layout), store.sums[0].copy(), ageing
        self._behind: dict[int, list[Floats]] = {}  # the messages of a key that may be on a new clock
        self.allowance: Allowance | None = None
        self._max_rows = rule.max_rows  # the rule's own is lower while memory is short
        self.key_bytes: int = sum(getattr(store, name).nbytes for name in _PER_KEY)
        self.row_bytes = 8 * self.width + rule.keeps_rows * -(-store.sums.nbytes // STRIDE)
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


def grown(array: Any, length: int) -> Any:
    """The array, with zeros after it up to at least this length and some to spare."""
    if length <= len(array):
        return array
    larger = np.zeros((length + length // 4, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
