"""A piecewise polynomial that goes straight on beyond its samples."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Evaluation, Floats


def evaluate(fields: Mapping[str, Any], x: Floats) -> Evaluation:
    """In place of a gradient it gives the standard error for noise of 1, so `root` is the noise."""
    return differentiate(fields, x, 0), lambda: _standard_error(fields, x[..., 0])[..., None]


def _standard_error(fields: Mapping[str, Any], x: Floats) -> Floats:
    (first, last), (before, after) = fields["x_range"], fields["beyond"]
    within = _piecewise(fields["breaks"], fields["variance"], np.clip(x, first, last), 0)
    variance = np.select(
        [x < first, x > last], [np.polyval(before, first - x), np.polyval(after, x - last)], within
    )
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def differentiate(fields: Mapping[str, Any], x: Floats, order: int) -> Floats:
    if missing := [name for name in ("breaks", "coef", "x_range") if name not in fields]:
        raise ValueError(
            f"a spline needs {', '.join(missing)} to predict from, which its `fields` option leaves out"
        )
    breaks, coef, x = np.asarray(fields["breaks"]), np.asarray(fields["coef"]), x[..., 0]
    inside = np.asarray(np.clip(x, *fields["x_range"]))
    found = _piecewise(breaks, coef, inside, order)
    if order == 0 and (is_beyond := x != inside).any():
        found[is_beyond] += _piecewise(breaks, coef, inside[is_beyond], 1) * (x - inside)[is_beyond]
    return found if order <= 1 else np.where(x == inside, found, 0.0)


def _piecewise(breaks: Any, coef: Any, x: Floats, order: int) -> Floats:
    breaks, coef = np.asarray(breaks), np.asarray(coef)
    pieces = np.clip(breaks.searchsorted(x, "right") - 1, 0, len(breaks) - 2)
    offsets, total = x - breaks[pieces], np.zeros(np.shape(x))
    for row, power in enumerate(range(len(coef) - 1, order - 1, -1)):
        total *= offsets
        total += math.perm(power, order) * coef[row].take(pieces)
    return total
