"""A sum of terms φ·coef. With u = x − center, φ = [1, u₀, u₀², …, u₀^degree, u₁, u₂, …].

Centred terms keep the digits that the published `coef` loses far from its origin.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Evaluation, Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> Evaluation:
    centred, coef, powers = x - local["center"], local["coef"], local["degree"] + 1
    y = np.full(x.shape[:-1], coef[powers - 1], np.float64)
    for factor in coef[: powers - 1][::-1]:
        y *= centred[..., 0]
        y += factor
    if len(coef) > powers:
        y += centred[..., 1:] @ np.asarray(coef[powers:], np.float64)
    return y[()], lambda: np.concatenate([centred[..., :1] ** np.arange(powers), centred[..., 1:]], axis=-1)


def differentiate(local: Mapping[str, Any], x: Floats, order: int) -> Floats:
    """For one input."""
    return np.asarray(np.polyval(np.polyder(local["coef"][::-1], order), x[..., 0] - local["center"][0]))
