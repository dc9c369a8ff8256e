"""A piecewise polynomial that goes straight on beyond its samples."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Floats


def evaluate(fields: Mapping[str, Any], x: Floats) -> tuple[Floats, Floats]:
    """In place of a gradient it gives the standard error for noise of 1, so `root` is the noise."""
    x, y = x[..., 0], differentiate(fields, x, 0)
    if fields["variance"] is None:
        return y, y[..., None]
    (first, last), (before, after) = fields["x_range"], fields["beyond"]
    within = _piecewise(fields["breaks"], fields["variance"], np.clip(x, first, last), 0)
    variance = np.select(
        [x < first, x > last], [np.polyval(before, first - x), np.polyval(after, x - last)], within
    )
    return y, np.sqrt(np.maximum(variance, 0))[..., None]


def differentiate(fields: Mapping[str, Any], x: Floats, order: int) -> Floats:
    if missing := [name for name in ("breaks", "coef", "x_range") if name not in fields]:
        raise ValueError(
            f"a spline needs {', '.join(missing)} to predict from, which its `fields` option leaves out"
        )
    breaks, coef, x = np.asarray(fields["breaks"]), np.asarray(fields["coef"]), x[..., 0]
    inside = np.clip(x, *fields["x_range"])
    found = _piecewise(breaks, coef, inside, order)
    if order == 0:
        return np.asarray(found + _piecewise(breaks, coef, inside, 1) * (x - inside))
    return found if order == 1 else np.where(x == inside, found, 0.0)


def _piecewise(breaks: Any, coef: Any, x: Floats, order: int) -> Floats:
    breaks, coef = np.asarray(breaks), np.asarray(coef)
    pieces = np.clip(breaks.searchsorted(x, "right") - 1, 0, len(breaks) - 2)
    offsets, total = x - breaks[pieces], np.zeros(np.shape(x))
    for row, power in enumerate(range(len(coef) - 1, order - 1, -1)):
        total = total * offsets + math.perm(power, order) * coef[row, pieces]
    return total
