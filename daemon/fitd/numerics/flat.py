"""A *flat*, which is a line or a plane: its frame, and the numbers that are published about it.

The frame has its origin on the flat and orthonormal axes, first those along the flat and then those across it.
In these coordinates u, a nearby flat is u_j = offset_j + Σ slope_ja·u_a, for each j across and a along.
With G = Σ w·φφᵀ over φ = [1, u_a], and H the variance of Σ w·φ·noise, those have the covariance G⁻¹HG⁻¹.
In G, a spread along less the spread across allows for the noise in u_a.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, inner, kernel
from fitd.numerics.elimination import SOLVED, UNFIXED

# The places in an answer. VECTOR is the normal, or the direction of a line in space.
VERDICT, RMS, N_EFF, DOF, D, CENTROID, VECTOR, ENDS, COV = 0, 1, 2, 3, 4, 5, 8, 11, 17

# A blob is at least this round (minor / major), and a round cloud would look so with at least this chance.
_BLOB_ROUNDNESS, _BLOB_CHANCE = 0.2, 1e-3
_THINNEST = 1e-24  # the least spread of a plane's width, as a share of its length's
_MOST_SWEEPS = 12


class Flat(NamedTuple):
    along: int  # 1 for a line, 2 for a plane
    origin: Floats
    axes: Floats  # one a row
    scatter: Floats  # Σ w·uuᵀ about the mean
    noise: Floats  # H, over [1, u]
    variances: Floats  # what multiplies H, for each axis across
    local: Floats  # the covariance of [offset, slopes] for each axis across, in turn
    jacobian: Floats  # of the published parameters, by those


def make_flat(along: int) -> Flat:
    shapes = (3, 3), (3, 3), (4, 4), 3, (4, 4), (6, 4)
    return Flat(along, np.zeros(3), *(np.zeros(shape) for shape in shapes))


@kernel
def count_parameters(along: int, dimensions: int) -> int:
    """(angle, d), (normal, d), or (direction, centroid)."""
    return 2 if dimensions == 2 else 4 if along == 2 else 6


def answer_width(along: int, dimensions: int) -> int:
    return COV + count_parameters(along, dimensions) ** 2


@inner
def reset_axes(flat: Flat) -> None:
    for i in range(3):
        for j in range(3):
            flat.axes[i, j] = i == j


@inner
def rotate(flat: Flat, p: int, q: int) -> bool:
    """Jacobi's rotation, which clears scatter[p, q] and leaves the larger spread at p. False if none is needed."""
    scatter, axes, other = flat.scatter, flat.axes, 3 - p - q
    first, second, both = scatter[p, p], scatter[q, q], scatter[p, q]
    if first >= second and not abs(both) > 1e-18 * (first - second):
        return False
    half = (first - second) / 2
    tangent = both / (half + math.copysign(math.hypot(half, both), half)) if both else 0.0
    cos = 1 / math.sqrt(1 + tangent * tangent)
    sin, first, second = tangent * cos, first + tangent * both, second - tangent * both
    if first < second:
        cos, sin, first, second = -sin, cos, second, first
    scatter[p, p], scatter[q, q], scatter[p, q], scatter[q, p] = first, second, 0.0, 0.0
    a, b = scatter[other, p], scatter[other, q]
    scatter[other, p] = scatter[p, other] = cos * a + sin * b
    scatter[other, q] = scatter[q, other] = cos * b - sin * a
    for i in range(3):
        axes[p, i], axes[q, i] = cos * axes[p, i] + sin * axes[q, i], cos * axes[q, i] - sin * axes[p, i]
    return True


@inner
def diagonalise(flat: Flat, dimensions: int) -> None:
    """Turn the axes to the principal ones, the widest first."""
    for _ in range(_MOST_SWEEPS):
        has_turned = False
        for q in range(1, dimensions):
            for p in range(q):
                has_turned |= rotate(flat, p, q)
        if not has_turned:
            return


