"""Under forgetting, keep the last estimate along a direction that the samples have stopped exciting.

Once a half-life the window is *reviewed*. Information that lasts through three reviews is *sustained*, which
a spike's never is, as it halves each time. A spike can also prop up a later term's pivot for as long as it
pins an earlier term, so the term's own sum of squares must last too.
A term is held while its information is under FAINT of that level.
A regression's information is its pivots, which don't depend on the origin; a line's is its spread,
and a plane's the spread across its width.
"""

import math

from fitd.numerics.compiler import Floats, Wides, inner, spliced
from fitd.numerics.elimination import LEAST_PIVOT, System, own_squares, shift_powers, solve
from fitd.numerics.layout import CENTER, TIME, Layout, entry
from fitd.numerics.summary import move
from fitd.numerics.wide import add_product, sub

FAINT = 1e-6
_LASTING = 0.75  # of the information at the review before

# The rows of a hold, which has a column for each term.
LEVEL, LAST, BEFORE_LAST, LAST_SQUARES, SQUARES_BEFORE_LAST, KEPT = range(6)
HOLD_ROWS = 6

WITH_INTERCEPT, THROUGH_ORIGIN, LINE, PLANE = range(4)  # how a model reads its summary


@inner
def load_hold(layout: Layout, form: int, summary: Wides, hold: Floats, scale: float, system: System) -> None:
    """Tell `solve` which terms to hold, and at what. The constant is never held: its place has u's centre."""
    if not layout.fading:
        return
    for term in range(1, layout.terms - 1):
        system.floors[term] = FAINT * hold[LEVEL, term] / scale
        system.kept[term] = hold[KEPT, term]
    if form == WITH_INTERCEPT:
        system.kept[0] = 0
        shift_powers(system.kept, layout.degree, sub(summary[CENTER], complex(hold[KEPT, 0])))


@spliced
def solve_holding(
    layout: Layout, form: int, summary: Wides, hold: Floats, scale: float, system: System
) -> float:
    """Plain least squares, for a window's own use. Returns Σ f·w·r²."""
    if form == THROUGH_ORIGIN:
        move(layout, summary, system.origin)
    load_hold(layout, form, summary, hold, scale, system)
    return solve(layout, form == WITH_INTERCEPT, summary, system, 0j, layout.degree, LEAST_PIVOT).real


@inner
def total_spread(layout: Layout, summary: Wides) -> float:
    spread = 0.0
    for term in range(1, layout.terms):
        spread += own_squares(layout, summary, term)
    return spread


@inner
def flat_information(layout: Layout, along: int, summary: Wides) -> float:
    """A plane's is Σ λᵢ·λⱼ / Σ λ over the scatter's eigenvalues, which is within a factor of 3 of the second."""
    spread = total_spread(layout, summary)
    if along == 1 or not spread > 0:
        return spread
    gram, minors = summary[layout.gram :], 0j
    unit = math.exp2(-(math.log2(spread) // 1))  # so that the products stay finite
    for i in range(2, 4):
        for j in range(1, i):
            both = gram[entry(1, i, j)] * unit
            minors = add_product(minors, gram[entry(1, i, i)] * unit, gram[entry(1, j, j)] * unit)
            minors = add_product(minors, both, -both)
    return minors.real / (spread * unit) / unit


@inner
def review(layout: Layout, form: int, summary: Wides, hold: Floats, scale: float, system: System) -> None:
    """Note the information and the estimate of a window. The summary is a copy that may be moved."""
    if form >= LINE:
        information = flat_information(layout, 1 + (form == PLANE), summary) * scale
        _note(hold, 0, information, total_spread(layout, summary) * scale, False)
        if information >= FAINT * hold[LEVEL, 0]:
            for i in range(layout.columns):
                for j in range(i + 1):
                    hold[KEPT, i * (i + 1) // 2 + j] = summary[layout.gram + entry(1, i + 1, j + 1)].real
        return
    solve_holding(layout, form, summary, hold, scale, system)
    hold[KEPT, 0] = summary[CENTER].real
    for term in range(1, layout.terms - 1):
        # Time never stands idle: less information about it only means another sample rate.
        follows = layout.first_column == TIME and term <= layout.degree
        _note(hold, term, system.pivots[term] * scale, own_squares(layout, summary, term) * scale, follows)
        hold[KEPT, term] = system.coef[term].real


@inner
def _lasts(now: float, last: float, before_last: float) -> bool:
    return now >= _LASTING * last and last >= _LASTING * before_last


@inner
def _note(hold: Floats, term: int, information: float, squares: float, follows: bool) -> None:
    last, before_last = hold[LAST, term], hold[BEFORE_LAST, term]
    last_squares, squares_before_last = hold[LAST_SQUARES, term], hold[SQUARES_BEFORE_LAST, term]
    if _lasts(information, last, before_last) and _lasts(squares, last_squares, squares_before_last):
        sustained = min(information, last, before_last)
        hold[LEVEL, term] = sustained if follows else max(sustained, hold[LEVEL, term])
    hold[LAST, term], hold[BEFORE_LAST, term] = information, last
    hold[LAST_SQUARES, term], hold[SQUARES_BEFORE_LAST, term] = squares, last_squares


def hold_width(layout: Layout) -> int:
    return max(layout.terms, 6) if layout.fading else 0  # 6: the scatter of points in space
