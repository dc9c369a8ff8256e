"""amplitude·sin(2π·frequency·u + phase) + offset, with u = x − center and `coef` in that order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Floats


def evaluate(local: Mapping[str, Any], x: Floats) -> tuple[Floats, Floats]:
    amplitude, frequency, phase, offset = local["coef"]
    turns = 2 * np.pi * (x[..., 0] - local["center"][0])
    sin, cos = np.sin(frequency * turns + phase), np.cos(frequency * turns + phase)
    gradient = np.stack([sin, amplitude * turns * cos, amplitude * cos, np.ones_like(sin)], axis=-1)
    return amplitude * sin + offset, gradient
