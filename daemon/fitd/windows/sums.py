"""The summary of a key's window, without ever subtracting a row.

Where rows are kept, a *pivot* splits them. Before it there is a cached sum from every STRIDE-th row up to the
pivot; after it, one running sum. The window is a few loose rows, one suffix sum and the running sum. When
expiry passes the pivot, the cache is rebuilt, so a row is summed about twice in its life.
"""

import math

from fitd.numerics.compiler import Floats, Record, Wides, inner, spliced
from fitd.numerics.layout import EPOCH, TIME, TIME_LOW
from fitd.numerics.readings import NEWEST
from fitd.numerics.summary import BLOCK, add_rows, clear, copy, fade, merge
from fitd.numerics.wide import Wide, div, mul, sub
from fitd.windows.rule import FADING, SAMPLES, SECONDS, SLIDING, TUMBLING, Rule, reaches, whole_spans
from fitd.windows.store import STRIDE, Bank


@inner
def time_of(rows: Floats, row: int) -> Wide:
    return complex(rows[row, TIME], rows[row, TIME_LOW])


@inner
def newest_time(bank: Bank, slot: int) -> Wide:
    return complex(bank.store.points[slot, NEWEST, TIME], bank.store.points[slot, NEWEST, TIME_LOW])


@inner
def newest_clock(bank: Bank, slot: int) -> Wide:
    return newest_time(bank, slot) if bank.rule.clock == SECONDS else complex(bank.store.keys[slot].accepted)


@inner
def newest_scale(bank: Bank, slot: int, epoch: Wide) -> float:
    """1 / the f that the newest sample has in sums of this epoch."""
    if bank.rule.kind != FADING:
        return 1.0
    return math.exp2(sub(epoch, div(newest_clock(bank, slot), bank.rule.span)).real)


@inner
def is_expired(rule: Rule, key: Record, newest: Wide, time: Wide) -> bool:
    """For a window by time."""
    if rule.kind == SLIDING:
        return reaches(newest, time, rule.span)
    return bool(rule.kind == TUMBLING and whole_spans(time, rule.span) < key.pane)


@inner
def settle(bank: Bank, slot: int) -> None:
    """Sort in the rows that came out of order, and let go of those that have left the window."""
    rule, key, rows = bank.rule, bank.store.keys[slot], bank.store.rows
    if key.disordered:
        _sort(key, rows)
    start, stride = key.start, 1
    if rule.kind == SLIDING and rule.clock == SAMPLES:
        start = max(start, key.stop - int(rule.span.real))
    elif rule.kind == SLIDING or rule.clock == SECONDS:
        while stride:  # in strides that grow and shrink, so that many rows cost little more than one
            if start + stride <= key.stop and _has_left(bank, slot, start + stride - 1):
                start, stride = start + stride, stride * 2
            else:
                stride //= 2
    if key.start < start < key.stop and rule.kind == SLIDING:
        # After a gap a window by time starts afresh, and is not full until it has slid again.
        key.complete = not reaches(time_of(rows, start), time_of(rows, start - 1), rule.span)
        key.truncated = False
    if rule.keeps_rows and key.stop - start > rule.max_rows:
        start, key.truncated, key.jumped = key.stop - rule.max_rows, True, False
    key.start = start
    if not key.jumped:
        key.floor = start


@spliced
def _has_left(bank: Bank, slot: int, row: int) -> bool:
    key, rows = bank.store.keys[slot], bank.store.rows
    if bank.rule.clock == SECONDS:
        return is_expired(bank.rule, key, newest_time(bank, slot), time_of(rows, row))
    return bool(rows[row, -1] <= key.messages - bank.rule.span.real)


@inner
def _sort(key: Record, rows: Floats) -> None:
    """Shell sort by time. For a row or two at the tail it is an insertion sort of those alone."""
    gap = 1
    while 9 * gap < key.disordered:
        gap = 3 * gap + 1
    first = key.stop - key.disordered
    while gap > 0:
        for unsorted in range(max(first, key.start + gap), key.stop):
            row = unsorted
            while row - gap >= key.start and sub(time_of(rows, row), time_of(rows, row - gap)).real < 0:
                for column in range(rows.shape[1]):
                    rows[row, column], rows[row - gap, column] = rows[row - gap, column], rows[row, column]
                row -= gap
            first = min(first, row)
        gap //= 3
    key.disordered = 0
    if first < key.pivot or first < key.summed < key.stop:
        key.pivot = -1


@inner
def _add_range(bank: Bank, slot: int, summary: Wides, start: int, stop: int) -> None:
    rule, key, rows = bank.rule, bank.store.keys[slot], bank.store.rows
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        if rule.kind == FADING:
            rate, fades = div(complex(1.0), rule.span), bank.block.fade
            for row in range(first if rule.clock == SECONDS else last - 1, last):
                clock = (
                    time_of(rows, row)
                    if rule.clock == SECONDS
                    else complex(key.accepted + row + 1 - key.stop)
                )
                fades[row - first] = math.exp2(min(sub(mul(clock, rate), summary[EPOCH]).real, 1.0))
            if rule.clock == SAMPLES:
                newest = fades[last - 1 - first]
                for age in range(last - first):
                    fades[last - 1 - first - age] = newest * bank.ageing[age]
        add_rows(bank.layout, summary, rows, first, last, bank.block)


@inner
def summarise(bank: Bank, slot: int, summary: Wides) -> None:
    """Write the summary of a key's window. Rows that were only waiting to be summed are then done with."""
    rule, key, running = bank.rule, bank.store.keys[slot], bank.store.sums[slot]
    if (
        key.disordered and key.pivot > key.start
    ):  # a sum doesn't mind the order, but must take rows before they move
        _add_range(bank, slot, running, key.summed, key.stop)
        key.summed = key.stop
    settle(bank, slot)
    loose = key.stop
    if not rule.keeps_rows:
        copy(running, summary)
        if rule.kind == FADING:
            fade(bank.layout, summary, div(newest_clock(bank, slot), rule.span).real // 1)
        elif summary[EPOCH].real != key.pane:
            clear(summary)
            summary[EPOCH] = key.pane
    elif key.stop - key.start <= 2 * STRIDE:
        key.pivot = -1
        clear(summary)
    else:
        suffixes = bank.store.suffixes[key.offset // STRIDE :]
        if key.pivot < key.start:
            # Leaving the newest rows after the pivot lets late ones land without a rebuild.
            key.pivot = key.summed = key.stop - (key.stop - key.start) // 4
            clear(running)
            clear(summary)
            for i in range((key.pivot - key.start) // STRIDE):
                _add_range(bank, slot, summary, key.pivot - (i + 1) * STRIDE, key.pivot - i * STRIDE)
                copy(summary, suffixes[i])
        _add_range(bank, slot, running, key.summed, key.stop)
        key.summed = key.stop
        copy(running, summary)
        strides = (key.pivot - key.start) // STRIDE
        if strides:
            merge(bank.layout, summary, suffixes[strides - 1], bank.block)
        loose = key.pivot - strides * STRIDE
    _add_range(bank, slot, summary, key.start, loose)
    if not rule.keeps_rows and not key.jumped:
        copy(summary, running)
        key.floor = key.start = key.stop
