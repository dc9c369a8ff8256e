"""Minimise Σ ρ(r/s), r = y − a·c, for Huber's or Tukey's ρ, by reweighted least squares.

Unless the noise is known, the scale s is the median |r| over that of a unit Gaussian, afresh at each step.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, inner, kernel
from fitd.numerics.dense import Stepper, middle, smallest, solve_weighted, update_residuals
from fitd.numerics.losses import MAD_OF_GAUSSIAN, TUKEY, TUKEY_REACH, robust_slope, robust_weight
from fitd.numerics.one_norm import fit_one_norm

_TOLERANCE = 1e-6  # of the scale, for the last step
_LONGEST_STRIDE = 1.5
_PATIENCE = 200  # steps, after which the scale stays put, as a median can flip between samples for ever
_LATE_TOLERANCE = 1e-5
_MOST_STEPS = 2000

_JUDGES = 400  # samples on which starts are compared
_MOST_STARTS = 500
_WILD = 1e4  # times the median size of a term


class Estimate(NamedTuple):
    coef: Floats
    residuals: Floats
    scale: float
    has_converged: bool


def median_scale(residuals: Floats, parameters: int, zeroed: int = 0) -> float:
    """A fit can zero one residual for each parameter, so in a short window this looks past the median."""
    n = len(residuals)
    return smallest(np.abs(residuals), max((n + zeroed - 1) / 2, min(parameters, n - 1))) / MAD_OF_GAUSSIAN


def reweigh(stepper: Stepper, kind: int, coef: Floats, least_scale: float, is_fixed: bool) -> Estimate:
    residuals, weights, scale = stepper.residuals(coef), np.empty(len(stepper.y)), least_scale
    coef, space = coef.copy(), (weights, stepper.work, stepper.factor, np.empty(len(coef)))
    for step in range(_MOST_STEPS):
        if step < _PATIENCE and not is_fixed:
            scale = max(median_scale(residuals, len(coef)), least_scale)
        moved = _reweigh_once(kind, scale, stepper.terms, stepper.y, coef, residuals, *space)
        tolerance = scale * (_TOLERANCE if step < _PATIENCE else _LATE_TOLERANCE)
        if moved <= tolerance + 4e-15 * stepper.size:
            return Estimate(coef, residuals, scale, bool(np.count_nonzero(weights) >= len(coef)))
    return Estimate(coef, residuals, scale, False)


def tame(terms: Floats) -> Floats:
    """Weights under which a wild x can't swamp the other samples, and make its powers look collinear."""
    excess = np.ones(terms.shape[1])
    for sizes in np.abs(terms):
        if sizes.any():
            excess = np.maximum(excess, sizes / (_WILD * middle(sizes[sizes > 0])))
    return excess**-2


def find_start(stepper: Stepper, kind: int, least_scale: float) -> Floats:
    """Huber's loss is convex, so a near start only saves time. Tukey's has a minimum at every cluster."""
    k, n = stepper.terms.shape
    if kind != TUKEY:
        is_nearer = middle(np.abs(stepper.residuals(stepper.coef))) < stepper.size
        return stepper.coef if is_nearer else np.zeros(k)
    rng = np.random.default_rng(0)
    starts = np.vstack([np.zeros(k), *_one_norm_start(stepper), _fits_through_samples(stepper, rng)])
    judges = rng.choice(n, min(n, max(_JUDGES, 10 * k)), replace=False)
    misses = np.abs(stepper.y[judges] - starts @ stepper.terms[:, judges])
    misses[np.isnan(misses)] = math.inf
    half = min((len(judges) + k) // 2, len(judges) - 1)
    scale = max(np.partition(misses, half, axis=1)[:, half].min() / MAD_OF_GAUSSIAN, least_scale)
    start: Floats = starts[(np.minimum(misses / scale, TUKEY_REACH / 2) ** 2).sum(axis=1).argmin()]
    return start


def _one_norm_start(stepper: Stepper) -> list[Floats]:
    """For many terms, where few random subsets are clean. Outliers in x can mislead it."""
    roots = np.sqrt(stepper.weights)
    coef = fit_one_norm(Stepper(stepper.terms * roots, stepper.y * roots))
    return [coef] if coef is not None and len(coef) == len(stepper.terms) else []


def _fits_through_samples(stepper: Stepper, rng: np.random.Generator) -> Floats:
    """Enough that, with 40% outliers, all but one window in a million has a clean one."""
    k, n = stepper.terms.shape
    count = min(math.ceil(math.log(1e-6) / math.log1p(-(0.6**k))), _MOST_STARTS, 200_000 // k**2)
    subsets = rng.integers(n, size=(count, k))
    systems = stepper.terms.T[subsets]
    solvable = np.linalg.slogdet(systems).sign != 0
    fits: Floats = np.linalg.solve(systems[solvable], stepper.y[subsets[solvable], None])[..., 0]
    return fits


@kernel
def _reweigh_once(
    kind: int,
    scale: float,
    terms: Floats,
    y: Floats,
    coef: Floats,
    residuals: Floats,
    weights: Floats,
    work: Floats,
    factor: Floats,
    change: Floats,
) -> float:
    stride = _find_weights(kind, residuals, scale, weights)
    solve_weighted(terms, weights, residuals, work, factor, change)
    for j in range(len(coef)):
        coef[j] += stride * change[j]
    return update_residuals(terms, y, coef, residuals, work)


@inner
def _find_weights(kind: int, residuals: Floats, scale: float, weights: Floats) -> float:
    """Returns how much longer Newton's step would be. Any stride below 2 still lowers the loss."""
    total, slopes, per_scale = 0.0, 0.0, 1 / scale
    for i in range(len(residuals)):
        weights[i] = robust_weight(kind, residuals[i] * per_scale)
    for i in range(len(residuals)):  # apart, so that the divisions above are vectorised
        total += weights[i]
        slopes += robust_slope(kind, residuals[i] * per_scale)
    return total / slopes if total < _LONGEST_STRIDE * slopes else _LONGEST_STRIDE


@kernel
def sum_influence(kind: int, residuals: Floats, scale: float) -> tuple[float, float, float]:
    """Σψ², Σψ′ and Σψ′²"""
    squares = slopes = slope_squares = 0.0
    for i in range(len(residuals)):
        z = residuals[i] / scale
        slope = robust_slope(kind, z)
        squares += (z * robust_weight(kind, z)) ** 2
        slopes += slope
        slope_squares += slope * slope
    return squares, slopes, slope_squares
