"""Fit a flat to a cloud with clutter: minimise Σ ρ(z), z = √w·distance/s, by reweighted least squares.

Unless it is given, the scale s is the median of √w·distance over that of unit Gaussian noise, afresh at each
step. The start is the flat through a few random points that has the least such median. The *inliers* are the
points within Tukey's reach. A cloud is a table with a column for each point; the symbols are those of `flat`.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats, inner, kernel
from fitd.numerics.flat import (
    DOF,
    N_EFF,
    RMS,
    VERDICT,
    Flat,
    describe,
    diagonalise,
    judge,
    reset_axes,
    rotate,
    sandwich,
    spread_across,
    write_ends,
)
from fitd.numerics.lanes import LANES, load, spread
from fitd.numerics.layout import WEIGHT
from fitd.numerics.losses import MAD_OF_GAUSSIAN, TUKEY_REACH, robust_slope, robust_weight
from fitd.numerics.wide import sum_lanes

# The rows of a cloud: three of coordinates, w, 1 and three of u, √w·distance, this step's weight, and a spare.
W, ONE, U, MISS, SHARE, SPARE = 3, 4, 5, 8, 9, 10

_MEDIAN_RADIUS = math.sqrt(2 * math.log(2))  # of unit Gaussian noise in two directions
_JUDGES = 512  # points on which starts are compared
_STARTS = 30  # for a line, and twice that for a plane: with 40% clutter, none is clean once in a million
_ROUNDING = 1e-14  # of the coordinates
_STRIDE = 1.2  # about how much longer Newton's step would be
_TOLERANCE = 1e-5  # of the scale, for the last step
_PATIENCE = 100  # steps, after which the scale stays put, as a median can flip between points for ever
_MOST_STEPS = 1000


def make_cloud(count: int) -> Floats:
    return np.empty((SPARE + 1, count + LANES))


@kernel
def fill_cloud(rows: Floats, first: int, dimensions: int, cloud: Floats) -> int:
    """Take the rows of positive weight, and return how many there are."""
    n = 0
    for i in range(len(rows)):
        cloud[0, n], cloud[1, n], cloud[W, n] = rows[i, first], rows[i, first + 1], rows[i, WEIGHT]
        cloud[2, n], cloud[ONE, n] = rows[i, first + 2] if dimensions == 3 else 0.0, 1.0
        n += rows[i, WEIGHT] > 0
    for row in range(len(cloud)):
        for i in range(n, n + LANES):
            cloud[row, i] = 0
    return n


@kernel
def find_start(flat: Flat, dimensions: int, cloud: Floats, n: int) -> float:
    """Shuffles the cloud. Returns the scale that is no more than rounding."""
    judges, best, misses = min(n, _JUDGES), math.inf, cloud[MISS]
    luck = best_luck = _draw(cloud, judges, n, 1)
    for _ in range(_STARTS * flat.along):
        before, luck = luck, _through_points(flat, dimensions, cloud, judges, luck)
        measure(flat, cloud, judges)
        if _count_below(misses, judges, best) > _middle(flat, judges):
            best, best_luck = _select(cloud, judges, _middle(flat, judges), best), before
    _through_points(flat, dimensions, cloud, judges, best_luck)
    few = min(judges, 31)
    for i in range(few):
        misses[i] = math.sqrt(cloud[W, i]) * (abs(cloud[0, i]) + abs(cloud[1, i]) + abs(cloud[2, i]))
    return max(_ROUNDING * _select(cloud, few, few * 3 // 4, math.inf), 1e-150)


@inner
def _random(luck: int, count: int) -> tuple[int, int]:
    """The generator's next state, and a number below `count`."""
    luck = (luck * 1664525 + 1013904223) & 0xFFFFFFFF
    return luck, (luck * count) >> 32


@inner
def _draw(cloud: Floats, wanted: int, n: int, luck: int) -> int:
    """Bring so many random points to the front."""
    for i in range(wanted):
        luck, step = _random(luck, n - i)
        for row in range(ONE):
            cloud[row, i], cloud[row, i + step] = cloud[row, i + step], cloud[row, i]
    return luck


