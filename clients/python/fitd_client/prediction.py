"""Evaluate a result from its `local` field.

Each kind of curve gives its values, and their gradient g in its parameters. The standard error is ‖root·g‖.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fitd_client.curves import Floats, formula, harmonic, sinusoid, spline, terms

_CURVES = {
    "terms": terms.evaluate,
    "harmonic": harmonic.evaluate,
    "sinusoid": sinusoid.evaluate,
    "formula": formula.evaluate,
    "spline": spline.evaluate,
}
_DERIVATIVES = {"terms": terms.differentiate, "spline": spline.differentiate}


class Prediction(NamedTuple):
    """Intervals end in an axis of (low, high). What the samples do not tell is None."""

    y: Floats
    stderr: Floats | None = None
    confidence: Floats | None = None  # holds the true curve
    prediction: Floats | None = None  # holds a new sample


def predict(result: Mapping[str, Any], x: ArrayLike, level: float | None, derivative: int = 0) -> Prediction:
    """Evaluate a result at x, with intervals of the given coverage unless that is None.

    A derivative has no intervals.
    """
    if level is not None and not 0 < level < 1:
        raise ValueError(f"level is a probability such as 0.95, not {level}")
    local = {**result, **_local(result)}
    rows = _as_rows(np.asarray(x, np.float64), len(local["center"]))
    if derivative:
        if derivative < 0 or local["kind"] not in _DERIVATIVES or rows.shape[-1] != 1:
            raise ValueError("derivative is 0, or for a spline or a polynomial in one x, 1 or more")
        return Prediction(_DERIVATIVES[local["kind"]](local, rows, derivative))
    y, gradient = _CURVES[local["kind"]](local, rows)
    if level is None or local["root"] is None:
        return Prediction(y)
    stderr = np.linalg.norm(gradient() @ np.asarray(local["root"], np.float64).T, axis=-1)
    reach = np.array([-1, 1]) * _quantile(level, local["dof"])
    confidence = y[..., None] + stderr[..., None] * reach
    if local["noise"] is None:
        return Prediction(y, stderr, confidence)
    return Prediction(
        y, stderr, confidence, y[..., None] + np.hypot(stderr, local["noise"])[..., None] * reach
    )


def _local(result: Mapping[str, Any]) -> Mapping[str, Any]:
    if "local" not in result:
        raise ValueError(
            f"this {result['model']} result has no `local` field to predict from: "
            "the model is not a function of x, or its `fields` option leaves `local` out"
        )
    local: Mapping[str, Any] | None = result["local"]
    if local is None:
        raise ValueError(
            f"there is no curve to predict from: the fit is {result['status']}, with {result['n']} samples"
        )
    return local


def _as_rows(x: Floats, inputs: int) -> Floats:
    if inputs == 1 and (x.ndim < 2 or x.shape[-1] != 1):
        x = x[..., None]
    if x.shape[-1:] != (inputs,):
        raise ValueError(
            f"the fit has {inputs} inputs, so each x is a row of {inputs} numbers; got shape {x.shape}"
        )
    return x


def _quantile(level: float, dof: float | None) -> float:
    """Student's t, or the normal where the noise is known."""
    from scipy.special import stdtrit  # slow to import, and most subscribers never need it

    return float(stdtrit(np.inf if dof is None else dof, 0.5 + level / 2))
