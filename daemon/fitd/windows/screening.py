"""Look at rows before a window takes them: which are usable, and how many can go in at once."""

import math

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Record, inlined, inner, kernel
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT
from fitd.numerics.wide import sub
from fitd.windows.rule import FADING, MAX_TERM, MESSAGES, SAMPLES, SECONDS, TUMBLING, Rule
from fitd.windows.store import Bank
from fitd.windows.sums import newest_time, time_of


@inlined
def has_complete_x(bank: Bank, rows: Floats, row: int) -> bool:
    return _are_finite(bank, rows, row, bank.layout.columns - 1)


@inlined
def _are_finite(bank: Bank, rows: Floats, row: int, columns: int) -> bool:
    first = bank.layout.first_column
    if not (abs(rows[row, TIME]) <= MAX_TERM and abs(rows[row, first]) <= bank.rule.max_u):
        return False
    for column in range(first + 1, first + columns):  # noqa: SIM110, as numba has no generators
        if not abs(rows[row, column]) <= MAX_TERM:
            return False
    return True


@inlined
def is_usable(bank: Bank, rows: Floats, row: int) -> bool:
    weight = rows[row, WEIGHT]
    if not (weight >= 0 and _are_finite(bank, rows, row, bank.layout.columns)):
        return False
    return bool(weight <= 1 or _bears_weight(bank, rows, row))


@inner
def _bears_weight(bank: Bank, rows: Floats, row: int) -> bool:
    first, weight = bank.layout.first_column, rows[row, WEIGHT]
    largest = 1.0
    for _ in range(bank.layout.degree):
        largest *= max(abs(rows[row, first]), 1.0)
    for column in range(first + 1, first + bank.layout.columns):
        largest = max(largest, abs(rows[row, column]))
    return bool(weight * largest * largest <= MAX_TERM * MAX_TERM)


@kernel
def mark_usable(bank: Bank, rows: Floats, usable: NDArray[np.bool_]) -> None:
    for row in range(len(rows)):
        usable[row] = is_usable(bank, rows, row)


@inner
def lead(bank: Bank, slot: int, rows: Floats, row: int) -> float:
    """How far a row is ahead of the newest, where the window goes by time."""
    if bank.rule.clock != SECONDS or not bank.store.keys[slot].accepted:
        return 0.0
    return sub(time_of(rows, row), newest_time(bank, slot)).real


@inner
def _just_before(time: float) -> float:
    """What is too close to call in float64 is left to `admit`."""
    return time * (1 - math.copysign(1e-15, time))


@inner
def _horizon(rule: Rule, key: Record) -> tuple[float, float, float]:
    """No result falls due before so many more samples, while they come in order between two times."""
    span, every = rule.span.real, rule.every.real
    if rule.every_clock == SECONDS:
        return math.inf, key.tick * every, _just_before((key.tick + 1) * every)
    if rule.every_clock == SAMPLES:
        return every - key.accepted % int(every), -math.inf, math.inf
    if rule.kind == TUMBLING and rule.clock == SECONDS:
        return math.inf, -math.inf, _just_before((key.pane + 1) * span)
    if rule.kind == TUMBLING and rule.clock == SAMPLES:
        return (key.pane + 1) * span - key.accepted, -math.inf, math.inf
    return math.inf, -math.inf, math.inf


@kernel
def horizon(bank: Bank, slot: int) -> tuple[float, float, float]:
    """As `_horizon`, for samples that are each a message."""
    rule, key = bank.rule, bank.store.keys[slot]
    samples, since, until = _horizon(rule, key)
    if rule.every_clock == MESSAGES or rule.detects or key.accepted < 2 or key.jumped or key.behind:
        samples = 0.0
    elif rule.kind == TUMBLING and rule.clock == MESSAGES:
        samples = (key.pane + 1) * rule.span.real - key.messages
    is_timed = rule.clock == SECONDS or rule.every_clock == SECONDS
    return samples, max(since, newest_time(bank, slot).real) if is_timed else since, until


@inner
def uneventful(bank: Bank, slot: int, rows: Floats, first: int, stop: int) -> int:
    """How many rows, from one that is being accepted as the newest, have nothing falling between them."""
    rule, key = bank.rule, bank.store.keys[slot]
    if rule.loss or rule.detects or key.jumped or key.behind or key.accepted < 2:
        return 1
    most, since, until = _horizon(rule, key)
    most, until = (
        min(most, stop - first, key.end - key.stop),
        until if rows[first, TIME] > since else -math.inf,
    )
    if rule.kind == FADING and rule.clock == SECONDS:
        until = min(until, _just_before(key.next_review))
    elif rule.kind == FADING:
        most = min(most, key.next_review - key.accepted)
    is_timed = rule.clock == SECONDS or rule.every_clock == SECONDS
    longest_step = rule.max_jump * (1 - 1e-15) if rule.clock == SECONDS else math.inf
    row, stop = first + 1, first + int(most)
    while row < stop and is_usable(bank, rows, row):
        if is_timed:
            step = (rows[row, TIME] - rows[row - 1, TIME]) + (rows[row, TIME_LOW] - rows[row - 1, TIME_LOW])
            if not (0 <= step < longest_step and rows[row, TIME] < until):
                break
        row += 1
    return row - first
