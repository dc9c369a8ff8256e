"""Splines through given points.

A spline is `breaks` and `coef`, as scipy's PPoly takes them: coef[j, i] multiplies (x − breaks[i])^(degree − j).
With gaps h and chord slopes m, a cubic's second derivatives M solve hᵢ₋₁Mᵢ₋₁ + 2(hᵢ₋₁ + hᵢ)Mᵢ + hᵢMᵢ₊₁ = 6(mᵢ − mᵢ₋₁).
"""

import math

from fitd.numerics.compiler import Floats, inner, kernel

NATURAL, NOT_A_KNOT, CLAMPED = range(3)


@kernel
def merge_ties(x: Floats, y: Floats, weights: Floats) -> tuple[int, float]:
    """Merge samples at one x into their weighted mean, in place.

    Returns how many are left, and Σ w·(y − mean)². If x is not sorted, it returns −1 and changes nothing.
    """
    for i in range(1, len(x)):
        if x[i] < x[i - 1]:
            return -1, 0.0
    last, squares = 0, 0.0
    for i in range(1, len(x)):
        if x[i] == x[last]:
            excess, share = y[i] - y[last], weights[i] / (weights[last] + weights[i])
            squares += weights[last] * share * excess * excess
            y[last] += share * excess
            weights[last] += weights[i]
        else:
            last += 1
            x[last], y[last], weights[last] = x[i], y[i], weights[i]
    return min(last + 1, len(x)), squares


@kernel
def interpolate(x: Floats, y: Floats, ends: int, first_slope: float, last_slope: float, coef: Floats) -> None:
    """`coef` has a row for each power. A quadratic's first piece is straight."""
    degree, pieces = len(coef) - 1, len(x) - 1
    slopes = coef[degree - 1]
    for i in range(pieces):
        coef[degree, i], slopes[i] = y[i], (y[i + 1] - y[i]) / (x[i + 1] - x[i])
    if degree == 2:
        slope = slopes[0]
        for i in range(pieces):
            chord = slopes[i]
            coef[0, i], slopes[i] = (chord - slope) / (x[i + 1] - x[i]), slope
            slope = 2 * chord - slope
    elif degree == 3:
        following = _bend(x, slopes, ends, first_slope, last_slope, coef[0], coef[1])
        for i in range(pieces - 1, -1, -1):
            gap, bend = x[i + 1] - x[i], coef[1, i]
            slopes[i] -= gap * (2 * bend + following) * (1 / 6)
            coef[0, i], coef[1, i], following = (following - bend) / (6 * gap), bend / 2, bend


@inner
def _bend(
    x: Floats, chords: Floats, ends: int, first_slope: float, last_slope: float, uppers: Floats, bends: Floats
) -> float:
    """Write M at the start of each piece, by Thomas's algorithm, and return M at the end of the last."""
    last = len(chords)
    if ends == NOT_A_KNOT and last < 3:  # a parabola, or a line
        bend = 2 * (chords[last - 1] - chords[0]) / (x[last] - x[0])
        bends[0] = bends[last - 1] = bend
        return float(bend)
    upper, bend = (0.5, 3 * (chords[0] - first_slope) / (x[1] - x[0])) if ends == CLAMPED else (0.0, 0.0)
    uppers[0], bends[0] = upper, bend
    for i in range(1, last):
        left, right = x[i] - x[i - 1], x[i + 1] - x[i]
        below, middle, above, kink = left, 2 * (left + right), right, 6 * (chords[i] - chords[i - 1])
        if ends == NOT_A_KNOT and i == 1:  # the end's own M is put in terms of these two
            middle, above, kink = left + 2 * right, right - left, kink * right / (left + right)
        elif ends == NOT_A_KNOT and i == last - 1:
            below, middle, above, kink = left - right, 2 * left + right, 0.0, kink * left / (left + right)
        inverse = 1 / (middle - below * upper)
        upper, bend = above * inverse, (kink - below * bend) * inverse
        uppers[i], bends[i] = upper, bend
    final = (
        (6 * (last_slope - chords[last - 1]) / (x[last] - x[last - 1]) - bend) / (2 - upper)
        if ends == CLAMPED
        else 0.0
    )
    bend = final
    for i in range(last - 1, -1, -1):
        bend = bends[i] = bends[i] - uppers[i] * bend
    if ends == NOT_A_KNOT:
        bends[0] = _outer_bend(x[1] - x[0], x[2] - x[1], chords[1] - chords[0], bends[1], bends[2])
        kink = chords[last - 1] - chords[last - 2]
        final = _outer_bend(
            x[last] - x[last - 1], x[last - 1] - x[last - 2], kink, bends[last - 1], bends[last - 2]
        )
    return float(final)


@inner
def _outer_bend(outer_gap: float, inner_gap: float, kink: float, near: float, far: float) -> float:
    """By equal third derivatives, or by the next point's own equation: whichever divides by the larger gap."""
    if outer_gap <= inner_gap:
        return near + outer_gap / inner_gap * (near - far)
    return (6 * kink - 2 * (outer_gap + inner_gap) * near - inner_gap * far) / outer_gap


@kernel
def touch(breaks: Floats, coef: Floats, first: float, last: float, x: float) -> tuple[float, float]:
    """The value and slope at x, going straight on beyond first and last. NaN if any of `coef` is not finite."""
    inside, piece = min(max(x, first), last), len(breaks) - 2
    while piece > 0 and breaks[piece] > inside:
        piece -= 1
    value = slope = 0.0
    is_finite = True
    for row in range(len(coef)):
        value, slope = (
            value * (inside - breaks[piece]) + coef[row, piece],
            slope * (inside - breaks[piece]) + value,
        )
        for i in range(coef.shape[1]):
            is_finite &= coef[row, i] - coef[row, i] == 0
    return value + slope * (x - inside) if is_finite else math.nan, slope
