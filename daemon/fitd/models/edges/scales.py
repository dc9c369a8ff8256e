"""A frame's own noise and scale, from which the defaults of extraction follow."""

from typing import NamedTuple

import numpy as np
import scipy  # loads `spatial`, which is slow, at its first use

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.scan_segments import measure_beams

_SAMPLE = 512
_NEIGHBOURS, _CLOSEST = 12, 5
_THIN, _OBLONG = 0.22, 0.4  # a neighbourhood's width over its length


class ScanScale(NamedTuple):
    noise: float  # of a range
    range: float  # the median
    turn: float  # between beams


class PointScale(NamedTuple):
    noise: float
    radius: float  # of a neighbourhood in which an edge looks thin
    pixel: float
    seeds: Ints  # points on such neighbourhoods, the thinnest first
    lines: Floats  # each seed's centroid and direction


class _Shapes(NamedTuple):
    lines: Floats
    width: Floats  # standard deviation across
    ratio: Floats


def scan_scale(points: Floats) -> ScanScale:
    count = min(len(points) - 2, _SAMPLE)
    measures = np.empty((4, count))
    measure_beams(points, measures)
    measures.sort()
    ranges, steps, turns, errors = measures
    middle = count // 2
    typical = float(ranges[middle])
    # Ranges that often repeat were rounded, which can hide their noise from the neighbours.
    ties = int(steps.searchsorted(1e-6 * typical))
    step = float(steps[ties]) if count // 5 < ties < count - count // 20 else 0.0
    step *= step < 0.02 * typical
    # A third of the errors are under 0.43σ, even where most beams of a coarse scan are at corners.
    inliers = errors[: errors.searchsorted(max(8 * errors[count // 3], step), "right")]
    noise = max(float(inliers @ inliers / len(inliers)) ** 0.5, step / 12**0.5, 1e-7 * typical)
    return ScanScale(noise, typical, float(turns[middle]))


def point_scale(points: Floats) -> PointScale:
    """For distinct points, in an order that depends on their values alone."""
    pixel = _pixel(points)
    order = np.random.default_rng(0).permutation(len(points))
    chains = pixel > 0 and _are_chains(points, order[:_SAMPLE], pixel)
    tree, shapes, radii = _thinned(points[order], enough=0.0 if chains else 0.6)
    oblong = shapes.ratio <= max(_OBLONG, shapes.ratio.min())
    thin = shapes.ratio <= max(_THIN, shapes.ratio.min())
    radius = float(np.median(radii[thin]))
    width = float(np.median(shapes.width[oblong if 4 * thin.sum() > oblong.sum() else thin]))
    noise = max(min(width, 0.4 * pixel) if chains else width, pixel / 12**0.5, 1e-7 * radius)
    seeds = order[: max(tree.n // 3, min(tree.n, _SAMPLE))]
    around, _ = _neighbours(tree, points[seeds])
    # The closest few still see one edge where another runs beside it.
    wide, close = _shapes(around), _shapes(around[:, :_CLOSEST])
    rank = np.concatenate([wide.ratio, close.ratio + _OBLONG])
    best = np.argsort(rank, kind="stable")
    best = best[np.concatenate([wide.ratio < _OBLONG, close.ratio < _THIN * 1.5])[best]]
    return PointScale(
        noise, radius, pixel, np.tile(seeds, 2)[best], np.vstack([wide.lines, close.lines])[best]
    )


def _pixel(points: Floats) -> float:
    """The step of the lattice on which the points lie, or 0."""
    steps = np.diff(np.sort(points, axis=0), axis=0)
    steps = steps[steps > 1e-12 * np.abs(points).max()]
    if not len(steps):
        return 0.0
    multiples = steps / steps.min()
    return float(steps.min()) if np.abs(multiples - np.rint(multiples)).max() < 1e-3 else 0.0


def _are_chains(points: Floats, sample: Ints, pixel: float) -> bool:
    """Whether the pixels form unbroken curves one pixel wide, as an edge detector's do."""
    around, radii = _neighbours(scipy.spatial.KDTree(points, balanced_tree=False), points[sample], _CLOSEST)
    return bool(np.mean((_shapes(around).ratio < _OBLONG) & (radii < 3 * pixel)) > 0.6)


def _thinned(shuffled: Floats, enough: float) -> tuple["scipy.spatial.KDTree", _Shapes, Floats]:
    """Where points are closer than their noise, edges only look thin once most points are left out."""
    levels, count = [], len(shuffled)
    while True:
        tree = scipy.spatial.KDTree(shuffled[:count], balanced_tree=False)
        around, radii = _neighbours(tree, shuffled[: min(count, _SAMPLE)])
        shapes = _shapes(around)
        share = float(np.mean(shapes.ratio < _THIN))
        levels.append((share - 1 / len(radii) ** 0.5, tree, shapes, radii))  # less what chance could give
        count //= 2
        if share >= enough or count < 2 * _NEIGHBOURS:
            return max(levels, key=lambda level: level[0])[1:]


def _neighbours(
    tree: "scipy.spatial.KDTree", centres: Floats, count: int = _NEIGHBOURS
) -> tuple[Floats, Floats]:
    distances, nearest = tree.query(centres, min(count, tree.n))
    return tree.data[nearest], distances[:, -1]


def _shapes(around: Floats) -> _Shapes:
    z = around.view(np.complex128)[..., 0]
    centre = z.mean(1)
    z = z - centre[:, None]
    total, skew = (z.real**2 + z.imag**2).sum(1), (z * z).sum(1)  # the eigenvalues' sum and difference
    minor, major = np.maximum(total - np.abs(skew), 0) / 2, (total + np.abs(skew)) / 2
    angle = np.angle(skew) / 2
    lines = np.column_stack([centre.real, centre.imag, np.cos(angle), np.sin(angle)])
    return _Shapes(lines, np.sqrt(minor / (z.shape[1] - 2)), np.sqrt(minor / np.maximum(major, 1e-300)))
