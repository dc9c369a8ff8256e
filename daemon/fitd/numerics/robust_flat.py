"""A flat under Huber's or Tukey's loss, or the sum of distances, with its covariance. See `cloud`.

An estimate's error is the sum of the points' pulls ψ(z), over the sum of the inliers' slopes ψ′(z).
"""

import math

import numpy as np

from fitd.numerics import cloud as kernels
from fitd.numerics.cloud import MISS, U, W
from fitd.numerics.compiler import Floats
from fitd.numerics.dense import Stepper, middle
from fitd.numerics.elimination import SOLVED, UNFIXED
from fitd.numerics.flat import N_EFF, VERDICT, Flat, make_flat
from fitd.numerics.loss_spread import norm_spread
from fitd.numerics.losses import HUBER, HUBER_BEND, KINDS, TUKEY_REACH
from fitd.numerics.one_norm import fit_one_norm
from fitd.numerics.pointer import by_pointer
from fitd.numerics.quantisation import find_quantum

# E ψ′ and E ψ² in unit Gaussian noise, with one direction across and with two; and an outlier's ψ².
GAUSSIAN_PULLS = {
    "squared": ((1.0, 1.0), (1.0, 1.0)),
    "huber": ((0.8214, 0.7102), (0.7458, 0.5953)),
    "tukey": ((0.7578, 0.6045), (0.6853, 0.5056)),
    "l1": ((0.7979, 1.0), (0.6267, 0.5)),
}
_OUTLIER_PULLS = {"squared": 0.0, "huber": HUBER_BEND**2, "tukey": 0.0, "l1": 1.0}
_SHARP_BEND = 1e-3  # of the scale: Huber's loss then stands in for the distance from a line in space
_MOST_TURNS = 50


def tilt(flat: Flat, dimensions: int, change: Floats) -> None:
    """Move to a nearby flat, given a row [offset, slopes] for each axis across."""
    axes, along = flat.axes[:dimensions, :dimensions], flat.along
    flat.origin[:dimensions] += change[:, 0] @ axes[along:]
    axes[:along] += change[:, 1:].T @ axes[along:]
    axes[:] = np.linalg.qr(axes.T).Q.T


