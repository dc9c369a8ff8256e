"""York's fit: minimise Σ rᵀ(NΣNᵀ)⁻¹r, where each point has its own covariance Σ.

N holds the flat's axes across, and r is a point's place on them. A step regresses r on [1, u] at the points'
most likely places on the flat, and that regression's covariance is York's. The other symbols are `flat`'s.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.cloud import SHARE
from fitd.numerics.compiler import Floats, kernel
from fitd.numerics.elimination import SOLVED
from fitd.numerics.flat import CENTROID, DOF, N_EFF, RMS, VERDICT, Flat
from fitd.numerics.losses import KINDS, SQUARED, TUKEY_REACH, robust_weight
from fitd.numerics.robust_flat import GAUSSIAN_PULLS, CloudFitter, tilt

_EXACT = 1e-4  # of the largest error: the unit of an axis that has none
_TOLERANCE = 1e-9  # of a standard error, for the last step
_PATIENCE = 50  # steps, after which they are halved, as whole ones can swing to and fro
_MOST_STEPS = 400


class _Misfit(NamedTuple):
    weights: Floats  # (NΣNᵀ)⁻¹ of each point
    distances: Floats  # r
    pulls: Floats  # weights·r
    terms: Floats  # [1, u]
    surprises: Floats  # √(rᵀ·pull)


class YorkFitter:
    def __init__(self, along: int, loss: str) -> None:
        self._loss, self._kind = loss, KINDS[loss]
        self._fitter = CloudFitter(along, loss, known_noise=False)

    def fit(self, points: Floats, errors: Floats, answer: Floats) -> bool:
        """From a row and a covariance for each point. Returns whether it converged."""
        flat, dimensions = self._fitter.flat, points.shape[1]
        units = self._start(points, errors, answer)
        if answer[VERDICT] != SOLVED:
            answer[CENTROID : CENTROID + dimensions] *= units
            answer[RMS] = math.nan
            return True
        center = flat.origin[:dimensions].copy()  # so that steps are not rounded away, far from zero
        flat.origin[:] = 0
        if not self._descend(points - center, errors):
            return False
        counted = self._assess(points - center, errors, answer)
        flat.origin[:dimensions] += center
        self._fitter.take(np.column_stack([np.ones(len(points)), points]), 1, dimensions)[SHARE] = counted
        self._fitter.conclude(answer)
        return True

    def _start(self, points: Floats, errors: Floats, answer: Floats) -> Floats:
        """The perpendicular fit, with each axis in units of its usual error. Returns those units."""
        flat, dimensions, variances = self._fitter.flat, points.shape[1], errors.diagonal(0, 1, 2)
        units: Floats = np.sqrt(np.median(variances, axis=0))
        units[units == 0] = _EXACT * units.max()
        weights = 1 / (variances / units**2).mean(axis=1)
        self._fitter.take(np.column_stack([weights, points / units]), 1, dimensions)
        self._fitter.fit(answer)
        flat.origin[:dimensions] *= units
        axes = flat.axes[:dimensions, :dimensions]
        axes[:] = np.linalg.qr((axes * units).T).Q.T
        return units

    def _descend(self, points: Floats, errors: Floats) -> bool:
        flat, (n, dimensions) = self._fitter.flat, points.shape
        shares, last = np.empty(n), math.inf
        for step in range(_MOST_STEPS):
            misfit = _measure(flat, points, errors)
            _weigh(self._kind, misfit.surprises, shares)
            gradient = (misfit.pulls.T * shares) @ misfit.terms
            change = np.linalg.solve(_information(misfit, shares), gradient.ravel())
            tilt(flat, dimensions, change.reshape(gradient.shape) / (1 if step < _PATIENCE else 2))
            excess = max(1.0, shares @ misfit.surprises**2 / n)  # where the errors are understated
            size = math.sqrt(abs(change @ gradient.ravel()) / excess)
            if size < _TOLERANCE or last <= size < 1e-3:  # then rounding is all that is left
                return True
            last = size
        return False

    def _assess(self, points: Floats, errors: Floats, answer: Floats) -> Floats:
        """Centre the frame, and find the covariance. Returns 1 for each point that counts, else 0."""
        flat, dimensions = self._fitter.flat, points.shape[1]
        misfit = _measure(flat, points, errors)
        counted = ((misfit.surprises < TUKEY_REACH) | (self._kind == SQUARED)).astype(float)
        weights = counted * misfit.weights.trace(0, 1, 2)
        flat.origin[:dimensions] += (
            weights @ misfit.terms[:, 1:] / weights.sum() @ flat.axes[: flat.along, :dimensions]
        )
        answer[RMS] = np.sqrt(weights @ (misfit.distances**2).sum(axis=1) / weights.sum())
        answer[N_EFF], answer[DOF] = counted.sum(), math.nan
        slope, square = GAUSSIAN_PULLS[self._loss][dimensions - flat.along - 1]
        local = np.linalg.inv(_information(_measure(flat, points, errors), counted))
        flat.local[: len(local), : len(local)] = local * (square / slope**2)
        return counted


def _measure(flat: Flat, points: Floats, errors: Floats) -> _Misfit:
    dimensions = points.shape[1]
    along, across = np.split(flat.axes[:dimensions, :dimensions], [flat.along])
    offsets, leans = points - flat.origin[:dimensions], np.tensordot(errors, across, (2, 1))
    variances, distances = np.einsum("ji,nik->njk", across, leans), offsets @ across.T
    weights = 1 / variances if len(across) == 1 else np.linalg.inv(variances)
    pulls = np.einsum("njk,nk->nj", weights, distances)
    places = (offsets - np.einsum("nij,nj->ni", leans, pulls)) @ along.T
    terms = np.column_stack([np.ones(len(points)), places])
    return _Misfit(weights, distances, pulls, terms, np.sqrt(np.abs((pulls * distances).sum(axis=1))))


def _information(misfit: _Misfit, shares: Floats) -> Floats:
    blocks = [
        [(misfit.terms.T * (weights * shares)) @ misfit.terms for weights in row] for row in misfit.weights.T
    ]
    return np.block(blocks)


@kernel
def _weigh(kind: int, surprises: Floats, shares: Floats) -> None:
    for i in range(len(shares)):
        shares[i] = robust_weight(kind, surprises[i])
