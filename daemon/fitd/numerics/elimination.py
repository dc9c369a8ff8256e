"""Minimise Σ f·w·(y − φ·c)², plus any penalty, by eliminating one term at a time in double-double.

Row j of V is term j less its fit by the terms eliminated before it, and the pivot Dⱼ is the information in
that remainder. So G⁻¹ = Σ VⱼVⱼᵀ/Dⱼ, y's row of V holds the solution, and the row of a term that was left
out is a direction that the samples do not fix.
"""

from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Ints, Wides, inner
from fitd.numerics.layout import CENTER, Layout, entry
from fitd.numerics.wide import Wide, add, add_product, div, mul

WAITING, SOLVED, ABSENT, HELD, UNFIXED = range(5)  # what became of a term

MAX_CONDITION = 1e12
LEAST_PIVOT = MAX_CONDITION**-2  # as a share of the term's own sum of squares


class System(NamedTuple):
    """Working space, and afterwards the answer."""

    penalty: Wides  # in: P, a quadratic form in (c, −1)
    original: Wides  # G + strength·P
    gram: Wides  # the same as it is worked on; lower triangle
    rows: Wides  # V
    column: Wides
    coef: Wides  # of the centred terms
    pivots: Floats  # D; 0 where it is rounding alone
    remaining: Floats  # the objective after each term
    fates: Ints
    floors: Floats  # in: a term with a smaller pivot is held
    kept: Wides  # in: the coefficient that it is held at
    origin: Floats  # zeros


def make_system(layout: Layout) -> System:
    n = layout.terms
    penalty, original, gram, rows = np.zeros((4, n, n), np.complex128)
    column, coef, kept = np.zeros((3, n), np.complex128)
    pivots, remaining, floors, origin = np.zeros((4, n))
    fates = np.zeros(n, np.int64)
    return System(penalty, original, gram, rows, column, coef, pivots, remaining, fates, floors, kept, origin)


@inner
def own_squares(layout: Layout, summary: Wides, term: int) -> float:
    return float(summary[layout.gram + entry(layout.degree, term, term)].real)


@inner
def rounding_floor(layout: Layout, summary: Wides, term: int) -> float:
    """The sum of squares that rounding or underflow alone can give a constant term."""
    column = max(term - layout.degree, 0)
    center = summary[CENTER + column].real if column or term == 1 else 0.0
    underflow = 1e-140 if layout.fading else 1e-290  # H underflows at the square root of G
    return float(summary[layout.gram].real * ((1e-26 * center) ** 2 + underflow))


@inner
def solve(
    layout: Layout,
    intercept: bool,
    summary: Wides,
    system: System,
    strength: Wide,
    degree: int,
    least_pivot: float,
) -> Wide:
    """Fill in the system, leaving out powers above the degree, and return the least objective.

    Without an intercept, the summary must be about zero.
    """
    y = layout.terms - 1
    for i in range(layout.terms):
        system.fates[i] = WAITING
        for j in range(layout.terms):
            value = summary[layout.gram + entry(layout.degree, i, j)]
            if strength.real:
                value = add_product(value, strength, system.penalty[i, j])
            system.gram[i, j] = system.original[i, j] = value
            system.rows[i, j] = 1.0 if i == j else 0.0
    for term in range(y):
        pivot, own = (
            system.gram[term, term].real,
            max(own_squares(layout, summary, term), system.original[term, term].real),
        )
        if pivot <= max(least_pivot * own, rounding_floor(layout, summary, term)):
            pivot = 0.0
        system.pivots[term] = pivot
        if (term == 0 and not intercept) or degree < term <= layout.degree:
            system.fates[term] = ABSENT
        elif 1 < term <= layout.degree and system.fates[term - 1] != SOLVED:
            system.fates[term] = system.fates[term - 1]
        elif pivot < system.floors[term]:
            system.fates[term] = HELD
        elif pivot == 0:
            system.fates[term] = UNFIXED
        else:
            _eliminate(system, term)
        system.remaining[term] = system.gram[y, y].real
    for term in range(y):
        system.coef[term] = -system.rows[y, term]
    system.coef[0] = add(system.coef[0], summary[CENTER + layout.columns - 1])
    return _apply_holds(system, y)


@inner
def _eliminate(system: System, term: int) -> None:
    gram, rows, fates = system.gram, system.rows, system.fates
    fates[term] = SOLVED
    for i in range(len(fates)):
        system.column[i] = gram[max(i, term), min(i, term)]
    inverse = div(complex(-1.0), gram[term, term])
    for i in range(len(fates)):
        if fates[i] != SOLVED:
            factor = mul(system.column[i], inverse)
            for j in range(term + 1):
                rows[i, j] = add_product(rows[i, j], factor, rows[term, j])
            for j in range(i + 1):
                if fates[j] != SOLVED:
                    gram[i, j] = add_product(gram[i, j], factor, system.column[j])


@inner
def _apply_holds(system: System, y: int) -> Wide:
    squares = system.gram[y, y]
    for i in range(y):
        if system.fates[i] == HELD:
            slope = system.gram[y, i] * -2
            for j in range(y):
                system.coef[j] = add_product(system.coef[j], system.kept[i], system.rows[i, j])
                if system.fates[j] == HELD:
                    slope = add_product(slope, system.kept[j], system.gram[max(i, j), min(i, j)])
            squares = add_product(squares, system.kept[i], slope)
    return complex(squares)


@inner
def shift_powers(coef: Wides, degree: int, step: complex) -> None:
    """Rewrite a polynomial in u as one in u − step."""
    for lowest in range(degree):
        for i in range(degree - 1, lowest - 1, -1):
            coef[i] = add_product(coef[i], step, coef[i + 1])
