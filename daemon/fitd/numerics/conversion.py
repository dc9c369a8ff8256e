"""From the coefficients c of centred terms to the published ones, T·c: about their origin, in their basis.

A *pair* is a vector c followed by T·c.
"""

import math

from fitd.numerics.compiler import Floats, Wides, inner
from fitd.numerics.elimination import HELD, UNFIXED, System, own_squares, shift_powers
from fitd.numerics.layout import CENTER, Layout
from fitd.numerics.wide import Wide, add_product, div, sub

_NEGLIGIBLE = 1e-9  # a share that counts as cancelled


@inner
def make_conversion(layout: Layout, summary: Wides, origin: Wide, basis: Wides, conversion: Wides) -> None:
    """Write Tᵀ. `basis` is upper triangular and turns powers into another basis; it is empty for powers."""
    step = sub(origin, summary[CENTER])
    for term in range(len(conversion)):
        published = conversion[term]
        for j in range(len(conversion)):
            published[j] = 1.0 if j == term else 0.0
        if term > layout.degree:
            published[0] = -summary[CENTER + term - layout.degree]
            continue
        shift_powers(published, term, step)
        for j in range(min(len(basis), term + 1)):
            total = 0j
            for power in range(j, term + 1):
                total = add_product(total, basis[j, power], published[power])
            published[j] = total


@inner
def publish(
    layout: Layout, summary: Wides, system: System, conversion: Wides, pairs: Wides, stderr: Floats
) -> None:
    """Put the least-norm solution in the last pair. `stderr` is left 0, or NaN where unfixed."""
    k = layout.terms - 1
    for term in range(k):
        pairs[k, term], stderr[term] = system.coef[term], 0.0
    convert(conversion, pairs[k])
    for term in range(k):
        if system.fates[term] >= HELD:
            _loose_direction(layout, summary, system, term, conversion, pairs[term], stderr)
    for term in range(k):
        if system.fates[term] == UNFIXED:  # Gram-Schmidt on the published halves gives the least norm
            for later in range(term + 1, k + 1):
                if later == k or system.fates[later] == UNFIXED:
                    _remove_along(pairs[later], pairs[term])


@inner
def convert(conversion: Wides, pair: Wides) -> None:
    k = len(conversion)
    for j in range(k):
        total = 0j
        for term in range(k):
            if conversion[term, j].real != 0:
                total = add_product(total, conversion[term, j], pair[term])
        pair[k + j] = total


@inner
def _loose_direction(
    layout: Layout, summary: Wides, system: System, term: int, conversion: Wides, pair: Wides, stderr: Floats
) -> None:
    k = layout.terms - 1
    least = _NEGLIGIBLE**2 * own_squares(layout, summary, term)
    for j in range(k):
        matters = j == term or system.rows[term, j].real ** 2 * own_squares(layout, summary, j) > least
        pair[j] = system.rows[term, j] if matters else 0j
    convert(conversion, pair)
    for j in range(k):
        uncancelled = 0.0
        for i in range(k):
            uncancelled += abs(conversion[i, j].real * pair[i].real)
        if abs(pair[k + j].real) > _NEGLIGIBLE * uncancelled:
            stderr[j] = math.nan


@inner
def _remove_along(pair: Wides, direction: Wides) -> None:
    overlap = length = 0j
    for j in range(len(pair) // 2, len(pair)):
        overlap = add_product(overlap, pair[j], direction[j])
        length = add_product(length, direction[j], direction[j])
    factor = -div(overlap, length)
    for j in range(len(pair)):
        pair[j] = add_product(pair[j], factor, direction[j])
