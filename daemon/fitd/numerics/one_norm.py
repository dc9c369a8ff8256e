"""Minimise Σ|y − a·c| by the simplex method of Barrodale and Roberts.

At a vertex, k samples are *pinned*: the fit goes through them. Row j of the tableau is how the fit moves at
every sample when pin j is lifted by 1 and the others stay. The best distance along such an edge is a weighted
median, so one pivot passes many vertices.
"""

import numpy as np

from fitd.numerics.compiler import Floats, Ints, kernel
from fitd.numerics.dense import Stepper

_FREE = -1  # in place of a pin's sample, before it has one
_LEAST_GAIN = 1e-10
_NUDGE = 1e-200


def fit_one_norm(stepper: Stepper) -> Floats | None:
    tableau, pins = stepper.orthonormal(), np.full(len(stepper.terms), _FREE)
    residuals = stepper.y.copy()
    for _ in range(2):  # a path by way of a huge outlier rounds the residuals, so check with fresh ones
        if not _descend(tableau, pins, residuals):
            return None
        coef: Floats = np.linalg.solve(stepper.terms[:, pins].T, stepper.y[pins])
        residuals = stepper.y - coef @ stepper.terms
    return coef


def _descend(tableau: Floats, pins: Ints, residuals: Floats) -> bool:
    k, n = tableau.shape
    work, samples = np.empty((2, n)), np.empty(n, np.int64)
    for turn in range(200 * (k + 1)):
        held = pins[pins != _FREE]
        residuals[held] = 0
        if np.count_nonzero(residuals) < n - len(held):  # ties could make it cycle
            ties = np.setdiff1d(np.flatnonzero(residuals == 0), held, assume_unique=True)
            residuals[ties] = _NUDGE * np.random.default_rng(turn).normal(size=len(ties))
        edge = len(held)
        if edge == k:
            pulls = np.abs(tableau @ np.sign(residuals))
            edge = int(pulls.argmax())
            if pulls[edge] <= 1 + _LEAST_GAIN:
                return True
        sample = weighted_median(tableau[edge], residuals, work, samples)
        if sample == pins[edge]:  # the gain was rounding
            return True
        pins[edge] = sample
        pivot(tableau, residuals, edge, sample)
    return False


@kernel
def weighted_median(rates: Floats, residuals: Floats, work: Floats, samples: Ints) -> int:
    """The sample whose t = residual/rate minimises Σ|residual − t·rate|, by quickselect."""
    distances, weights, count, wanted = work[0], work[1], 0, 0.0
    samples[0] = 0
    for i in range(len(rates)):
        if rates[i] != 0:
            distances[i], weights[i], samples[count] = residuals[i] / rates[i], abs(rates[i]), i
            wanted += weights[i] / 2
            count += 1
    luck = 1
    while True:
        luck = luck * 48271 % 2147483647
        guess = samples[luck % max(count, 1)]
        distance, below, level = distances[guess], 0.0, 0.0
        for i in range(count):
            below += weights[samples[i]] * (distances[samples[i]] < distance)
            if distances[samples[i]] == distance:
                level += weights[samples[i]]
                if weights[samples[i]] > weights[guess]:  # the largest pivot is the most accurate
                    guess = samples[i]
        if below < wanted <= below + level:
            return int(guess)
        side, kept = (1.0 if below < wanted else -1.0), 0
        if side > 0:
            wanted -= below + level
        for i in range(count):
            samples[kept] = samples[i]
            kept += side * distances[samples[i]] > side * distance
        if kept == 0:
            return int(guess)
        count = kept


@kernel
def pivot(tableau: Floats, residuals: Floats, edge: int, sample: int) -> None:
    rates, rate = tableau[edge], tableau[edge, sample]
    for i in range(len(rates)):
        rates[i] /= rate
    for j in range(len(tableau)):
        row = residuals if j == edge else tableau[j]
        share = row[sample]
        for i in range(len(rates)):
            row[i] -= share * rates[i]
