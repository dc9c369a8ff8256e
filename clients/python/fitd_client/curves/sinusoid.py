"""amplitude·sin(2π·frequency·u + phase) + offset, with u = x − center and `coef` in that order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Evaluation, Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> Evaluation:
    amplitude, frequency, phase, offset = local["coef"]
    turns = 2 * np.pi * (x[..., 0] - local["center"][0])
    sin = np.sin(frequency * turns + phase)

    def gradient() -> Floats:
        cos = np.cos(frequency * turns + phase)
        return np.stack([sin, amplitude * turns * cos, amplitude * cos, np.ones_like(sin)], axis=-1)

    return amplitude * sin + offset, gradient
