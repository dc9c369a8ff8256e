"""Ridge and total least squares: two uses of the size q = ‖B·T·c‖² of the published coefficients.

Ridge minimises S + λq, where S = Σ f·w·r². Total least squares minimises S/(1 + q), with each term's error
relative to y's on the diagonal of B. Its least value λ is the root of F(λ) = min(S − λq) − λ, so it is a
ridge of strength −λ. F is concave and falls, up to a pole where G − λP turns singular.
"""

import math

from fitd.numerics.compiler import Floats, Wides, inner
from fitd.numerics.elimination import System
from fitd.numerics.layout import CENTER, Layout
from fitd.numerics.wide import Wide, add, add_product, div, mul, scaled, sub


@inner
def make_penalty(
    layout: Layout, summary: Wides, matrix: Floats, conversion: Wides, rows: Wides, system: System
) -> None:
    """Write the rows of B·T, each followed by its target in centred y, and from them P."""
    k = layout.terms - 1
    for row in range(len(matrix)):
        for term in range(k):
            total = 0j
            for j in range(k):
                if matrix[row, j]:
                    total = add_product(total, complex(matrix[row, j]), conversion[term, j])
            rows[row, term] = total
        rows[row, k] = mul(rows[row, 0], -summary[CENTER + layout.columns - 1])
    for i in range(k + 1):
        for j in range(i + 1):
            total = 0j
            for row in range(len(matrix)):
                total = add_product(total, rows[row, i], rows[row, j])
            system.penalty[i, j] = system.penalty[j, i] = total


@inner
def penalty_size(rows: Wides, system: System, pull: Wides) -> Wide:
    """q at the system's solution. Half its gradient goes in `pull`."""
    size = 0j
    for term in range(len(pull)):
        pull[term] = 0
    for row in range(len(rows)):
        total = 0j
        for term in range(len(pull)):
            total = add_product(total, rows[row, term], system.coef[term])
        size = add_product(size, total, total)
        for term in range(len(pull)):
            pull[term] = add_product(pull[term], total, rows[row, term])
    return size


@inner
def next_guess(bounds: Wides, guess: Wide, objective: Wide, size: Wide, past_pole: bool) -> Wide:
    """Newton's step towards the root of F, or bisection where that would leave the bounds on it.

    Returns the guess itself once it is the root, and NaN if there is none below the pole.
    """
    step = div(sub(objective, guess), add(size, complex(1.0)))
    if not past_pole and abs(step.real) <= 1e-27 * guess.real:
        return guess
    bounds[1 if past_pole or step.real < 0 else 0] = guess
    following = add(guess, step)
    if past_pole or not (sub(following, bounds[0]).real > 0 and sub(bounds[1], following).real > 0):
        following = scaled(add(bounds[0], bounds[1]), 0.5)
    return following if sub(bounds[1], bounds[0]).real > 1e-29 * bounds[1].real else complex(math.nan)
