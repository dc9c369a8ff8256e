"""Trace a plain least-squares fit: tell `recursion` which rows enter and leave one key's window.

Wherever the window does anything else, or digits could be lost, the row gets an ordinary reading instead.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Records, Wides, inner, spliced
from fitd.numerics.conversion import make_conversion
from fitd.numerics.elimination import own_squares
from fitd.numerics.holding import THROUGH_ORIGIN, solve_holding
from fitd.numerics.layout import COUNT, EPOCH, TIME, WEIGHT, Layout, first_column
from fitd.numerics.readings import NEWEST, PROBE, Trace, make_trace
from fitd.numerics.recursion import (
    COEF,
    MOST_GROWTH,
    Recursion,
    holds_good,
    make_recursion,
    set_anchor,
    take_row,
)
from fitd.numerics.summary import BLOCK
from fitd.numerics.wide import sub
from fitd.windows.rule import FADING, SECONDS, SLIDING
from fitd.windows.store import Bank
from fitd.windows.sums import newest_clock, newest_scale, newest_time, settle, summarise, time_of

_LONGEST = 8192  # rows from one anchor, as rounding adds up
_WORTHWHILE = 4  # rows that repay an anchor
_PAUSE = 16  # rows before the next try, after one that did not

_STATE = np.dtype(
    [
        ("left", np.int64),  # rows that the anchor may yet serve; if negative, rows until the next try
        ("accepted", np.int64),
        ("count", np.int64),
        ("pane", np.float64),
        ("fade", np.float64),  # f of the anchor's newest row
        ("growth", np.float64),  # of f since then, at the last whole BLOCK of samples
        ("reach", np.float64),  # the square of the longest move of the origin that float64 can take
        ("clock", np.complex128),  # of that row
        ("origin", np.complex128),
    ]
)


class Follower(NamedTuple):
    origin: float  # NaN for the newest sample's u
    basis: Wides
    enough: int  # samples, below which the fit may be warming up
    conversion: Wides
    recursion: Recursion
    state: Records
    trace: Trace  # of the rows in hand


def make_follower(layout: Layout, origin: float, basis: Wides, enough: int) -> Follower:
    conversion = np.zeros((layout.terms - 1,) * 2, np.complex128)
    return Follower(
        origin, basis, enough, conversion, make_recursion(layout), np.zeros(1, _STATE), make_trace(0, 0)
    )


@spliced
def follow(bank: Bank, slot: int, rows: Floats, row: int, follower: Follower) -> bool:
    """Write the trace of a row that has just been dealt with. Returns whether it could."""
    state = follower.state[0]
    if state.left > 0:
        state.left -= 1
        if _step(bank, slot, rows, row, follower) and row + 1 < len(rows):  # the last is as `result`
            return True
        state.left = -_PAUSE if state.left > _LONGEST - _WORTHWHILE else 0
    if state.left < 0:
        state.left += 1
    elif row + _WORTHWHILE < len(rows):
        state.left = _LONGEST if _anchor(bank, slot, follower) else -_PAUSE
    return False


@inner
def _anchor(bank: Bank, slot: int, follower: Follower) -> bool:
    layout, key, state, summary = bank.layout, bank.store.keys[slot], follower.state[0], bank.summary
    if key.jumped:
        return False
    summarise(bank, slot, summary)
    scale = newest_scale(bank, slot, summary[EPOCH])
    solve_holding(layout, bank.rule.form, summary, bank.store.holds[slot], scale, bank.system)
    state.accepted, state.count, state.pane = key.accepted, summary[COUNT].real, key.pane
    state.fade, state.clock, state.origin = 1 / scale, newest_clock(bank, slot), follower.origin
    if math.isnan(follower.origin):
        state.origin = first_column(layout, bank.store.points[slot, NEWEST])
    state.growth, state.reach = 1.0, 4 * own_squares(layout, summary, 1) / summary[layout.gram].real
    make_conversion(layout, summary, state.origin, follower.basis, follower.conversion)
    return set_anchor(
        layout, summary, bank.system, state.origin.real, follower.conversion, follower.recursion
    )


@spliced
def _step(bank: Bank, slot: int, rows: Floats, row: int, follower: Follower) -> bool:
    layout, rule, key, state = bank.layout, bank.rule, bank.store.keys[slot], follower.state[0]
    recursion, trace, points = follower.recursion, follower.trace, bank.store.points[slot]
    if key.jumped or key.pane != state.pane:
        return False
    is_probe, value = False, 0.0
    if key.accepted > state.accepted:
        weight, state.accepted, state.count = rows[row, WEIGHT], key.accepted, state.count + 1
        is_probe = rule.clock != SECONDS or time_of(rows, row) == newest_time(bank, slot)
        if rule.kind == SLIDING:
            settle(bank, slot)
            for leaving in range(key.stop - state.count, key.start):
                take_row(layout, recursion, bank.store.rows, leaving, -bank.store.rows[leaving, WEIGHT])
            state.count = key.stop - key.start
        elif rule.kind == FADING:
            age = key.accepted - int(state.clock.real)
            if rule.clock == SECONDS:
                growth = math.exp2(sub(time_of(rows, row), state.clock).real / rule.span.real)
            else:  # the table is quicker than exp2
                if age % BLOCK == 0:
                    state.growth = math.exp2(age / rule.span.real)
                growth = state.growth / bank.ageing[age % BLOCK]
            if growth > MOST_GROWTH:
                return False
            weight *= state.fade * growth
        value = take_row(layout, recursion, rows, row, weight)
    if not is_probe:
        value = take_row(layout, recursion, points, PROBE, 0.0)
    if not holds_good(layout, recursion) or state.count < follower.enough:
        return False
    first = int(rule.form == THROUGH_ORIGIN)
    for j in range(first, layout.terms - 1):
        trace.coef[row, j - first] = recursion.vectors[COEF, j]
    if math.isnan(follower.origin) and layout.degree:
        step = sub(first_column(layout, points[NEWEST]), state.origin).real
        if step * step > state.reach:
            return False
        for lowest in range(layout.degree):
            for j in range(layout.degree - 1, lowest - 1, -1):
                trace.coef[row, j] += step * trace.coef[row, j + 1]
    trace.value[row], trace.t[row], trace.n[row], trace.ok[row] = (
        value,
        points[NEWEST, TIME],
        state.count,
        True,
    )
    return True
