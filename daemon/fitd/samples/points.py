"""Rows that hold a point: its coordinates, then perhaps the sensor's pose, then each axis's own error."""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME, WEIGHT

FIRST = TIME + 1
_LARGEST = 1e140  # as for any term


class PointColumns(NamedTuple):
    coordinates: int
    has_pose: bool
    sigmas: tuple[str | float, ...]  # of each axis. Those that are fields have a column

    @property
    def pose(self) -> slice:
        start = FIRST + self.coordinates
        return slice(start, start + 3 * self.has_pose)

    @property
    def errors(self) -> slice:
        return slice(self.pose.stop, self.pose.stop + sum(isinstance(sigma, str) for sigma in self.sigmas))

    def prepare(self, rows: Floats) -> None:
        """Put the points in the fixed frame. A row without a usable pose or error loses its weight."""
        errors = rows[:, self.errors]
        errors[errors < 1 / _LARGEST] = math.nan
        usable = (np.abs(rows[:, self.pose.start : self.errors.stop]) <= _LARGEST).all(axis=1)
        rows[~usable, WEIGHT] = math.nan
        if self.has_pose:
            # The rest stay as they came, so that a complaint names the field at fault.
            usable &= (np.abs(rows[:, FIRST : FIRST + 2]) <= _LARGEST).all(axis=1)
            chosen = slice(None) if usable.all() else usable
            (ahead, left), (x, y, heading) = rows[chosen, FIRST : FIRST + 2].T, rows[chosen, self.pose].T
            cos, sin = np.cos(heading), np.sin(heading)
            placed = x + (cos * ahead - sin * left), y + (sin * ahead + cos * left)
            rows[chosen, FIRST], rows[chosen, FIRST + 1] = placed

    def covariances(self, rows: Floats) -> Floats:
        """Of each point in the fixed frame: its errors lie along the sensor's axes."""
        columns, roots = (
            iter(rows[:, self.errors].T),
            np.zeros((len(rows), self.coordinates, self.coordinates)),
        )
        for axis, sigma in enumerate(self.sigmas):
            roots[:, axis, axis] = next(columns) if isinstance(sigma, str) else sigma
        if self.has_pose:
            heading = rows[:, self.pose.stop - 1, None]
            cos, sin, ahead, left = np.cos(heading), np.sin(heading), roots[:, 0], roots[:, 1]
            roots[:, 0], roots[:, 1] = cos * ahead - sin * left, sin * ahead + cos * left
        return roots @ roots.mT
