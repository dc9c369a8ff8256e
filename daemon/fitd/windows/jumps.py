"""Jumps of a key's clock, in windows and half-lives by time.

A jump forward counts at once, but what it pushed out is kept until the next message has shown which clock is
right. A message that jumps back is only noticed here: `WindowBank` restarts the key at the third in a row.
"""

from fitd.numerics.compiler import Floats, Record, inner
from fitd.numerics.layout import TIME
from fitd.numerics.readings import NEWEST, PROBE
from fitd.numerics.wide import Wide
from fitd.windows.rule import FADING, TUMBLING, whole_spans
from fitd.windows.store import BEFORE_JUMP, Bank, copy_row
from fitd.windows.sums import is_expired, newest_time, settle

_FADED_OUT = 20  # half-lives


@inner
def begin_jump(bank: Bank, slot: int) -> None:
    settle(bank, slot)
    copy_row(bank.store.points[slot], NEWEST, bank.store.points[slot], BEFORE_JUMP)
    bank.store.keys[slot].jumped = True


@inner
def judge_jump(bank: Bank, slot: int, time: Wide) -> int:
    """Confirm or undo a pending jump, given the next row's time. Returns the number of stray rows."""
    rule, key, newest = bank.rule, bank.store.keys[slot], newest_time(bank, slot)
    back = newest.real - time.real
    # Within the jump's own message, rows out of order are just that, so long as the window holds both.
    shut_out = (
        back > _FADED_OUT * rule.span.real if rule.kind == FADING else is_expired(rule, key, newest, time)
    )
    is_nearer_old_clock = abs(time.real - bank.store.points[slot, BEFORE_JUMP, TIME]) < back
    if back > rule.max_jump and is_nearer_old_clock and (shut_out or not key.in_message):
        settle(bank, slot)
        limit = max(bank.store.points[slot, BEFORE_JUMP, TIME], time.real) + rule.max_jump
        strays = _drop_after(key, bank.store.rows, bank.store.points[slot], limit)
        if rule.kind == TUMBLING:
            pane = whole_spans(newest_time(bank, slot), rule.span)
            key.pane, key.unreported = pane, pane == key.pane
        return strays
    key.jumped = key.in_message
    return 0


@inner
def _drop_after(key: Record, rows: Floats, points: Floats, limit: float) -> int:
    stop = key.stop
    while key.stop > key.floor and rows[key.stop - 1, TIME] > limit:
        key.stop -= 1
    copy_row(points, BEFORE_JUMP, points, NEWEST)
    if key.stop > key.floor and rows[key.stop - 1, TIME] > points[NEWEST, TIME]:
        copy_row(rows, key.stop - 1, points, NEWEST)
    copy_row(points, NEWEST, points, PROBE)
    key.accepted -= stop - key.stop
    key.start, key.pivot, key.jumped = key.floor, -1, False
    return int(stop - key.stop)
