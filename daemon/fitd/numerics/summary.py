"""The summary of a set of rows: G = Σ f·w·φφᵀ over their terms φ, in double-double.

Summaries only ever add. Each is kept about the weighted mean of its own rows, and moves there *before* it
takes in more, so rounding stays near 1e-32 of the spread of the rows that it holds, wherever they lie.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Wides, inner, spliced
from fitd.numerics.extremes import age_extremes, clear_extremes, find_extremes, offer_extreme
from fitd.numerics.lanes import LANES, aligned_zeros, load, spread, store
from fitd.numerics.layout import (
    CENTER,
    COUNT,
    EARLIEST,
    EPOCH,
    FADED,
    FADED_CUBED,
    FADED_SQUARED,
    LOG_WEIGHT,
    TIME,
    TIME_LOW,
    WEIGHT,
    Layout,
    entry,
)
from fitd.numerics.wide import (
    add,
    add_product,
    add_product_parts,
    product_parts,
    scaled,
    sub,
    sum_lanes,
    sum_parts,
)

BLOCK = 256  # rows that are summed in one go


class Block(NamedTuple):
    """Working space. Rows of `high` and `low`: the terms, the terms times f·w, and one for f·w itself."""

    high: Floats
    low: Floats
    fade: Floats  # f for each row of the block; 1 unless the caller sets it
    center: Floats
    spare: Wides


def make_block(layout: Layout) -> Block:
    high, low = aligned_zeros(2, 2 * layout.terms + 2, BLOCK)
    return Block(high, low, np.ones(BLOCK), np.zeros(layout.columns), np.zeros(layout.size, np.complex128))


@inner
def copy(source: Wides, target: Wides) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner
def clear(summary: Wides) -> None:
    for i in range(len(summary)):
        summary[i] = 0


@inner
def add_rows(layout: Layout, summary: Wides, rows: Floats, start: int, stop: int, block: Block) -> None:
    """Add at most BLOCK rows."""
    count = stop - start
    padded = (count + LANES - 1) // LANES * LANES
    columns = layout.columns - _has_no_z(layout, summary, rows[start:stop])
    _gather(layout, columns, summary, rows[start:stop], padded, block)
    _find_mean(layout, columns, summary, padded, block)
    move(layout, summary, block.center)
    _make_terms(layout, columns, padded, block)
    weights = 2 * layout.terms
    for gram in range(layout.gram, layout.size, layout.entries):
        _add_products(layout, columns, summary, gram, padded, block)
        if layout.fading:
            for i in range(count):
                block.high[weights, i] *= block.fade[i]


@inner
def _has_no_z(layout: Layout, summary: Wides, rows: Floats) -> bool:
    """Points in 2-D that have room for a third coordinate need no sums of it."""
    if layout.spanned != 3 or summary[CENTER + 2].real != 0:
        return False
    others = 0
    for i in range(len(rows)):
        others += rows[i, layout.first_column + 2] != 0
    return others == 0 and summary[layout.gram + layout.entries - 1].real == 0


@spliced
def _gather(layout: Layout, columns: int, summary: Wides, rows: Floats, padded: int, block: Block) -> None:
    """Turn rows into columns, in the places of the weighted terms, and add up the summary's head."""
    high, weights, count = block.high, 2 * layout.terms, len(rows)
    if summary[COUNT].real == 0:
        summary[EARLIEST] = math.inf
        clear_extremes(summary, layout.extremes, layout.gram)
    faded = faded_squared = faded_cubed = log_weight = 0.0
    earliest = summary[EARLIEST].real
    for i in range(count):
        weight, fade = rows[i, WEIGHT], block.fade[i]
        high[weights, i] = weight * fade
        earliest = min(earliest, rows[i, TIME])
        if weight > 0:
            faded += fade
            faded_squared += fade * fade
            faded_cubed += fade * fade * fade
            if weight != 1:
                log_weight += fade * math.log(weight)
    for i in range(count, padded):
        high[weights, i] = block.low[layout.terms, i] = 0
    for i in range(count if layout.first_column == TIME else 0):
        block.low[layout.terms, i] = rows[i, TIME_LOW]
    for column in range(layout.columns):
        source, target = rows[:, layout.first_column + column], high[layout.terms + column]
        for i in range(count):
            target[i] = source[i]
        for i in range(count, padded):
            target[i] = source[0]
        if column < layout.spanned:
            find_extremes(layout, summary, rows[: count if column < columns else 1], column, block.fade)
    summary[COUNT] += count
    summary[EARLIEST] = earliest
    summary[FADED] = add(summary[FADED], complex(faded))
    summary[FADED_SQUARED] = add(summary[FADED_SQUARED], complex(faded_squared))
    summary[FADED_CUBED] = add(summary[FADED_CUBED], complex(faded_cubed))
    summary[LOG_WEIGHT] = add(summary[LOG_WEIGHT], complex(log_weight))


@inner
def _pull(layout: Layout, summary: Wides, column: int, guess: float) -> float:
    """Σ f·w·(column − guess)"""
    linear_term = layout.degree + column if column else min(layout.degree, 1)
    about_center = summary[layout.gram + entry(layout.degree, 0, linear_term)].real if linear_term else 0.0
    return float(summary[layout.gram].real * (summary[CENTER + column].real - guess) + about_center)


