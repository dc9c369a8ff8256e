"""The state of every key of one fit, in arrays indexed by the key's slot.

Each key has a region of the arena `rows`, in the order of the window's clock:

    offset ≤ floor ≤ start ≤ stop ≤ end       rows in [start, stop) are in the window
                                              rows in [floor, start) come back if a jump proves a stray

A window that keeps no rows uses its region as a waiting room, and `sums` is its state. For one that does,
`sums` and `suffixes` are a cache that `sums.py` can rebuild.
"""

from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Ints, Record, Records, Wides, inner, kernel
from fitd.numerics.elimination import System
from fitd.numerics.holding import HOLD_ROWS, hold_width
from fitd.numerics.lanes import copy_rows
from fitd.numerics.layout import Layout
from fitd.numerics.readings import MARK, Readings
from fitd.numerics.summary import Block
from fitd.windows.rule import Rule

STRIDE = 32  # rows between cached suffix sums
BEFORE_JUMP = 2  # in `points`, after those of a reading: the newest sample before an unconfirmed jump

# What a checkpoint keeps, beside the rows, sums, points, holds and watches.
LASTING_FIELDS = [
    ("accepted", np.int64),  # samples so far
    ("messages", np.int64),  # messages so far that held a sample
    ("behind", np.int64),  # messages in a row that jumped back
    ("pane", np.float64),  # the open tumbling window
    ("tick", np.float64),  # the last period of `every` by time
    ("next_review", np.float64),
    ("jumped", np.bool_),  # a jump forward awaits the next message
    ("complete", np.bool_),
    ("truncated", np.bool_),
    ("unreported", np.bool_),  # the open tumbling window has samples that no result has shown
]
KEY = np.dtype(
    [
        *((name, np.int64) for name in ("offset", "floor", "start", "stop", "end")),
        ("disordered", np.int64),  # rows at the tail that are yet to be sorted in
        ("pivot", np.int64),  # the cache: suffix sums end here, and `sums` starts; -1 if there is none
        ("summed", np.int64),  # where `sums` ends
        *LASTING_FIELDS,
        ("in_message", np.bool_),  # the message in hand has met the time rules
    ],
    align=True,
)


class Store(NamedTuple):
    keys: Records
    sums: Wides
    points: Floats
    holds: Floats
    watches: Floats  # see `watch`
    rows: Floats
    suffixes: Wides
    used: Ints  # one number: where the arena's free space starts


class Bank(NamedTuple):
    """All that the window kernels work with."""

    rule: Rule
    layout: Layout
    store: Store
    readings: Readings
    block: Block
    system: System
    summary: Wides  # scratch
    ageing: Floats  # for a half-life in samples, f at each age up to BLOCK


def make_store(layout: Layout, width: int, watch_shape: tuple[int, int], slots: int) -> Store:
    keys = np.zeros(slots, KEY)
    sums = np.zeros((slots, layout.size), np.complex128)
    holds = np.zeros((slots, HOLD_ROWS, hold_width(layout)))
    points = np.zeros((slots, BEFORE_JUMP + 1, width))
    watches = np.zeros((slots, *watch_shape))
    return Store(
        keys, sums, points, holds, watches, np.empty((0, width)), sums[:0].copy(), np.zeros(1, np.int64)
    )


def make_readings(store: Store, count: int) -> Readings:
    return Readings(
        np.zeros(count, MARK),
        np.zeros((count, *store.sums.shape[1:]), np.complex128),
        np.zeros((count, BEFORE_JUMP, store.rows.shape[1])),
        np.zeros((count, *store.holds.shape[1:])),
    )


@inner
def copy_row(source: Floats, source_row: int, target: Floats, target_row: int) -> None:
    copy_rows(source, source_row, target, target_row, 1)


@inner
def relocate(key: Record, source: Floats, target: Floats, offset: int, capacity: int) -> None:
    """Move a key's rows to the front of a region, which may be its own."""
    shift = key.floor - offset
    copy_rows(source, key.floor, target, offset, key.stop - key.floor)
    stays = offset == key.offset and key.pivot >= key.floor
    key.pivot = key.pivot - shift if stays else -1
    key.summed -= shift
    key.floor, key.start, key.stop = offset, key.start - shift, key.stop - shift
    key.offset, key.end = offset, offset + capacity


@kernel
def repack(keys: Records, source: Floats, target: Floats, capacities: Ints) -> None:
    """Lay all regions end to end in a new arena."""
    offset = 0
    for slot in range(len(keys)):
        keys[slot].pivot = -1
        relocate(keys[slot], source, target, offset, capacities[slot])
        offset += capacities[slot]
