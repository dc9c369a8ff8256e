"""Minimise Σ w·(y − a·cos ωu − b·sin ωu − c)² from a nearby ω, with u = x − center.

At each ω, a, b and c are solved exactly, which leaves a search in one variable. Its steps are Gauss-Newton's
at first, and then the secant's, which stay fast where the residuals are large.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats, inner, kernel

OMEGA, AMPLITUDE, PHASE, OFFSET, RESIDUAL_SQUARES, TOTAL_SQUARES = range(6)  # in an answer
SETTLED, AT_BOUND, UNSETTLED = range(3)

_MAX_STEPS = 80
_TOLERANCE = 1e-11  # radians at the window's edge
_NO_GAIN = 1e-17  # of the residual squares
_NEGLIGIBLE = 1e-14  # of the total weight: a wave this flat is rounding error


@kernel
def refine_tone(
    x: Floats,
    y: Floats,
    weights: Floats,
    center: float,
    reach: float,
    start: float,
    lowest: float,
    highest: float,
    waves: Floats,
    answer: Floats,
    factor: Floats,
) -> int:
    """`reach` is the largest |u|, and `waves` is 2 × n of scratch.

    `factor` gets A with AᵀA = JᵀWJ, for the amplitude, the frequency, the phase at the centre and the offset.
    """
    total = mean = 0.0
    for i in range(len(x)):
        total += weights[i]
        mean += weights[i] * (y[i] - y[0])  # exact for flat data
    mean = y[0] + mean / total
    omega = last_omega = start
    last_slope, least = 0.0, math.inf
    for _ in range(_MAX_STEPS):
        _tune(x, center, omega / (2 * math.pi), waves[0], waves[1])
        slope, curvature = _solve(x, y, weights, center, total, mean, waves, answer, factor)
        answer[OMEGA], squares = omega, answer[RESIDUAL_SQUARES]
        if squares > least + 1e-13 * answer[TOTAL_SQUARES]:
            target = (omega + last_omega) / 2
        else:
            step = _step(slope, curvature, (last_slope - slope) / (omega - last_omega), 0.5 / reach)
            target = min(max(omega + step, lowest), highest)
            last_omega, last_slope, least = omega, slope, squares
        turn = abs(target - omega)
        if turn <= _TOLERANCE / reach + 1e-15 * omega or turn * abs(slope) < _NO_GAIN * squares:
            return SETTLED if lowest < target < highest else AT_BOUND
        omega = target
    return UNSETTLED


@inner
def _step(slope: float, curvature: float, secant: float, longest: float) -> float:
    if 0 < secant < math.inf:
        return min(max(slope / secant, -longest), longest)
    if -math.inf < secant < 0 and abs(slope) > 1e-6 * curvature * longest:
        return math.copysign(longest, slope)  # on a peak's flank, where Gauss-Newton would creep
    return min(max(slope / curvature, -longest), longest) if curvature > 0 else 0.0


@inner
def _tune(x: Floats, center: float, frequency: float, cosines: Floats, sines: Floats) -> None:
    """Taylor's series at an eighth of the angle, doubled thrice. Unlike libm's, this loop is vectorised."""
    for i in range(len(x)):
        turns = frequency * (x[i] - center)
        angle = (turns - np.rint(turns)) * (math.pi / 4)
        cos = sin = 1.0
        for power in range(12, 0, -2):
            cos = 1 - cos * (angle * angle * (1 / (power * (power - 1))))
            sin = 1 - sin * (angle * angle * (1 / (power * (power + 1))))
        sin *= angle
        for _ in range(3):
            cos, sin = 1 - 2 * sin * sin, 2 * sin * cos
        cosines[i], sines[i] = cos, sin


@inner
def _solve(
    x: Floats,
    y: Floats,
    weights: Floats,
    center: float,
    total: float,
    mean: float,
    waves: Floats,
    answer: Floats,
    factor: Floats,
) -> tuple[float, float]:
    """The best a, b and c. Returns Σ w·r·d, and what the waves leave of Σ w·d², where d = ∂F/∂ω."""
    c_mean, s_mean, cc, cs, ss, cy, sy, yy = _moments(y, weights, total, mean, waves)
    # Cholesky's factor of the centred waves. One that is flat drops out.
    c_scale = 1 / math.sqrt(cc) if cc > _NEGLIGIBLE * total else 0.0
    shared = cs * c_scale
    ss -= shared * shared
    s_scale = 1 / math.sqrt(ss) if ss > _NEGLIGIBLE * total else 0.0
    b = (sy - shared * cy * c_scale) * s_scale * s_scale
    a = (cy - cs * b) * c_scale * c_scale
    level = a * c_mean + b * s_mean
    rr = rd = dd = d_sum = dc = ds = 0.0
    for i in range(len(x)):
        c, s, w = waves[0, i], waves[1, i], weights[i]
        r, d = (y[i] - mean) - (a * c + b * s - level), (x[i] - center) * (b * c - a * s)
        rr, rd, dd = rr + w * r * r, rd + w * d * r, dd + w * d * d
        d_sum, dc, ds = d_sum + w * d, dc + w * d * (c - c_mean), ds + w * d * (s - s_mean)
    root, amplitude = math.sqrt(total), math.hypot(a, b)
    d_sum, dc = d_sum / root, dc * c_scale
    ds = (ds - shared * dc) * s_scale
    dd = max(dd - d_sum * d_sum - dc * dc - ds * ds, 0.0)
    _set_row(factor[0], a, b, amplitude, root * c_mean, root * s_mean, d_sum, root)
    _set_row(factor[1], a, b, amplitude, cc * c_scale, shared, dc, 0.0)
    _set_row(factor[2], a, b, amplitude, 0.0, ss * s_scale, ds, 0.0)
    _set_row(factor[3], a, b, amplitude, 0.0, 0.0, math.sqrt(dd), 0.0)
    answer[AMPLITUDE], answer[PHASE], answer[OFFSET] = amplitude, math.atan2(a, b), mean - level
    answer[RESIDUAL_SQUARES], answer[TOTAL_SQUARES] = rr, yy
    return rd, dd


@inner
def _moments(y: Floats, weights: Floats, total: float, mean: float, waves: Floats) -> tuple[float, ...]:
    """The waves' means, and the sums of centred products."""
    c_mean = s_mean = cc = cs = ss = cy = sy = yy = 0.0
    for i in range(len(y)):
        c_mean, s_mean = c_mean + weights[i] * waves[0, i], s_mean + weights[i] * waves[1, i]
    c_mean, s_mean = c_mean / total, s_mean / total
    for i in range(len(y)):
        c, s, z, w = waves[0, i] - c_mean, waves[1, i] - s_mean, y[i] - mean, weights[i]
        cc, cs, ss = cc + w * c * c, cs + w * c * s, ss + w * s * s
        cy, sy, yy = cy + w * c * z, sy + w * s * z, yy + w * z * z
    return c_mean, s_mean, cc, cs, ss, cy, sy, yy


@inner
def _set_row(
    row: Floats, a: float, b: float, size: float, cos: float, sin: float, d: float, one: float
) -> None:
    """From the parts of cos ωu, sin ωu, d and 1 along one direction."""
    row[0] = (a * cos + b * sin) / size if size > 0 else 0.0
    row[1], row[2], row[3] = 2 * math.pi * d, b * cos - a * sin, one
