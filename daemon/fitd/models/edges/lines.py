"""Uncertain segments, as the tracker holds both its tracks and a frame's findings.

Points and vectors are complex numbers. A line has a centre c, a unit normal n and the direction u = i·n, and
runs from c − half·u to c + half·u. Its errors are (δθ, δo), a turn about c and a shift along n, so that it is
out by δo − s·δθ at c + s·u. `cov` is their covariance.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.models.base import Fields
from fitd.models.edges.extraction import Segments
from fitd.numerics.compiler import Floats

Points = NDArray[np.complex128]
_FINEST = 1e-7  # of a segment's length: exact points must still give a covariance with an inverse


class Motion(NamedTuple):
    """The rigid motion p ↦ e^(i·turn)·p + shift."""

    turn: float = 0.0
    shift: complex = 0j

    @classmethod
    def about(cls, pivot: complex, turn: float, shift: complex) -> "Motion":
        return cls(turn, shift + pivot * (1 - complex(np.exp(1j * turn))))

    def of(self, points: Any) -> Any:
        return np.exp(1j * self.turn) * points + self.shift

    def then(self, other: "Motion") -> "Motion":
        return Motion(self.turn + other.turn, complex(other.of(self.shift)))


class Lines(NamedTuple):
    centre: Points
    normal: Points
    half: Floats
    cov: Floats

    @classmethod
    def of(cls, segments: Segments) -> "Lines":
        centroid, normal = as_points(segments.centroid), np.exp(1j * segments.angle)
        ends = ((as_points(segments.endpoints) - centroid[:, None]) / normal[:, None]).imag
        half = np.abs(ends[:, 1] - ends[:, 0]) / 2
        cov = diagonal(segments.var_angle + _FINEST**2, segments.var_offset + (_FINEST * half) ** 2)
        return cls(centroid, normal, half, cov).slid(ends.sum(axis=1) / 2)

    def take(self, chosen: Any) -> "Lines":
        return Lines(self.centre[chosen], self.normal[chosen], self.half[chosen], self.cov[chosen])

    def moved(self, motion: Motion) -> "Lines":
        return Lines(motion.of(self.centre), self.normal * np.exp(1j * motion.turn), self.half, self.cov)

    def facing(self, normals: Points) -> "Lines":
        """The same lines, each with its normal on the side of the given vector."""
        sign = np.where((self.normal * normals.conj()).real < 0, -1.0, 1.0)
        cov = self.cov.copy()
        cov[:, 0, 1] = cov[:, 1, 0] = cov[:, 0, 1] * sign
        return Lines(self.centre, self.normal * sign, self.half, cov)

    def slid(self, along: Floats) -> "Lines":
        """The same infinite lines, about centres that lie so far along them."""
        return Lines(self.centre + 1j * self.normal * along, self.normal, self.half, slide(self.cov, along))

    def local(self, points: Any) -> Points:
        """For each line, a point's distance across it, plus i times its place along it."""
        return np.asarray((points - self.centre) * self.normal.conj())

    def sensitivity(self, pivot: complex, reach: float) -> Floats:
        """∂(δθ, δo)/∂(x, y, reach·turn), for a small motion about the pivot."""
        slopes = np.zeros((len(self.half), 2, 3))
        slopes[:, 0, 2] = 1 / reach
        slopes[:, 1, 0], slopes[:, 1, 1] = self.normal.real, self.normal.imag
        slopes[:, 1, 2] = self.local(pivot).imag / reach
        return slopes

    def fields(self) -> list[Fields]:
        """As a 2-D line's result has them."""
        origin, direction = self.local(0), 1j * self.normal
        ends = self.centre[:, None] + (direction * self.half)[:, None] * [-1, 1]
        columns = {
            "normal": _as_pairs(self.normal),
            "d": 0.0 - origin.real,
            "angle": np.angle(self.normal + 0.0),
            "direction": _as_pairs(direction),
            "endpoints": _as_pairs(ends),
            "cov": slide(self.cov, origin.imag),
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def slide(cov: Floats, along: Floats) -> Floats:
    slid = cov.copy()
    slid[:, 0, 1] = slid[:, 1, 0] = shared = cov[:, 0, 1] - along * cov[:, 0, 0]
    slid[:, 1, 1] -= along * (cov[:, 0, 1] + shared)
    return slid


def diagonal(var_angle: Floats, var_offset: Floats | float) -> Floats:
    cov = np.zeros((len(var_angle), 2, 2))
    cov[:, 0, 0], cov[:, 1, 1] = var_angle, var_offset
    return cov


def inverse(cov: Floats) -> Floats:
    """Unlike LAPACK's, it raises nothing for a matrix that rounding has made singular."""
    product = cov[:, 0, 0] * cov[:, 1, 1]
    determinant = np.maximum(product - cov[:, 0, 1] ** 2, 1e-14 * product)
    return np.asarray(cov[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinant[:, None, None])


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def spread(slopes: Floats, cov: Floats) -> Floats:
    """The covariance of slopes·x, from that of x."""
    return slopes @ cov @ slopes.transpose(0, 2, 1)


def misfit(errors: Floats, weights: Floats) -> Floats:
    """Each error's χ²."""
    return np.asarray((times(weights, errors) * errors).sum(axis=1))


def as_points(pairs: Floats) -> Points:
    return np.asarray(pairs[..., 0] + 1j * pairs[..., 1])


def _as_pairs(points: Points) -> Floats:
    return (points + 0.0)[..., None].view(np.float64)