class CloudFitter:
    """Fits one cloud at a time, which it keeps."""

    def __init__(self, along: int, loss: str, known_noise: bool) -> None:
        self._loss, self._known_noise = loss, known_noise
        self._quantum = 0.0
        self.flat = make_flat(along)
        self._pointer = by_pointer(self.flat)

    def take(self, rows: Floats, first: int, dimensions: int) -> Floats:
        """Returns the cloud, without its padding."""
        cloud = kernels.make_cloud(len(rows))
        n = kernels.fill_cloud(rows, first, dimensions, cloud)
        self._task = self._pointer, dimensions, cloud, n
        return cloud[:, :n]

    def fit(self, answer: Floats) -> bool:
        """Returns whether it converged."""
        if not self._task[-1]:
            answer[:] = math.nan
            answer[VERDICT], answer[N_EFF] = UNFIXED, 0
            return True
        scale = self._minimise()
        is_settled = not math.isnan(scale)
        if not is_settled:  # on a blob the steps can wander
            scale = kernels.find_scale(*self._task, math.inf)
        weight = kernels.gather_inliers(*self._task, scale, answer)
        if answer[VERDICT] == SOLVED:
            kernels.find_spread(*self._task, weight, *self._variances(scale, answer.item(N_EFF)))
        kernels.conclude(*self._task, answer)
        return is_settled or bool(answer[VERDICT] != SOLVED)

    def conclude(self, answer: Floats) -> None:
        """Write a flat that the caller has fitted to the cloud, and whose inliers it has given shares."""
        flat, _, cloud, n = self._task
        kernels.measure(flat, cloud, n)
        kernels.conclude(*self._task, answer)

    def _minimise(self) -> float:
        """Returns the scale, or NaN."""
        kind, rounding = KINDS.get(self._loss, HUBER), kernels.find_start(*self._task)
        least = max(rounding, self._known_noise)
        scale = kernels.reweigh(*self._task, kind, least, math.inf)
        self._quantum = self._find_quantum() if scale <= 10 * rounding and not self._known_noise else 0.0
        if self._loss == "squared":
            return math.inf
        if fixed := self._quantum or (least if self._known_noise else 0.0):
            scale = kernels.reweigh(*self._task, kind, fixed, fixed)
        if self._loss != "l1":
            return scale
        if not self._descend_distances(max(kernels.find_scale(*self._task, scale), least)):
            return math.nan
        return fixed or max(kernels.find_scale(*self._task, scale), least)

    def _find_quantum(self) -> float:
        """Where most points lie on one level of a grid, the median says nothing of the noise."""
        _, dimensions, cloud, n = self._task
        along = self.flat.along
        offsets = self.flat.axes[along:dimensions].T @ cloud[U + along : U + dimensions, :n]
        shares = (self.flat.axes[along:dimensions] ** 2).sum(axis=0)
        quanta = (
            find_quantum(cloud[i, :n], offsets[i] / shares[i], 0.0) * math.sqrt(shares[i])
            for i in np.flatnonzero(shares > 0.3)
        )
        return max(quanta) * math.sqrt(middle(cloud[W, :n]))

    def _descend_distances(self, scale: float) -> bool:
        """A 1-norm regression in the flat's frame never lengthens the distances, and ends at a vertex."""
        flat, dimensions, cloud, n = self._task
        along = self.flat.along
        if dimensions - along == 2:
            bend = _SHARP_BEND * scale
            kernels.reweigh(
                *self._task, HUBER, bend, bend
            )  # each step lowers the sum, to well within the noise
            kernels.measure(flat, cloud, n)
            return True
        roots = np.sqrt(cloud[W, :n])
        for _ in range(_MOST_TURNS):
            before, terms = cloud[MISS, :n].sum(), cloud[U - 1 : U + along + 1, :n] * roots
            stepper = Stepper(terms[:-1], terms[-1])
            if len(stepper.terms) <= along:  # the points don't span a flat
                return True
            if (change := fit_one_norm(stepper)) is None:
                return False
            tilt(self.flat, dimensions, change[None])
            kernels.measure(flat, cloud, n)
            if cloud[MISS, :n].sum() >= before * (1 - 1e-12):
                return True
        return False

    def _variances(self, scale: float, inliers: float) -> tuple[float, float]:
        """Of an inlier's pull and an outlier's, over the inliers' mean slope."""
        _, dimensions, cloud, n = self._task
        across, terms = dimensions - self.flat.along, self.flat.along + 1
        slope, square = GAUSSIAN_PULLS[self._loss][across - 1]
        if self._loss == "squared":
            return 1.0, 0.0
        if not self._known_noise:
            if inliers <= terms:
                return math.nan, math.nan
            if self._loss == "l1":
                slope = scale / self._sparsity(scale, slope)
            else:
                slopes, squares = kernels.sum_pulls(KINDS[self._loss], across, cloud, n, scale)
                slope, square = slopes / inliers, squares / (inliers - terms)
                slope /= (
                    1 + terms / inliers * (1 / slope - 1) if slope > 0 else math.nan
                )  # Huber's correction
        unit = (scale / slope) * (scale / slope)
        return square * unit, _OUTLIER_PULLS[self._loss] / across * unit

    def _sparsity(self, scale: float, gaussian_slope: float) -> float:
        """1 / E ψ′ for the sum of distances, over the inliers."""
        _, dimensions, cloud, n = self._task
        misses, terms = cloud[MISS, :n], self.flat.along + 1
        misses = misses[misses < TUKEY_REACH * scale]
        if dimensions == terms and not self._quantum and (found := norm_spread(1.0, misses, terms)) > 0:
            return found
        variance = misses @ misses / (len(misses) - terms) / (dimensions - terms + 1)
        return math.sqrt(variance) / gaussian_slope or scale
