"""Follow a solved regression from row to row, in k² steps for each where a solve takes k³.

The exact solution c₀ of some recent window is the *anchor*, with G₀⁻¹ = WᵀW. A row that enters or leaves is
taken, in double-double, to a = W·φ and its residual r = y − φ·c₀. That holds all of the cancellation. What is
left is to minimise ‖δ‖² + Σ ±w·(r − a·δ)², whose matrix A starts as the identity, so plain recursive least
squares on P = A⁻¹ serves in float64. Then c = c₀ + Wᵀδ. `holds_good` says when a new anchor is needed.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Records, Wides, inner, spliced
from fitd.numerics.conversion import convert
from fitd.numerics.elimination import ABSENT, MAX_CONDITION, SOLVED, System, own_squares, rounding_floor
from fitd.numerics.lanes import LANES, aligned_zeros, fma, load, spread, store
from fitd.numerics.layout import CENTER, Layout, first_column
from fitd.numerics.wide import add_product_parts, mul, sub

MARGIN = 1e4  # by which an anchor is clear of any other status
MOST_GROWTH = 256.0  # of the information, before the next anchor
_MOST_LOSS = 30.0**2  # to cancellation, in a sum of squares

# The rows of `vectors`. Lane k of WHITE is φ·c₀, that of GAIN is a·δ, and UNIT is 1 there alone.
# LENGTH is about the root of Σ w·term², for each published term.
WHITE, WHITE_LOW, GAIN, SCALE, UNIT, ANCHOR, LENGTH, COEF = range(8)

_TALLY = np.dtype(
    [
        (name, np.float64)
        for name in (
            "information",  # tr A
            "most_information",
            "variance",  # tr P
            "y_squares",  # Σ w·y²
            "amplification",  # from ‖δ‖² to the sum of squares of the published terms, at most
            "farthest",  # the largest ‖δ‖² so far
        )
    ]
)


class Recursion(NamedTuple):
    """Rows are padded to whole lanes, with at least one beyond k."""

    high: Floats  # row j: what term j adds to each term less its fit by those before, and in lane k to φ·c₀
    low: Floats
    inverse: Floats  # P, and δ in lane k
    mapping: Floats  # row i: what δᵢ adds to the published coefficients
    vectors: Floats
    center: Floats
    terms: Wides
    pair: Wides
    tally: Records


def make_recursion(layout: Layout) -> Recursion:
    k = layout.terms - 1
    width = (k // LANES + 1) * LANES
    high, low, inverse, mapping = aligned_zeros(4, k, width)
    vectors = aligned_zeros(COEF + 1, width)
    vectors[UNIT, k] = 1
    terms, pair = np.ones(k, np.complex128), np.zeros(2 * k, np.complex128)
    return Recursion(
        high, low, inverse, mapping, vectors, np.zeros(layout.columns), terms, pair, np.zeros(1, _TALLY)
    )


@inner
def set_anchor(
    layout: Layout, summary: Wides, system: System, origin: float, conversion: Wides, recursion: Recursion
) -> bool:
    """From a solved system. Returns whether it is sound enough to be followed."""
    k, tally, pair, vectors = layout.terms - 1, recursion.tally[0], recursion.pair, recursion.vectors
    _measure_terms(layout, summary, origin, conversion, vectors[LENGTH])
    tally.amplification = tally.farthest = condition = 0.0
    for i in range(k + 1):
        scale = 1.0
        if i < k:
            least = MARGIN * max(system.floors[i], rounding_floor(layout, summary, i))
            if system.fates[i] != ABSENT and not (system.fates[i] == SOLVED and system.pivots[i] > least):
                return False
            scale = 1 / math.sqrt(system.pivots[i]) if system.fates[i] == SOLVED else 0.0
        vectors[SCALE, i] = scale
        for j in range(k):
            pair[j] = system.rows[i, j] if i < k else system.coef[j]
            recursion.high[j, i], recursion.low[j, i] = pair[j].real, pair[j].imag
            recursion.inverse[j, i] = i == j
        convert(conversion, pair)
        published = recursion.mapping[i] if i < k else vectors[ANCHOR]
        for j in range(k):
            published[j] = pair[k + j].real * scale
            if i < k:
                tally.amplification += (published[j] * vectors[LENGTH, j]) ** 2
                condition += k * (pair[j].real * scale) ** 2 * own_squares(layout, summary, j)  # squared
    for column in range(layout.columns):
        recursion.center[column] = summary[CENTER + column].real
    tally.information = tally.most_information = tally.variance = k
    tally.y_squares = vectors[LENGTH, k] ** 2
    return bool(condition * MARGIN < MAX_CONDITION**2)


@spliced
def _measure_terms(layout: Layout, summary: Wides, origin: float, conversion: Wides, lengths: Floats) -> None:
    total = summary[layout.gram].real
    for term in range(layout.terms):
        length, column = math.sqrt(own_squares(layout, summary, term)), max(term - layout.degree, 0)
        offset = abs(summary[CENTER + column].real - (0.0 if column else origin)) ** (1 if column else term)
        lengths[term] = max(length, offset * math.sqrt(total))
        if not column:  # another basis has another leading coefficient
            lengths[term] /= abs(conversion[term, term].real)


@inner
def take_row(layout: Layout, recursion: Recursion, rows: Floats, row: int, weight: float) -> float:
    """With a negative weight, the row leaves. Returns the new fit at its x."""
    k, vectors, inverse, tally = layout.terms - 1, recursion.vectors, recursion.inverse, recursion.tally[0]
    _whiten(layout, recursion, rows, row)
    for lane in range(0, k + 1, LANES):
        total = spread(0.0)
        for j in range(k):
            total = fma(spread(vectors[WHITE, j]), load(inverse, j, lane), total)
        store(vectors, GAIN, lane, total)
    leverage = length = pull = 0.0
    for j in range(k):
        white, gain = vectors[WHITE, j], vectors[GAIN, j]
        leverage, length, pull = leverage + white * gain, length + white * white, pull + gain * gain
    value = vectors[WHITE, k] + (vectors[WHITE_LOW, k] + vectors[GAIN, k])
    if weight == 0:  # its y may be missing
        return float(value)
    y = rows[row, layout.first_column + layout.columns - 1]
    residual = (y - vectors[WHITE, k]) - vectors[WHITE_LOW, k]
    share = weight / (1 + weight * leverage)
    for lane in range(0, k + 1, LANES):
        step = fma(spread(residual), load(vectors, UNIT, lane), -load(vectors, GAIN, lane)) * spread(share)
        for j in range(k):
            store(inverse, j, lane, fma(spread(vectors[GAIN, j]), step, load(inverse, j, lane)))
    tally.information += weight * length
    tally.most_information = max(tally.most_information, tally.information)
    tally.variance -= share * pull
    tally.y_squares += weight * y * y
    # A may be lopsided by a factor of about 16, and may shrink by 4. Beyond that, P loses digits.
    if not (
        share * weight > 0
        and tally.information * tally.variance < k * (k + 16)
        and tally.most_information < min(4 * tally.information, MOST_GROWTH * k)
    ):
        tally.information = math.nan
    return float(value + share * leverage * (residual - vectors[GAIN, k]))


@spliced
def _whiten(layout: Layout, recursion: Recursion, rows: Floats, row: int) -> None:
    k, terms, high, low = layout.terms - 1, recursion.terms, recursion.high, recursion.low
    u = power = sub(first_column(layout, rows[row]), complex(recursion.center[0]))
    for j in range(1, layout.degree + 1):
        terms[j], power = power, mul(power, u)
    for column in range(1, layout.columns - 1):
        value = rows[row, layout.first_column + column]
        terms[layout.degree + column] = sub(complex(value), complex(recursion.center[column]))
    for lane in range(0, k + 1, LANES):
        a, b = load(high, 0, lane), load(low, 0, lane)
        for j in range(1, min(lane + LANES, k)):
            a, b = add_product_parts(
                a, b, spread(terms[j].real), spread(terms[j].imag), load(high, j, lane), load(low, j, lane)
            )
        total = a + b
        store(recursion.vectors, WHITE, lane, total * load(recursion.vectors, SCALE, lane))
        store(recursion.vectors, WHITE_LOW, lane, b - (total - a))


@spliced
def holds_good(layout: Layout, recursion: Recursion) -> bool:
    """Write the published coefficients to `vectors[COEF]`, and say whether they have 13 digits."""
    k, vectors, tally = layout.terms - 1, recursion.vectors, recursion.tally[0]
    distance = 0.0
    for lane in range(0, k, LANES):
        total, distance = spread(0.0), 0.0
        for i in range(k):
            offset = recursion.inverse[i, k]
            total, distance = (
                fma(spread(offset), load(recursion.mapping, i, lane), total),
                distance + offset * offset,
            )
        store(vectors, COEF, lane, total + load(vectors, ANCHOR, lane))
    if not distance <= tally.farthest:  # a NaN too
        tally.farthest = distance
    # Rounding is relative to the farthest that δ has been, so that must not dwarf y or the terms.
    loss, size = tally.farthest * tally.information / (_MOST_LOSS * k), tally.y_squares
    if not loss <= size:
        return False
    for j in range(k if loss * tally.amplification > size else 0):
        size += (vectors[COEF, j] * vectors[LENGTH, j]) ** 2 * tally.information / k
    return bool(loss * tally.amplification <= size < math.inf)
