"""All the straight segments in one frame."""

from typing import NamedTuple

import numpy as np

from fitd.models.edges.scales import point_scale, scan_scale
from fitd.numerics import segments
from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.point_segments import Grid, search_points
from fitd.numerics.pointer import by_pointer
from fitd.numerics.scan_segments import search_scan
from fitd.numerics.segments import COLUMNS, FREE, MIN_COUNT, Limits

_SCAN_SIGMAS, _POINT_SIGMAS = 5.0, 4.0  # the default tolerances; real walls are rough
_LARGEST = 1e140  # squares of anything larger could overflow


class Settings(NamedTuple):
    """Lengths in the points' own unit. None follows the data's noise and scale."""

    tolerance: float | None = None
    min_length: float | None = None
    max_gap: float | None = None


class Segments(NamedTuple):
    """One item a segment, and the frame's noise."""

    centroid: Floats
    angle: Floats  # of the unit normal
    endpoints: Floats
    count: Ints  # type: ignore[assignment]  # hides tuple.count
    rms: Floats
    var_angle: Floats
    var_offset: Floats  # across the line at the centroid, where it is uncorrelated with the angle
    noise: float


def find_in_scan(points: Floats, settings: Settings) -> Segments:
    """The segments among valid returns in beam order, with the sensor at the origin."""
    points = _usable(points)
    n = len(points)
    if n < MIN_COUNT:
        return _segments(np.empty((0, COLUMNS)), 0.0)
    noise, typical, turn = scan_scale(points)
    rough = max(noise, 5e-4 * typical)  # no wall is as flat as the best scanners could tell
    length = max(min(0.08 * typical, 42 * noise), 0.04 * typical, 12 * noise)
    limits = _limits(settings, noise, _SCAN_SIGMAS * rough, length, max(0.1 * typical, 35 * noise), 0.0)
    marks, room = np.full(n, FREE, np.int64), np.empty(2 * n, np.int64)
    answers = np.empty((n // (MIN_COUNT - 2), COLUMNS))
    return _segments(answers[: search_scan(points, limits, turn, marks, room, answers)], noise)


def find_in_points(points: Floats, settings: Settings) -> Segments:
    """The segments among edge points in any order. A repeated point counts once."""
    points = np.unique((_usable(points) + 0.0).view(np.complex128)).view(np.float64).reshape(-1, 2)
    n = len(points)
    if n < MIN_COUNT:
        return _segments(np.empty((0, COLUMNS)), 0.0)
    noise, radius, pixel, seeds, lines = point_scale(points)
    gap = radius if pixel else 2 * radius  # pixels are evenly spaced, where other points may bunch
    limits = _limits(
        settings, noise, max(_POINT_SIGMAS * noise, 0.01 * radius, 1.4 * pixel), 3 * radius, gap, pixel
    )
    limits = limits._replace(max_gap=min(limits.max_gap, 2 * float(np.ptp(points, axis=0).max())))
    grid = _grid(points, max(radius, 2 * limits.tolerance, limits.max_gap / 64, 1 / _LARGEST))
    answers = np.empty((n // MIN_COUNT, COLUMNS))
    return _segments(answers[: search_points(grid, seeds, lines, radius, limits, answers)], noise)


def warm_up(scan: bool) -> None:
    """Load the kernels that scans, or else edge points, need."""
    (find_in_scan if scan else find_in_points)(np.arange(80.0).reshape(-1, 2), Settings())


def _usable(points: Floats) -> Floats:
    """In the one layout that the kernels are compiled for."""
    points = np.array(points, np.float64, order="C").reshape(-1, 2)
    sizes = np.abs(points)
    return points if sizes.max(initial=0) <= _LARGEST else points[sizes.max(1) <= _LARGEST]


def _limits(
    settings: Settings, noise: float, tolerance: float, length: float, gap: float, pixel: float
) -> Limits:
    chosen = zip(settings, (tolerance, length, gap), strict=True)
    tolerance, length, gap = (default if given is None else float(given) for given, default in chosen)
    return Limits(min(noise, tolerance), tolerance, length, gap, pixel)


def _grid(points: Floats, size: float) -> Grid:
    n = len(points)
    heads, marks = np.full(4 << n.bit_length(), -1, np.int64), np.full(n, FREE, np.int64)
    cells, links, room = (np.empty(shape, np.int64) for shape in ((n, 2), (n,), (3 * n,)))
    return by_pointer(Grid(points, size, cells, heads, links, marks, room))


def _segments(answers: Floats, noise: float) -> Segments:
    if not np.isfinite(answers).all():  # lengths near the smallest float square to nothing
        answers = answers[np.isfinite(answers).all(1)]
    columns = answers.T.copy()
    return Segments(
        centroid=answers[:, : segments.ANGLE].copy(),
        angle=columns[segments.ANGLE],
        endpoints=answers[:, segments.ENDS :].copy().reshape(-1, 2, 2),
        count=columns[segments.COUNT].astype(np.int64),
        rms=columns[segments.RMS],
        var_angle=columns[segments.VAR_ANGLE],
        var_offset=columns[segments.VAR_OFFSET],
        noise=noise,
    )
