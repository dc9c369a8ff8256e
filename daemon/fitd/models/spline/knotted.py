"""The penalised regression spline on given knots: minimise Σ w·(y − s(x))² + λ∫s″², in B-splines.

A polyline has no s″, so it pays for each change of slope as if that were spread over the gaps beside it.
"""

import math

import numpy as np

from fitd.models.spline.smoother import Curve, Points, Smoother
from fitd.numerics.banded import BAND, fold_rows, solve_factor
from fitd.numerics.compiler import Floats, Ints

_GAUSS_NODES = np.array([0.5 - math.sqrt(1 / 12), 0.5 + math.sqrt(1 / 12)])  # exact for s″²


class KnottedSmoother(Smoother):
    def __init__(self, points: Points, breaks: Floats, degree: int) -> None:
        super().__init__(points)
        self._breaks, self._gaps, self._degree = breaks, np.diff(breaks), degree
        self._basis = _basis(breaks, degree)
        self._unknowns = len(self._gaps) + degree
        pieces, values = self._at(points.x, 0)
        self._data = np.zeros((self._unknowns, BAND + 1))
        # A line costs no penalty, so it is taken off and put back, and brings no rounding with it.
        self._middle = points.x[len(points.x) // 2]
        levers, heights = points.x - self._middle, points.y - self.level
        self._slope = (points.weights * levers) @ heights / ((points.weights * levers) @ levers)
        rows = _padded(values, heights - self._slope * levers) * np.sqrt(points.weights)[:, None]
        self._misfit, _ = fold_rows(rows, pieces, self._data)
        starts, roughness = self._roughness()
        starts = np.concatenate([np.arange(self._unknowns), starts])
        order = starts.argsort(kind="stable")
        self._starts, self._is_penalty = starts[order], (order >= self._unknowns)[:, None]
        self._rows = np.concatenate([self._data, _padded(roughness, 0.0)])[order]

    def _at(self, x: Floats, derivative: int) -> tuple[Ints, Floats]:
        """The piece of each x, and there that derivative of the B-splines that reach it."""
        pieces = self._breaks[1:-1].searchsorted(x, "right")
        values = np.zeros((len(x), self._degree + 1))
        offsets = (x - self._breaks[pieces]).repeat(self._degree + 1).reshape(values.shape)
        for power in range(self._degree, derivative - 1, -1):
            values *= offsets
            values += (math.perm(power, derivative) * self._basis[power]).take(pieces, axis=0)
        return pieces, values

    def _roughness(self) -> tuple[Ints, Floats]:
        """Rows whose squares sum to ∫s″², and where each starts."""
        gaps = self._gaps
        if self._degree == 1:
            turns = np.column_stack([1 / gaps[:-1], -1 / gaps[:-1] - 1 / gaps[1:], 1 / gaps[1:]])
            return np.arange(len(turns)), turns / np.sqrt((gaps[:-1] + gaps[1:]) / 2)[:, None]
        pieces, bends = self._at((self._breaks[:-1, None] + gaps[:, None] * _GAUSS_NODES).ravel(), 2)
        return pieces, bends * np.sqrt(gaps[pieces] / 2)[:, None]

    def finest_gap(self) -> float:
        return float(np.median(self._gaps))

    def _factor(self, smoothing: float) -> tuple[Floats, float, float]:
        factor = np.zeros_like(self._data)
        rows = self._rows * np.where(self._is_penalty, math.sqrt(smoothing), 1.0)
        return factor, *fold_rows(rows, self._starts, factor)

    def measure(self, smoothing: float) -> tuple[float, float]:
        _, objective, log_det = self._factor(smoothing)
        return objective + self._misfit, log_det - (self._unknowns - 2) * math.log(smoothing)

    def curve(self, smoothing: float) -> Curve:
        # With no penalty at all, a trace of one still carries the curve smoothly over empty pieces.
        smoothing = smoothing or 1e-18 * float(self.points.weights.mean()) * self.finest_gap() ** 3
        solution, band = np.zeros(self._unknowns + BAND), np.zeros((self._unknowns + BAND, BAND))
        solve_factor(self._factor(smoothing)[0], solution, band)
        near = np.arange(BAND)
        places = np.arange(self._unknowns)[:, None] + near
        covariances = band[places[:, np.minimum.outer(near, near)], abs(near[:, None] - near)]
        data = self._data[:, :BAND]
        edf = float((data[:, None] @ covariances @ data[..., None]).sum())
        misses = (data * solution[places]).sum(axis=1) - self._data[:, BAND]
        reach, basis = self._degree + 1, self._basis.transpose(1, 0, 2)
        coef = (basis @ solution[places[: len(basis), :reach], None])[..., 0].T
        coef[0] += self.level + self._slope * (self._breaks[:-1] - self._middle)
        coef[1] += self._slope
        covariances = covariances[: len(basis), :reach, :reach]
        products, variance = (
            basis @ covariances @ basis.transpose(0, 2, 1),
            np.zeros((2 * reach - 1, len(basis))),
        )
        for power in range(reach):
            variance[power : power + reach] += products[:, power].T
        beyond = self._beyond(covariances, smoothing)
        return Curve(
            self._breaks,
            coef[::-1].copy(),
            edf,
            self._misfit + float(misses @ misses),
            variance[::-1],
            beyond,
        )

    def _beyond(self, covariances: Floats, smoothing: float) -> list[list[float]]:
        ends = self.points.x[[0, -1]]
        pieces, values = self._at(ends, 0)
        lines = np.stack([values, self._at(ends, 1)[1] * [[-1], [1]]], axis=1)
        spreads = (lines @ covariances[pieces] @ lines.transpose(0, 2, 1)).tolist()
        return [[1 / (3 * smoothing), slope, 2 * both, value] for (value, both), (_, slope) in spreads]


def _basis(breaks: Floats, degree: int) -> Floats:
    """[power, piece, j]: B-spline piece + j as a polynomial in x − the piece's start, by Cox and de Boor."""
    pieces, steps = len(breaks) - 1, np.arange(1, degree + 1)
    before, after = (
        breaks[0] - steps[::-1] * (breaks[1] - breaks[0]),
        breaks[-1] + steps * (breaks[-1] - breaks[-2]),
    )
    knots = np.concatenate([before, breaks, after])[np.arange(pieces)[:, None] + np.arange(2 * degree + 1)]
    knots -= breaks[:-1, None]
    basis = np.zeros((degree + 1, pieces, degree + 1))
    basis[0, :, 0] = 1
    for order in range(1, degree + 1):
        starts, stops = knots[:, degree + 1 - order : degree + 1], knots[:, degree + 1 : degree + 1 + order]
        shares = basis[:, :, :order] / (stops - starts)
        times_x = np.concatenate([shares[-1:], shares[:-1]])
        basis[:, :, :order] = shares * stops - times_x
        basis[:, :, 1 : order + 1] += times_x - shares * starts
    return basis


def _padded(values: Floats, targets: Floats | float) -> Floats:
    rows = np.zeros((len(values), BAND + 1))
    rows[:, : values.shape[1]], rows[:, BAND] = values, targets
    return rows