@inner
def _through_points(flat: Flat, dimensions: int, cloud: Floats, n: int, luck: int) -> int:
    luck, first = _random(luck, n)
    luck, step = _random(luck, n - 1)
    luck, other = _random(luck, max(n - 2, 0))
    second, third = (first + 1 + step) % n, (first + 1 + other + (other >= step)) % n
    reset_axes(flat)
    for i in range(3):
        flat.origin[i] = cloud[i, first]
        for j in range(i + 1):
            total = (cloud[i, second] - flat.origin[i]) * (cloud[j, second] - flat.origin[j])
            if flat.along == 2:
                total += (cloud[i, third] - flat.origin[i]) * (cloud[j, third] - flat.origin[j])
            flat.scatter[i, j] = flat.scatter[j, i] = total
    diagonalise(flat, dimensions)
    return luck


@kernel
def measure(flat: Flat, cloud: Floats, n: int) -> None:
    """Fill in u and the misses."""
    xs, ys, zs, x, y, z = cloud[0], cloud[1], cloud[2], flat.origin[0], flat.origin[1], flat.origin[2]
    for axis in range(3):
        a, b, c, u = flat.axes[axis, 0], flat.axes[axis, 1], flat.axes[axis, 2], cloud[U + axis]
        for i in range(n):
            u[i] = a * (xs[i] - x) + b * (ys[i] - y) + c * (zs[i] - z)
    middle, last, weights, misses = cloud[U + 1], cloud[U + 2], cloud[W], cloud[MISS]
    counts = 1.0 if flat.along == 1 else 0.0
    for i in range(n):
        misses[i] = math.sqrt(weights[i] * (counts * middle[i] * middle[i] + last[i] * last[i]))