@spliced
def _find_mean(layout: Layout, columns: int, summary: Wides, padded: int, block: Block) -> None:
    weights, zero = 2 * layout.terms, spread(0.0)
    lanes = zero
    for i in range(0, padded, LANES):
        lanes = lanes + load(block.high, weights, i)
    total = summary[layout.gram].real + sum_lanes(lanes, zero).real
    for column in range(layout.columns):
        mean = 0.0
        for _ in range(2 if total > 0 and column < columns else 0):  # the second removes the first's rounding
            lanes = zero
            for i in range(0, padded, LANES):
                offsets = load(block.high, layout.terms + column, i) - spread(mean)
                lanes = lanes + load(block.high, weights, i) * offsets
            mean += (_pull(layout, summary, column, mean) + sum_lanes(lanes, zero).real) / total
        block.center[column] = mean


@spliced
def _make_terms(layout: Layout, columns: int, padded: int, block: Block) -> None:
    high, low, zero = block.high, block.low, spread(0.0)
    for i in range(0, padded, LANES):
        for column in range(columns - 1, -1, -1):
            values = layout.terms + column
            a, b = sum_parts(load(high, values, i), load(low, values, i), spread(-block.center[column]), zero)
            store(high, layout.degree + column, i, a)
            store(low, layout.degree + column, i, b)
        power_high, power_low = spread(1.0), zero
        for power in range(layout.degree + 1):
            store(high, power, i, power_high)
            store(low, power, i, power_low)
            power_high, power_low = product_parts(power_high, power_low, a, b)


@spliced
def _add_products(layout: Layout, columns: int, summary: Wides, gram: int, padded: int, block: Block) -> None:
    high, low, zero = block.high, block.low, spread(0.0)
    weights, weighted = 2 * layout.terms, 2 * layout.terms + 1
    place = gram
    for left in range(layout.degree + columns):
        for i in range(0, padded, LANES):
            a, b = product_parts(load(high, left, i), load(low, left, i), load(high, weights, i), zero)
            store(high, weighted, i, a)
            store(low, weighted, i, b)
        for right in range(max(left - 1, 0) if left <= layout.degree else 0, left + 1):
            total_high = total_low = zero
            for i in range(0, padded, LANES):
                a, b = load(high, weighted, i), load(low, weighted, i)
                total_high, total_low = add_product_parts(
                    total_high, total_low, a, b, load(high, right, i), load(low, right, i)
                )
            summary[place] = add(summary[place], sum_lanes(total_high, total_low))
            place += 1


@inner
def move(layout: Layout, summary: Wides, center: Floats) -> None:
    """Take the sums about another centre, by the binomial theorem."""
    degree = layout.degree
    for column in range(layout.columns):
        step = sub(summary[CENTER + column], complex(center[column]))
        summary[CENTER + column] = center[column]
        if step.real == 0 or summary[layout.gram].real == 0:
            continue
        for gram in range(layout.gram, layout.size, layout.entries):
            if column == 0:
                for term in range(degree, layout.terms):
                    start = gram + (entry(degree, term, 0) if term > degree else 0)
                    top = degree if term > degree else 2 * degree
                    for lowest in range(top):
                        for i in range(start + top, start + lowest, -1):
                            summary[i] = add_product(summary[i], step, summary[i - 1])
            else:
                term = degree + column
                own, plain = gram + entry(degree, term, term), gram + entry(degree, term, 0)
                summary[own] = add_product(summary[own], step, summary[plain])
                for other in range(layout.terms):
                    i = gram + entry(degree, term, other)
                    summary[i] = add_product(summary[i], step, summary[gram + entry(degree, 0, other)])


@inner
def merge(layout: Layout, summary: Wides, other: Wides, block: Block) -> None:
    """Add another summary of unfaded rows."""
    if other[COUNT].real == 0:
        return
    if summary[COUNT].real == 0:
        copy(other, summary)
        return
    total = summary[layout.gram].real + other[layout.gram].real
    for column in range(layout.columns):
        mean = 0.0
        for _ in range(2 if total > 0 else 0):
            mean += (_pull(layout, summary, column, mean) + _pull(layout, other, column, mean)) / total
        block.center[column] = mean
    moved = block.spare
    copy(other, moved)
    move(layout, moved, block.center)
    move(layout, summary, block.center)
    for i in range(EARLIEST):
        summary[i] = add(summary[i], moved[i])
    for i in range(layout.gram, layout.size):
        summary[i] = add(summary[i], moved[i])
    summary[EARLIEST] = min(summary[EARLIEST].real, moved[EARLIEST].real)
    for which in range(2 * layout.spanned):
        offer_extreme(layout, summary, which, moved[layout.extremes + which * layout.spanned :])


@inner
def fade(layout: Layout, summary: Wides, epoch: float) -> None:
    """Let the sums age to a later whole half-life. Halving is exact, so no error builds up."""
    before = summary[EPOCH].real
    summary[EPOCH] = epoch
    if epoch == before or summary[COUNT].real == 0:
        return
    factor = 2.0 ** (before - epoch)
    summary[FADED] = scaled(summary[FADED], factor)
    summary[LOG_WEIGHT] = scaled(summary[LOG_WEIGHT], factor)
    summary[FADED_SQUARED] = scaled(summary[FADED_SQUARED], factor * factor)
    summary[FADED_CUBED] = scaled(summary[FADED_CUBED], factor * factor * factor)
    for i in range(layout.gram, layout.gram + layout.entries):
        summary[i] = scaled(summary[i], factor)
        summary[i + layout.entries] = scaled(summary[i + layout.entries], factor * factor)
    age_extremes(layout, summary, before)
