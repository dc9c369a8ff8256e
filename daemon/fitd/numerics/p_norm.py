"""Minimise Σ|r|ᵖ, r = y − a·c, for 1 < p < ∞, by Newton's method with a line search.

The corner at r = 0 (for p near 1) and the wall at the largest |r| (for large p) each stall Newton's method.
So it follows a path of easier problems Σ(r² + δ²)^(p/2), on which δ falls or p rises.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.dense import Stepper, smallest

_TOLERANCE = 1e-9  # of a typical residual
_HIGHEST = 1e9  # beyond, the answer changes by less than the tolerance
_MOST_STEPS = 300


def fit_p_norm(stepper: Stepper, p: float) -> Floats | None:
    if p < 2:
        path = [(p, 0.03**stage) for stage in range(7)]
    else:
        p = min(p, _HIGHEST)
        path = [(p / 4**stage, 1e-10) for stage in reversed(range(math.ceil(math.log(p / 2, 4))))]
    coef, has_converged = stepper.coef, True
    for stage in path:
        coef, has_converged = _newton(stepper, coef, *stage, _TOLERANCE if stage == path[-1] else 1e-3 / p)
    return coef if has_converged else None


def _newton(stepper: Stepper, coef: Floats, p: float, blur: float, tolerance: float) -> tuple[Floats, bool]:
    residuals = stepper.residuals(coef)
    for _ in range(_MOST_STEPS):
        if not residuals.any():
            return coef, True
        unit = _unit(np.abs(residuals[residuals != 0]), p, len(coef))
        z = residuals / unit
        squares = z * z + blur**2
        bend = ((p - 1) * z * z + blur**2) / squares
        change = stepper.step(bend * squares ** (p / 2 - 1), z / bend)
        along = change @ stepper.terms
        length = _line_search(z, along, p, blur)
        coef = coef + unit * length * change
        rounding = 1e-14 * np.abs(stepper.y - residuals).max()  # a perfect fit has no unit to go by
        if stepper.move(coef, residuals) <= tolerance * unit + rounding:
            return coef, True
    return coef, False


def _unit(sizes: Floats, p: float, k: int) -> float:
    """The size of the residuals that steer the fit. Below p = 2, k of them or a majority may be almost 0."""
    if p > 2:
        return float(sizes.max())
    usual = smallest(sizes, max(len(sizes) // 2, min(k, len(sizes) - 1)))
    return max(usual, 1e-3 * float(np.mean(sizes ** (p - 1)) ** (1 / (p - 1))))


def _line_search(z: Floats, along: Floats, p: float, blur: float) -> float:
    from scipy.optimize import brentq  # slow to import, and most fits never need it

    def descent(length: float) -> float:
        moved = z - length * along
        squares = moved * moved + blur**2
        return float(along @ (moved * (squares / squares.max()) ** (p / 2 - 1)))

    if not descent(0) > 0:
        return 0.0
    short, long = 0.0, 1.5
    while descent(long) > 0:
        short, long = long, 4 * long
    return float(brentq(descent, short, long, rtol=1e-3, disp=False))