@inner
def _middle(flat: Flat, n: int) -> int:
    """The median's place. In a small cloud it lies past the points that any flat can go through."""
    return max(n // 2, min(flat.along + 1, n - 1))


@inner
def _count_below(values: Floats, n: int, bound: float) -> int:
    count = 0
    for i in range(n):
        count += values[i] < bound
    return count


@inner
def _select(cloud: Floats, n: int, place: int, guess: float) -> float:
    """The miss at this place in sorted order, by a quickselect that first cuts on each side of a guess."""
    source, target, luck = cloud[MISS], cloud[SPARE], 1
    low, high = 0.95 * guess, 1.05 * guess
    below = _count_below(source, n, low)
    if not below <= place < _count_below(source, n, high):
        low, high, below = 0.0, math.inf, 0
    while True:
        kept = 0
        for i in range(n):
            value = source[i]
            target[np.uint64(kept)] = value
            kept += (value >= low) & (value < high)
        if kept == 0:
            return math.inf
        source, n, place = target, kept, place - below
        luck, chosen = _random(luck, n)
        pivot = source[chosen]
        if place < _count_below(source, n, pivot):
            high, below = pivot, 0
            continue
        low = np.nextafter(pivot, math.inf)
        below = _count_below(source, n, low)
        if place < below:
            return float(pivot)


@kernel
def find_scale(flat: Flat, dimensions: int, cloud: Floats, n: int, guess: float) -> float:
    unit = MAD_OF_GAUSSIAN if dimensions - flat.along == 1 else _MEDIAN_RADIUS
    return _select(cloud, n, _middle(flat, n), guess * unit) / unit


@kernel
def reweigh(
    flat: Flat, dimensions: int, cloud: Floats, n: int, kind: int, least: float, most: float
) -> float:
    """Returns the scale, which stays within these bounds, or NaN if the steps don't settle."""
    scale, moved = most, math.inf
    misses, weights, shares = cloud[MISS], cloud[W], cloud[SHARE]
    for step in range(_MOST_STEPS):
        measure(flat, cloud, n)
        if (
            step
            and moved <= _TOLERANCE * scale * (1 if step < _PATIENCE else 100) + (least < most) * least / 8
        ):
            return scale
        if step < _PATIENCE and least < most:
            scale = max(find_scale(flat, dimensions, cloud, n, scale), least)
        per_scale = 1 / scale
        for i in range(n):
            shares[i] = weights[i] * robust_weight(kind, misses[i] * per_scale)
        moved = _step(flat, dimensions, cloud, n)
    return math.nan


@inner
def _sum_moments(cloud: Floats, n: int, terms: int, moments: Floats) -> None:
    """Σ share·φφᵀ over the first terms of φ = [1, u], and 0 for the rest."""
    for a in range(4):
        for b in range(a + 1):
            total = zero = spread(0.0)
            for i in range(0, n if a < terms else 0, LANES):
                total = total + load(cloud, SHARE, i) * load(cloud, ONE + a, i) * load(cloud, ONE + b, i)
            moments[a, b] = moments[b, a] = sum_lanes(total, zero).real


@inner
def _center(flat: Flat, moved: int) -> None:
    """Take the scatter from the moments in `noise`, and move to their mean along the first axes."""
    moments = flat.noise
    for a in range(3):
        mean = moments[0, a + 1] / moments[0, 0]
        for b in range(3):
            flat.scatter[a, b] = moments[a + 1, b + 1] - (
                mean * moments[0, b + 1] if a < moved and b < moved else 0
            )
            if a < moved:
                flat.origin[b] += mean * flat.axes[a, b] * (_STRIDE if a >= flat.along else 1.0)


@inner
def _step(flat: Flat, dimensions: int, cloud: Floats, n: int) -> float:
    """Move to the flat of least weighted squares. Returns how far a miss moved, in the mean."""
    _sum_moments(cloud, n, dimensions + 1, flat.noise)
    if not flat.noise[0, 0] > 0:
        return 0.0
    _center(flat, dimensions)
    gain, scatter = 0.0, flat.scatter
    size = abs(flat.origin[0]) + abs(flat.origin[1]) + abs(flat.origin[2])
    for j in range(flat.along, dimensions):
        gain += max(abs(flat.noise[0, j + 1]) / flat.noise[0, 0] - 4e-16 * size, 0.0) ** 2 * flat.noise[0, 0]
        for a in range(flat.along):
            if scatter[a, a] > 0:
                gain += scatter[a, j] * (scatter[a, j] / scatter[a, a])
            scatter[a, j] = scatter[j, a] = _STRIDE * scatter[a, j]
    diagonalise(flat, dimensions)
    return math.sqrt(gain / n)


@kernel
def gather_inliers(flat: Flat, dimensions: int, cloud: Floats, n: int, scale: float, answer: Floats) -> float:
    """Centre the frame on them, write what they say of the fit, and return their weight."""
    misses, weights, shares, reach, count = cloud[MISS], cloud[W], cloud[SHARE], TUKEY_REACH * scale, 0
    for i in range(n):
        shares[i] = weights[i] * (misses[i] < reach)
        count += misses[i] < reach
    _sum_moments(cloud, n, dimensions + 1, flat.noise)
    weight = flat.noise[0, 0]
    _center(flat, flat.along)
    if flat.along == 2:
        rotate(flat, 0, 1)
    elif dimensions == 3:
        rotate(flat, 1, 2)
    measure(flat, cloud, n)
    answer[N_EFF], answer[DOF] = count, count - flat.along - 1
    answer[RMS] = math.sqrt(spread_across(flat, dimensions) / weight)
    answer[VERDICT] = judge(flat, dimensions, weight, float(count), 1e-12 * flat.noise[1, 1])
    return float(weight)


@kernel
def sum_pulls(kind: int, across: int, cloud: Floats, n: int, scale: float) -> tuple[float, float]:
    """Σψ′ and Σψ² over the inliers, for each direction across."""
    misses, slopes, squares, per_scale = cloud[MISS], 0.0, 0.0, 1 / scale
    for i in range(n):
        z = misses[i] * per_scale
        if z < TUKEY_REACH:
            weight = robust_weight(kind, z)
            slopes += robust_slope(kind, z) + (across - 1) * weight
            squares += (z * weight) ** 2
    return slopes / across, squares / across


@kernel
def find_spread(
    flat: Flat, dimensions: int, cloud: Floats, n: int, weight: float, inside: float, outside: float
) -> None:
    """Fill in `local`, given the variance of an inlier's pull and of an outlier's."""
    weights, shares, spare = cloud[W], cloud[SHARE], cloud[SPARE]
    for i in range(n):
        spare[i] = shares[i]
        shares[i] = weights[i] * (inside if shares[i] else outside)
    _sum_moments(cloud, n, flat.along + 1, flat.noise)
    for i in range(n):
        shares[i] = spare[i]
    for j in range(3):
        flat.variances[j] = 1
    sandwich(flat, dimensions, weight)


@kernel
def conclude(flat: Flat, dimensions: int, cloud: Floats, n: int, answer: Floats) -> None:
    """Write the flat, and the ends of the points that have a share."""
    least = greatest = 0.0
    positions, shares = cloud[U], cloud[SHARE]
    for i in range(n):
        position = positions[i] if shares[i] else 0.0
        least, greatest = min(least, position), max(greatest, position)
    write_ends(flat, dimensions, least, greatest, answer)
    describe(flat, dimensions, answer)
