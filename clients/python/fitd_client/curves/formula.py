"""Any formula of `names` and `inputs`, at `coef` and x − center. Its gradient is by central differences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.arithmetic import Expression, parse
from fitd_client.curves import Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> tuple[Floats, Floats]:
    formula, centred = parse(local["formula"]), x - local["center"]
    centred[..., 0] -= local["center_low"]
    values = dict(zip(local["inputs"], np.moveaxis(centred, -1, 0), strict=True))
    values.update(zip(local["names"], local["coef"], strict=True))
    gradient = []
    for name, step in zip(local["names"], local["steps"], strict=True):
        below, above, width = either_side(formula, values, name, step)
        with np.errstate(all="ignore"):
            gradient.append((above - below) / width)
    return formula.evaluate(values), np.stack(gradient, axis=-1)


def either_side(
    formula: Expression, values: Mapping[str, Any], name: str, step: float
) -> tuple[Floats, Floats, float]:
    """The formula a step below and above one value, and the distance between those after rounding."""
    low, high = values[name] - step, values[name] + step
    return formula.evaluate({**values, name: low}), formula.evaluate({**values, name: high}), high - low
