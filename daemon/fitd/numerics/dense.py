"""Least squares on the rows themselves, which is the step of every other loss: minimise Σ v·(r − a·c)².

`terms` has a row for each term and a column a for each sample, r are the residuals so far, and v are weights.
Modified Gram-Schmidt solves it, so the error follows the condition, not its square.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats, inner, kernel
from fitd.numerics.elimination import LEAST_PIVOT

_ROUNDING = 2e-15  # of the numbers that a residual is the difference of


class Stepper:
    """Working space for one window. It leaves out terms that depend on earlier ones."""

    def __init__(self, terms: Floats, y: Floats, weights: Floats | None = None) -> None:
        self.terms, self.y, self.size = terms, y, middle(np.abs(y))
        self.weights = np.ones(len(y)) if weights is None else weights  # by which dependence is judged
        self._make_room()
        self.coef = self.step(self.weights, y)  # of least squares
        lengths = self.factor.diagonal()[:-1]
        if not lengths.all():
            self.terms, self.coef = terms[lengths > 0], self.coef[lengths > 0]
            self._make_room()

    def _make_room(self) -> None:
        k, n = self.terms.shape
        self.work, self.factor = np.empty((k + 1, n)), np.zeros((k + 1, k + 1))

    def step(self, weights: Floats, residuals: Floats) -> Floats:
        change = np.empty(len(self.terms))
        solve_weighted(self.terms, weights, residuals, self.work, self.factor, change)
        return change

    def residuals(self, coef: Floats) -> Floats:
        residuals = np.zeros(len(self.y))
        self.move(coef, residuals)
        return residuals

    def move(self, coef: Floats, residuals: Floats) -> float:
        return update_residuals(self.terms, self.y, coef, residuals, self.work)

    def orthonormal(self) -> Floats:
        """Terms with the same span."""
        self.step(np.ones(len(self.y)), self.y)
        return self.work[:-1] / np.sqrt(self.factor.diagonal()[:-1, None])


def smallest(values: Floats, place: float) -> float:
    """The value at this place in sorted order, from 0. A half is between two."""
    above, parted = math.ceil(place), values.copy()
    parted.partition(above)
    below = above if above == place else parted[:above].argmax()
    return (parted.item(above) + parted.item(below)) / 2


def middle(values: Floats) -> float:
    """A median that is one of the values."""
    return smallest(values, len(values) // 2)


@inner
def _dot(left: Floats, right: Floats) -> float:
    a = b = c = d = 0.0  # four sums, so that no addition waits for the last
    whole = len(left) // 4
    for i in range(whole):
        a += left[i] * right[i]
        b += left[whole + i] * right[whole + i]
        c += left[2 * whole + i] * right[2 * whole + i]
        d += left[3 * whole + i] * right[3 * whole + i]
    for i in range(4 * whole, len(left)):
        a += left[i] * right[i]
    return a + b + c + d


@kernel
def solve_weighted(
    terms: Floats, weights: Floats, residuals: Floats, work: Floats, factor: Floats, change: Floats
) -> None:
    """`factor` gets the pivots on its diagonal: 0 for a term that is not fixed, whose change is 0."""
    k, n = terms.shape
    for i in range(n):
        work[k, i] = math.sqrt(weights[i])
    for j in range(k + 1):
        source = terms[j] if j < k else residuals
        for i in range(n):
            work[j, i] = source[i] * work[k, i]
    for j in range(k):
        pivot, removed = _dot(work[j], work[j]), 0.0
        for earlier in range(j):
            removed += factor[earlier, j] ** 2 * factor[earlier, earlier]
        factor[j, j] = pivot if pivot > LEAST_PIVOT * removed else 0.0
        for later in range(j + 1, k + 1):
            share = factor[j, later] = _dot(work[j], work[later]) / pivot if factor[j, j] else 0.0
            for i in range(n):
                work[later, i] -= share * work[j, i]
    for j in range(k - 1, -1, -1):
        change[j] = factor[j, k]
        for later in range(j + 1, k):
            change[j] -= factor[j, later] * change[later]


@kernel
def update_residuals(terms: Floats, y: Floats, coef: Floats, residuals: Floats, work: Floats) -> float:
    """Those that are rounding alone become 0. Returns the furthest that one moved, beyond rounding."""
    fresh, sizes, furthest = work[0], work[1], 0.0
    for i in range(len(y)):
        fresh[i], sizes[i] = y[i], abs(y[i])
    for j in range(len(coef)):
        factor = coef[j]
        for i in range(len(y)):
            fresh[i] -= factor * terms[j, i]
            sizes[i] += abs(factor * terms[j, i])
    for i in range(len(y)):
        rounding = _ROUNDING * sizes[i]
        residual = 0.0 if abs(fresh[i]) <= rounding else fresh[i]
        moved = abs(residual - residuals[i]) - 4 * rounding
        if moved > furthest:
            furthest = moved
        residuals[i] = residual
    return furthest