@inner
def judge(flat: Flat, dimensions: int, weight: float, n_eff: float, floor: float) -> float:
    """Whether the scatter fixes the flat. `floor` is the spread that rounding alone can give."""
    major, minor = flat.scatter[flat.along - 1, flat.along - 1], flat.scatter[flat.along, flat.along]
    if flat.along == 2:  # points on a line, once rounded to floats, are not quite on it
        size = abs(flat.origin[0]) + abs(flat.origin[1]) + abs(flat.origin[2])
        floor += _THINNEST * flat.scatter[0, 0] + weight * (2e-16 * size) ** 2
    if not major > floor:
        return UNFIXED
    roundness = 4 * (minor / major) / (1 + minor / major) ** 2
    is_blob = minor > _BLOB_ROUNDNESS * major and roundness ** ((n_eff - dimensions) / 2) > _BLOB_CHANCE
    return UNFIXED if is_blob else SOLVED


@inner
def spread_across(flat: Flat, dimensions: int) -> float:
    spread = 0.0
    for j in range(flat.along, dimensions):
        spread += max(flat.scatter[j, j], 0.0)
    return spread


@inner
def sandwich(flat: Flat, dimensions: int, weight: float) -> None:
    """Fill in `local`, from a diagonal scatter."""
    terms = flat.along + 1
    for row in range(4):
        for column in range(4):
            flat.local[row, column] = 0
    for j in range(flat.along, dimensions):
        start, minor = (j - flat.along) * terms, flat.scatter[j, j]
        for a in range(terms):
            left = flat.scatter[a - 1, a - 1] - minor if a else weight
            for b in range(terms):
                right = flat.scatter[b - 1, b - 1] - minor if b else weight
                flat.local[start + a, start + b] = flat.variances[j] * (flat.noise[a, b] / left) / right


@inner
def describe(flat: Flat, dimensions: int, answer: Floats) -> None:
    """Write the flat's place and covariance."""
    vector = dimensions - 1 if flat.along == dimensions - 1 else 0
    answer[D] = 0
    for i in range(3):
        answer[CENTROID + i], answer[VECTOR + i] = flat.origin[i], flat.axes[vector, i]
        answer[D] += flat.origin[i] * flat.axes[vector, i]
    _differentiate(flat, dimensions)
    count, free = count_parameters(flat.along, dimensions), (dimensions - flat.along) * (flat.along + 1)
    for row in range(count):
        for column in range(row + 1):
            total = 0.0
            for a in range(free):
                for b in range(free):
                    total += flat.jacobian[row, a] * flat.local[a, b] * flat.jacobian[column, b]
            answer[COV + row * count + column] = answer[COV + column * count + row] = total


@inner
def _differentiate(flat: Flat, dimensions: int) -> None:
    jacobian, axes = flat.jacobian, flat.axes
    for row in range(6):
        for column in range(4):
            jacobian[row, column] = 0
    if flat.along < dimensions - 1:
        for j in range(2):
            for i in range(3):
                jacobian[i, 2 * j + 1] = jacobian[3 + i, 2 * j] = axes[j + 1, i]
        return
    last = count_parameters(flat.along, dimensions) - 1
    jacobian[last, 0] = 1
    for a in range(flat.along):
        for i in range(3):
            jacobian[last, a + 1] -= axes[a, i] * flat.origin[i]
            if dimensions == 3:
                jacobian[i, a + 1] = -axes[a, i]
    if dimensions == 2:
        jacobian[0, 1] = -_handedness(flat)


@inner
def _handedness(flat: Flat) -> float:
    """In 2-D, 1 if the axis along is the normal turned anticlockwise, else −1."""
    return math.copysign(1.0, flat.axes[0, 1] * flat.axes[1, 0] - flat.axes[0, 0] * flat.axes[1, 1])


@inner
def write_ends(flat: Flat, dimensions: int, least: float, greatest: float, answer: Floats) -> None:
    """From the outermost places on the first axis. They are in the order of the published direction."""
    if dimensions == 2 and _handedness(flat) < 0:
        least, greatest = greatest, least
    for i in range(3):
        answer[ENDS + i] = flat.origin[i] + least * flat.axes[0, i]
        answer[ENDS + 3 + i] = flat.origin[i] + greatest * flat.axes[0, i]
