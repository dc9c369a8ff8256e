"""From a square A with AᵀA = JᵀWJ, find B with BᵀB = (JᵀWJ)⁺.

With A's columns scaled to unit length, A = U·S·Vᵀ by Jacobi's rotations, and B = S⁻¹·Vᵀ, scaled back.
On a few parameters, a call to LAPACK would cost more than the fit.
"""

import math

from fitd.numerics.compiler import Floats, inner, kernel

MAX_CONDITION = 1e8  # a Jacobian from differences has no digits left beyond this
LENGTH, SINGULAR, FIXED = range(3)  # rows of `notes`


@kernel
def whiten_factor(factor: Floats, whitening: Floats, notes: Floats) -> tuple[int, float]:
    """Overwrites A, and returns the rank and condition. `whitening` and `notes` start as zeros.

    FIXED is the share of each parameter that lies in the directions that the samples fix.
    """
    k = len(factor)
    for j in range(k):
        notes[LENGTH, j], whitening[j, j] = _length(factor, j) or 1.0, 1.0
        for i in range(k):
            factor[i, j] /= notes[LENGTH, j]
    for _ in range(30):
        turns = 0
        for a in range(k):
            for b in range(a):
                turns += _make_orthogonal(factor, whitening, a, b)
        if not turns:
            break
    rank, largest, least = 0, 0.0, math.inf
    for i in range(k):
        notes[SINGULAR, i] = _length(factor, i)
        largest = max(largest, notes[SINGULAR, i])
    for i in range(k):
        singular = notes[SINGULAR, i]
        is_fixed = singular * MAX_CONDITION > largest
        if is_fixed:
            rank, least = rank + 1, min(least, singular)
        for j in range(k):
            part = whitening[i, j] if is_fixed else 0.0
            notes[FIXED, j] += part * part
            whitening[i, j] = part / singular / notes[LENGTH, j] if is_fixed else 0.0
    return rank, largest / least


@inner
def _length(matrix: Floats, column: int) -> float:
    length = 0.0
    for i in range(len(matrix)):
        length = math.hypot(length, matrix[i, column])
    return length


@inner
def _make_orthogonal(factor: Floats, directions: Floats, a: int, b: int) -> bool:
    """Rotate two columns of A, and the same rows of Vᵀ. False if there is no need."""
    aa = bb = ab = 0.0
    for i in range(len(factor)):
        u, v = factor[i, a], factor[i, b]
        aa, bb, ab = aa + u * u, bb + v * v, ab + u * v
    if not ab * ab > 1e-29 * aa * bb or min(aa, bb) < 1e-40:
        return False
    cotangent = (bb - aa) / (2 * ab)  # of twice the angle
    tangent = math.copysign(1.0, cotangent) / (abs(cotangent) + math.sqrt(1 + cotangent * cotangent))
    cos = 1 / math.sqrt(1 + tangent * tangent)
    sin = cos * tangent
    for i in range(len(factor)):
        u, v = factor[i, a], factor[i, b]
        factor[i, a], factor[i, b] = cos * u - sin * v, sin * u + cos * v
        u, v = directions[a, i], directions[b, i]
        directions[a, i], directions[b, i] = cos * u - sin * v, sin * u + cos * v
    return True
