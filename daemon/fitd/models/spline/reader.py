"""Fit a spline to a window's samples."""

import math
from typing import NamedTuple

import numpy as np

from fitd.models.base import Fields
from fitd.models.rows import RowReader, Samples
from fitd.models.spline.knotted import KnottedSmoother
from fitd.models.spline.natural import NaturalSmoother
from fitd.models.spline.smoother import Curve, Points, Smoother
from fitd.numerics.compiler import Floats
from fitd.numerics.interpolation import CLAMPED, NATURAL, NOT_A_KNOT, interpolate, merge_ties, touch
from fitd.numerics.layout import Layout

FIELDS = ("breaks", "coef", "smoothing", "edf", "residual_std", "value", "rate", "x_range", "local")
_MOST_PIECES = 100_000  # between knots at a spacing


class Shape(NamedTuple):
    degree: int
    smoothing: float | None  # None to choose it
    ends: str | list[float]
    knots: float | list[float] | None
    sigma: str | float | None

    @property
    def interpolates(self) -> bool:
        return self.smoothing == 0 and not self.knots


class SplineReader(RowReader):
    """Remembers each key's last λ."""

    def __init__(self, layout: Layout, shape: Shape) -> None:
        super().__init__(layout)
        self._shape = shape
        ends = shape.ends
        self._ends = CLAMPED if isinstance(ends, list) else NATURAL if ends == "natural" else NOT_A_KNOT
        self._slopes = (ends[0], ends[1]) if isinstance(ends, list) else (0.0, 0.0)

    def traced(self, fields: Fields) -> list[float | None]:
        """The number of pieces varies, so a trace has the value and the rate."""
        return [fields.get("value"), fields.get("rate")]

    def warm_up(self) -> None:
        x = np.arange(5.0) * (self._shape.knots if isinstance(self._shape.knots, float) else 1)
        self.fit(Samples(x[None], x % 2, np.ones(5), [0.0], 0.0, 0.0, 0.0), -1)
        self.memory.pop(-1, None)

    def fit(self, samples: Samples, slot: int) -> Fields:
        shape, points = self._shape, _distinct_points(samples)
        if len(points.x) < 2:
            return {
                "status": "undetermined",
                **dict.fromkeys(FIELDS),
                "value": next(iter(points.y.tolist()), None),
            }
        smoothing = shape.smoothing or 0.0
        try:
            if shape.interpolates:
                coef = np.empty((shape.degree + 1, len(points.x) - 1))
                interpolate(points.x, points.y, self._ends, *self._slopes, coef)
                return self._publish(samples, points, Curve(points.x, coef, len(points.x), 0.0), 0.0)
            smoother: Smoother = NaturalSmoother(points)
            if shape.knots:
                places, breaks = _knots_about(shape.knots, samples, points.x)
                smoother = KnottedSmoother(points, places, shape.degree)
            if shape.smoothing is None:
                smoothing = self.memory[slot] = smoother.choose(
                    self.memory.get(slot), shape.sigma is not None
                )
            fields = self._publish(samples, points, smoother.curve(smoothing), smoothing)
        except (ArithmeticError, ValueError):  # the scale of x is beyond float64, or has too many knots
            return {"status": "failed", **dict.fromkeys(FIELDS)}
        return {**fields, "breaks": breaks} if shape.knots else fields

    def _publish(self, samples: Samples, points: Points, curve: Curve, smoothing: float) -> Fields:
        """Arrays stay arrays until someone reads or sends them."""
        first, last, sigma = points.x.item(0), points.x.item(-1), self._shape.sigma
        value, rate = touch(curve.breaks, curve.coef, first, last, samples.probe[0])
        freedom = points.samples - curve.edf
        noise = math.sqrt((curve.squares + points.tied_squares) / freedom) if freedom > 1e-6 else None
        if not math.isfinite(value + rate + curve.edf + smoothing + (noise or 0.0)):
            raise OverflowError
        scale = noise if sigma is None else 1.0
        return {
            "status": "ok",
            "breaks": curve.breaks + samples.zero_low + samples.zero if samples.zero else curve.breaks,
            "coef": curve.coef,
            "smoothing": smoothing,
            "edf": float(curve.edf),
            "residual_std": noise,
            "value": value,
            "rate": rate,
            "x_range": [first + samples.zero_low + samples.zero, last + samples.zero_low + samples.zero],
            "local": {
                "kind": "spline",
                "center": [0.0],
                "variance": curve.variance,
                "beyond": curve.beyond,
                "root": None if curve.variance is None or scale is None else [[scale]],
                "dof": freedom if sigma is None else None,
                "noise": noise if sigma is None else sigma if isinstance(sigma, float) else None,
            },
        }


def _distinct_points(samples: Samples) -> Points:
    x, y, weights = samples.x[0], samples.y, samples.weights
    count, squares = merge_ties(x, y, weights)
    if count < 0:
        order = x.argsort()
        x, y, weights = x[order], y[order], weights[order]
        count, squares = merge_ties(x, y, weights)
    return Points(x[:count], y[:count], weights[:count], squares, len(x))


def _knots_about(knots: float | list[float], samples: Samples, x: Floats) -> tuple[Floats, Floats]:
    """The knots that span the points: counted as the points are, and as they are published."""
    first, last = x[0] + samples.zero_low + samples.zero, x[-1] + samples.zero_low + samples.zero
    if isinstance(knots, list):
        grid = np.array([first] * int(first < knots[0]) + knots + [last] * int(last > knots[-1]))
    elif (last - first) / knots < _MOST_PIECES and abs(first) / knots < 1e14:
        grid = np.arange(math.floor(first / knots) - 1, math.ceil(last / knots) + 2) * knots
    else:
        raise OverflowError
    start = min(grid.searchsorted(first, "right") - 1, len(grid) - 2)
    breaks = grid[start : max(grid.searchsorted(last), start + 1) + 1]
    return (breaks - samples.zero) - samples.zero_low, breaks
