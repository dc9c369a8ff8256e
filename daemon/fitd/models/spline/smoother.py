"""What a penalised spline offers, and the choice of its λ.

λ maximises the restricted likelihood of the samples, which has fewer false optima than cross-validation, and is
the same curve in any unit of x.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats

_GRID_STEP = 3.5  # in log λ
_INDIFFERENCE = 0.5  # of the deviance: the samples can't tell values of λ apart by less


class Points(NamedTuple):
    """Sorted and distinct."""

    x: Floats
    y: Floats
    weights: Floats
    tied_squares: float  # Σ w·r² of the samples about the points that they merged into
    samples: int


class Curve(NamedTuple):
    """Variances are for noise of variance 1."""

    breaks: Floats
    coef: Floats
    edf: float
    squares: float  # Σ w·r² over the points
    variance: Floats | None = None  # as `coef`, of twice the degree
    beyond: list[list[float]] | None = (
        None  # the variance as a cubic in the distance before and after the points
    )


class Smoother(ABC):
    def __init__(self, points: Points) -> None:
        self.points = points
        self.level = float(points.y[len(points.y) // 2])  # taken off y, so an offset costs no digits

    @abstractmethod
    def finest_gap(self) -> float:
        """The usual distance between knots."""

    @abstractmethod
    def measure(self, smoothing: float) -> tuple[float, float]:
        """The least objective, and the log-determinant in its likelihood."""

    @abstractmethod
    def curve(self, smoothing: float) -> Curve: ...

    def choose(self, last: float | None, known_noise: bool) -> float:
        """λ stays at the last one, or moves from it no further than the samples demand."""
        x, y, weights, tied_squares, samples = self.points
        total = float(weights.sum())
        rounding = 1e-26 * float(weights @ (y * y)) + 1e-300

        def deviance(log_smoothing: float) -> float:
            objective, log_det = self.measure(math.exp(log_smoothing))
            squares = objective + tied_squares + rounding
            score = log_det + (squares if known_noise else (samples - 2) * math.log(squares))
            return score if math.isfinite(score) else math.inf

        # From all but interpolating, to all but a straight line.
        low = math.log(1e-5 * total / len(x)) + 3 * math.log(self.finest_gap())
        high = math.log(100 * total) + 3 * math.log(x[-1] - x[0])
        best, least = _minimise(deviance, min(low, high - 1), high)
        if not last or not low - _GRID_STEP < (outside := math.log(last)) < high + _GRID_STEP:
            return math.exp(best)
        if deviance(outside) <= least + _INDIFFERENCE:
            return last
        while abs(best - outside) > 0.02:
            middle = (best + outside) / 2
            best, outside = (middle, outside) if deviance(middle) <= least + _INDIFFERENCE else (best, middle)
        return math.exp(best)


def _minimise(function: Callable[[float], float], low: float, high: float) -> tuple[float, float]:
    """The best of a coarse grid, and then of ever finer ones about it. Ties go to the smoothest."""
    grid = np.arange(high, low - _GRID_STEP, -_GRID_STEP).tolist()
    scores = list(map(function, grid))
    least = min(scores)
    best, step = next(at for at, score in zip(grid, scores, strict=True) if score <= least + 1e-6), _GRID_STEP
    while (step := step / 2) > 0.05:
        for at in (best + step, best - step):
            if at < high and (score := function(at)) < least - 1e-6:
                best, least = at, score
                break
    return best, least
