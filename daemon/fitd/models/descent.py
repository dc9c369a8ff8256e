"""Minimise Σ w·(y − F(x; c))² for a formula F, by Levenberg-Marquardt with central differences."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats
from fitd_client.arithmetic import Expression
from fitd_client.curves.formula import either_side

_STEP = 6e-6  # the cube root of float64's precision balances rounding against curvature
_ROUNDING = 1e-13  # of a formula's values, with room for many operations
_WALL = 1e150  # the residual where the formula has no value, which turns a step back
_MAX_STEPS = 400


class Minimum(NamedTuple):
    coef: list[float]
    residual_squares: float
    residuals: Floats  # weighted
    jacobian: Floats  # weighted
    steps: list[float]


def _peak(values: Floats) -> float:
    """The largest size, or NaN. It takes half the time of abs and max."""
    return float(max(values.item(values.argmax()), -values.item(values.argmin())))


def differentiate(
    formula: Expression, values: Mapping[str, Any], name: str, at: Floats
) -> tuple[Floats, float]:
    """The derivative in one value, where the formula is `at`, and the step that gave it.

    A value's size need not be its scale, as with an offset near 0 or a time since 1970. So the step shrinks
    until the formula is straight over it, or grows until the change stands clear of rounding.
    """
    size, least = _peak(at), 4 * math.ulp(values[name])
    step, has_shrunk = _STEP * (abs(values[name]) or 1.0), False
    for _ in range(12):
        below, above, width = either_side(formula, values, name, step)
        rise = above - below
        change, bend = _peak(rise), _peak(above + below - at - at)
        if not (math.isfinite(change) and bend <= 10 * _STEP * change + _ROUNDING * size) and step > least:
            step, has_shrunk = max(step / 16, least), True
        elif change < _STEP * size / 10 and not has_shrunk:
            step *= _STEP / max(change / size, 1e-4 * _STEP)  # a product with `size` could underflow
        else:
            break
    if math.isfinite(change) and change > _ROUNDING * size:
        rise /= width
        return rise, width / 2
    if not math.isfinite(change) and np.isfinite(one_sided := (above - at) / (width / 2)).all():
        return one_sided, width / 2  # at the edge of the formula's domain, as in sqrt(c) at 0
    return np.zeros_like(at), width / 2


class Problem:
    def __init__(
        self, formula: Expression, names: list[str], inputs: Mapping[str, Floats], y: Floats, weights: Floats
    ) -> None:
        self._formula, self._names, self._inputs = formula, names, inputs
        self._y, self._roots = y, None if (weights == 1).all() else np.sqrt(weights)
        # A descent asks about the same place several times running.
        self._coef: list[float] = []
        self._values: dict[str, Any] = {}
        self._at = self._misses = y
        self._slopes: tuple[Floats, list[float]] | None = None

    def descend(self, start: list[float]) -> Minimum | None:
        """None if it does not converge."""
        from scipy.optimize import leastsq  # slow to import, and most fits never need it

        if self._is_walled(np.array(start)):
            return None
        limits = {"xtol": 1e-13, "ftol": 1e-15, "maxfev": _MAX_STEPS}
        coef, *_, outcome = leastsq(
            lambda c: self._residuals(c).copy(),  # MINPACK works in the first that it gets
            start,
            Dfun=lambda c: self._jacobian(c)[0],
            col_deriv=True,
            full_output=True,
            **limits,
        )
        if not self._y.any():  # steps are relative, so they would near a scale of 0 for ever
            coef[abs(coef) < 1e-12 * np.abs(start)] = 0.0
        ran_out = outcome == 5 and self._residuals(coef).any()
        if ran_out or not np.isfinite(coef).all() or self._is_walled(coef):
            return None
        residuals, (jacobian, steps) = self._residuals(coef), self._jacobian(coef)
        found = Minimum(coef.tolist(), float(residuals @ residuals), residuals, jacobian.T, steps)
        return found if self._is_stationary(found) else None

    def leads_to(self, start: list[float], found: Minimum) -> bool:
        """Whether `start` is so near that the formula is linear up to there, and a descent could only come back."""
        linear = found.jacobian @ np.subtract(start, found.coef)
        bend = self._residuals(np.array(start)) - found.residuals - linear
        return bool(bend @ bend <= 1e-4 * (linear @ linear) <= 1e-5 * found.residual_squares)

    def _is_stationary(self, found: Minimum) -> bool:
        """Steps also dwindle against a wall or on a plateau, where the residuals still have a slope."""
        from scipy.linalg.blas import dnrm2  # which neither overflows nor underflows

        if not math.isfinite(found.residual_squares + found.jacobian.sum()):
            return False
        residuals, lengths = found.residuals, np.array(list(map(dnrm2, found.jacobian.T)))
        rounding = _ROUNDING * (np.linalg.norm(self._weigh(self._y.copy())) + lengths @ np.abs(found.coef))
        allowed = 0.1 * math.sqrt(found.residual_squares / len(residuals)) + rounding
        return bool((abs(residuals @ found.jacobian) <= allowed * lengths).all())

    def _weigh(self, values: Floats) -> Floats:
        """In place."""
        if self._roots is not None:
            values *= self._roots
        return values

    def _move_to(self, coef: Floats) -> None:
        if (place := coef.tolist()) == self._coef:
            return
        self._coef, self._slopes = place, None
        self._values = {**self._inputs, **dict(zip(self._names, place, strict=True))}
        self._at = self._formula.evaluate(self._values)
        misses = self._weigh(self._at - self._y)
        self._misses = misses if _peak(misses) < _WALL else np.where(abs(misses) < _WALL, misses, _WALL)

    def _is_walled(self, coef: Floats) -> bool:
        return _peak(self._residuals(coef)) == _WALL

    def _residuals(self, coef: Floats) -> Floats:
        self._move_to(coef)
        return self._misses

    def _jacobian(self, coef: Floats) -> tuple[Floats, list[float]]:
        """A row for each parameter."""
        self._move_to(coef)
        if self._slopes is None:
            rows, steps = np.empty((len(coef), len(self._y))), [0.0] * len(coef)
            for i, name in enumerate(self._names):
                rows[i], steps[i] = differentiate(self._formula, self._values, name, self._at)
            self._slopes = self._weigh(rows), steps
        return self._slopes
