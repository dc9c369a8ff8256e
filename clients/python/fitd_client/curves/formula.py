"""Any formula of `names` and `inputs`, at `coef` and x − center. Its gradient is by central differences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.arithmetic import Expression, parse
from fitd_client.curves import Evaluation, Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> Evaluation:
    formula, centred = parse(local["formula"]), x - local["center"]
    centred[..., 0] -= local["center_low"]
    values = dict(zip(local["inputs"], np.moveaxis(centred, -1, 0), strict=True))
    values.update(zip(local["names"], local["coef"], strict=True))

    def slope(name: str, step: float) -> Floats:
        below, above, width = either_side(formula, values, name, step)
        with np.errstate(all="ignore"):
            return (above - below) / width

    return formula.evaluate(values), lambda: np.stack(list(map(slope, local["names"], local["steps"])), -1)


def either_side(
    formula: Expression, values: Mapping[str, Any], name: str, step: float
) -> tuple[Floats, Floats, float]:
    """The formula a step below and above one value, and the distance between those after rounding."""
    low, high = values[name] - step, values[name] + step
    return formula.evaluate({**values, name: low}), formula.evaluate({**values, name: high}), high - low
