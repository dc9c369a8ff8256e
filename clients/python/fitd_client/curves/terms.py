"""A sum of terms φ·coef. With u = x − center, φ = [1, u₀, u₀², …, u₀^degree, u₁, u₂, …].

Centred terms keep the digits that the published `coef` loses far from its origin.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> tuple[Floats, Floats]:
    centred = x - local["center"]
    terms = np.concatenate([centred[..., :1] ** np.arange(local["degree"] + 1), centred[..., 1:]], axis=-1)
    return terms @ np.asarray(local["coef"], np.float64), terms


def differentiate(local: Mapping[str, Any], x: Floats, order: int) -> Floats:
    """For one input."""
    return np.asarray(np.polyval(np.polyder(local["coef"][::-1], order), x[..., 0] - local["center"][0]))
