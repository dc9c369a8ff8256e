"""The smoothing spline, which has a knot at every point."""

import numpy as np

from fitd.models.spline.smoother import Curve, Points, Smoother
from fitd.numerics.smoothing import smooth

_NO_SIDES, _NOTHING = np.empty((2, 0, 6)), np.empty((0, 0))


class NaturalSmoother(Smoother):
    def __init__(self, points: Points) -> None:
        super().__init__(points)
        self._samples = points.x, points.y, points.weights, self.level

    def finest_gap(self) -> float:
        gaps = np.diff(self.points.x)
        return float(np.partition(gaps, len(gaps) // 2)[len(gaps) // 2])

    def measure(self, smoothing: float) -> tuple[float, float]:
        return smooth(*self._samples, 1 / smoothing, _NO_SIDES, _NOTHING, _NOTHING)[:2]

    def curve(self, smoothing: float) -> Curve:
        count, q = len(self.points.x), 1 / smoothing
        sides, coef, variance = np.empty((2, count, 6)), np.empty((4, count)), np.empty((7, count))
        _, _, squares, edf = smooth(*self._samples, q, sides, coef, variance)
        beyond = [
            [q / 3, sides.item(0), -variance.item(5, 0), variance.item(6, 0)],
            [q / 3, *variance[4:, -1].tolist()],
        ]
        return Curve(self.points.x, coef[:, :-1].copy(), edf, squares, variance[:, :-1], beyond)
