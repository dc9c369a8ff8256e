"""How wrong the reported pose is, learnt from the common motion m that each frame still shows.

The variance of m beyond its own uncertainty is the pose's error. The share of it that lasts from one frame to
the next is drift, which tracks must follow. The rest is jitter, which they average out.
"""

import numpy as np

from fitd.numerics.compiler import Floats

_FADE = 0.97  # a frame
_CHANCE = 0.25  # a correlation that so short a memory often shows by chance


class PoseError:
    """Each variance is of (x, y, reach·turn), as if the pose were as wrong in x as in y."""

    def __init__(self) -> None:
        self.sums = np.zeros((4, 3))  # faded sums of 1, m², its own variance, and m times the last m
        self.last = np.zeros(3)

    def learn(self, motion: Floats, cov: Floats, noise: float) -> None:
        own = cov.diagonal()
        is_shown = own < (3 * noise) ** 2  # a corridor says nothing of motion along it
        motion = motion * is_shown
        self.sums = _FADE * self.sums + [is_shown, motion**2, own * is_shown, motion * self.last]
        self.last = motion

    def variances(self) -> tuple[Floats, Floats]:
        """The covariances of a frame's jitter and of its drift."""
        count, square, own, lagged = self.sums + self.sums[:, [1, 0, 2]]
        count, square = np.maximum(count, 1e-9), np.maximum(square, 1e-300)
        error = np.maximum(square - own * (1 + 4 / np.sqrt(count)), 0) / count
        lasting = np.clip(lagged / square - _CHANCE, 0, 0.5) * 2
        return np.diag(error * (1 - 0.9 * lasting)), np.diag(error * lasting**2)
