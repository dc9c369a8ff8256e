"""A sum of terms whose inputs are x, then cos θ and sin θ for each wave: θ = 2π·harmonic·x/period."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd_client.curves import Evaluation, Floats, terms


def evaluate(local: Mapping[str, Any], x: Floats) -> Evaluation:
    periods, harmonics = np.transpose(local["waves"])
    angles = 2 * np.pi * harmonics * (np.fmod(x, periods) / periods)
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(*x.shape[:-1], 2 * len(periods))
    return terms.evaluate(
        {**local, "center": local["center"] + local["wave_center"]}, np.concatenate([x, waves], -1)
    )
