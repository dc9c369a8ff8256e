"""The cubic smoothing spline: minimise Σ w·(y − s(x))² + λ∫s″².

It is the expected path of a particle whose slope wanders with variance q = 1/λ for each unit of x. So two sweeps
of an information filter find it, one from each end, and unlike the usual banded system they never divide by a gap.

What the samples on one side say about (s, s′) at a point is a matrix J = [[a, −b], [−b, c]] and a vector (e, k),
with the slope taken in the sweep's direction. Carrying D = det J and (u, v) = adj J·(e, k) along makes every step
for J a sum of positive terms.
"""

import math

from fitd.numerics.compiler import Floats, inner, kernel


@inner
def _sweep(
    x: Floats, y: Floats, weights: Floats, level: float, q: float, backward: bool, before: Floats
) -> tuple[float, float]:
    """Returns the least objective, and the log-determinant in its likelihood.

    Unless it is empty, `before` gets (a, b, c, D, e, k) at each point, from the samples before it.
    """
    a = b = c = det = e = k = u = v = objective = log_det = 0.0
    product, previous = 1.0, x[len(x) - 1 if backward else 0]
    for step in range(len(x)):
        i = len(x) - 1 - step if backward else step
        h, previous = abs(x[i] - previous), x[i]
        q1 = q * h
        q2, q3 = q1 * h / 2, q1 * h * h * (1 / 3)
        growth = 1 + (a * q3 + 2 * b * q2) + (c * q1 + det * (q2 * q2 * (1 / 3)))
        shrink = 1 / growth
        c, b, k, u = c + h * (2 * b + h * a), b + h * a, k - h * e, u + h * v
        a, b, c = (a + det * q1) * shrink, (b + det * q2) * shrink, (c + det * q3) * shrink
        e, k = (e + q1 * u - q2 * v) * shrink, (k - q2 * u + q3 * v) * shrink
        det, u, v, product = det * shrink, u * shrink, v * shrink, product * growth
        if product > 1e100:
            log_det, product = log_det + math.log(product), 1.0
        if len(before):
            before[i, 0], before[i, 1], before[i, 2], before[i, 3], before[i, 4], before[i, 5] = (
                a,
                b,
                c,
                det,
                e,
                k,
            )
        w, reading = weights[i], y[i] - level
        if det > 0:
            objective += w * (reading - u / det) ** 2 * (det / (det + w * c))
        u, v = u + w * reading * c, v + w * (k + reading * b)
        a, det, e = a + w, det + w * c, e + w * reading
    return objective, log_det + math.log(product) + math.log(det)


@kernel
def smooth(
    x: Floats,
    y: Floats,
    weights: Floats,
    level: float,
    q: float,
    sides: Floats,
    coef: Floats,
    variance: Floats,
) -> tuple[float, float, float, float]:
    """Returns the least objective and its log-determinant; and unless `sides` is empty, Σ w·r² and the edf.

    Then each point gets a column of `coef`, and one of `variance`: the polynomial of degree 6 that, times the
    noise's variance, is that of the curve up to the next point. `level` is any typical y.
    """
    squares = edf = objective = log_det = 0.0
    for side in range(2 if sides.shape[1] else 1):
        objective, log_det = _sweep(x, y, weights, level, q, side == 1, sides[side])
    for i in range(sides.shape[1]):
        left, right, w = sides[0, i], sides[1, i], weights[i]
        a, b, c, e, k = right[0], right[1], right[2], right[4], -right[5]  # in the direction of x, J has +b
        det = left[3] + right[3] + (left[0] * c + left[2] * a + 2 * left[1] * b) + w * (left[2] + c)
        p11, p12, p22 = (left[2] + c) / det, (left[1] - b) / det, (left[0] + a + w) / det
        pull, turn = left[4] + e + w * (y[i] - level), left[5] + k
        value, slope = p11 * pull + p12 * turn, p12 * pull + p22 * turn
        # The residuals to the right bend the curve, as loads do a beam.
        coef[0, i], coef[1, i] = (
            (a * value + b * slope - e) * q * (1 / 6),
            (k - b * value - c * slope) * q / 2,
        )
        coef[2, i], coef[3, i] = slope, value + level
        squares, edf = squares + w * (y[i] - level - value) ** 2, edf + w * p11
        r11, r12, r21, r22 = p11 * a + p12 * b, p11 * b + p12 * c, p12 * a + p22 * b, p12 * b + p22 * c  # P·J
        variance[6, i], variance[5, i], variance[4, i] = p11, 2 * p12, p22 - q * r12
        variance[3, i] = q * ((1 + r11) * (1 / 3) - r22)
        variance[2, i] = q * (r21 * (1 / 3) + q * (b * r12 + c * r22 - c) / 4)
        variance[1, i] = q * q * (b - a * r12 - b * r22) * (1 / 6)
        variance[0, i] = q * q * (a * r11 + b * r21 - a) * (1 / 36)
        if i == 0:
            sides[0, 0, 0] = p22  # the first point's polynomial doesn't show it, and the line beyond needs it
    return objective, log_det, squares, edf
