"""All the straight segments in one frame."""

from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Ints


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
    count: Ints
    rms: Floats
    var_angle: Floats
    var_offset: Floats  # across the line at the centroid, where it is uncorrelated with the angle
    noise: float


def find_in_scan(points: Floats, settings: Settings) -> Segments:
    """The segments among valid returns in beam order, with the sensor at the origin."""
    if len(points) < 8:
        return _fit([], 0.0)
    bends = np.diff(np.hypot(*points.T), 2)
    noise = max(0.6 * float(np.median(np.abs(bends))), 1e-9 * float(np.abs(points).max()))
    runs, pending = [], [points]
    while pending:
        run = pending.pop()
        if len(run) < 8:
            continue
        away = _from_chord(run, run[0], run[-1])
        worst = int(away.argmax())
        if away[worst] > (settings.tolerance or 5 * noise):
            pending += [run[worst + 1 :], run[:worst]]
        else:
            runs.append(run)
    return _fit(runs, noise, settings.min_length or 30 * noise)


def find_in_points(points: Floats, settings: Settings) -> Segments:
    """The segments among edge points in any order."""
    points, rng, runs = np.unique(points, axis=0), np.random.default_rng(0), []
    tolerance = settings.tolerance or (0.004 * float(np.ptp(points)) if len(points) else 0.0)
    while len(points) >= 20 and len(runs) < 30:
        pairs = points[rng.integers(len(points), size=(100, 2))]
        near = max((_from_chord(points, a, b) < tolerance for a, b in pairs if (a != b).any()), key=np.sum)
        if near.sum() < 20:
            break
        runs.append(points[near])
        points = points[~near]
    return _fit(runs, tolerance / 3, settings.min_length or 0.0)


def warm_up(scan: bool) -> None:
    """Load the kernels that scans, or else edge points, need."""
    (find_in_scan if scan else find_in_points)(np.arange(80.0).reshape(-1, 2), Settings())


def _from_chord(points: Floats, a: Floats, b: Floats) -> Floats:
    normal = np.array([a[1] - b[1], b[0] - a[0]])
    return np.asarray(np.abs((points - a) @ normal) / max(np.hypot(*normal), 1e-300))


def _fit(runs: list[Floats], noise: float, min_length: float = 0.0) -> Segments:
    rows = []
    for run in runs:
        centre, n = run.mean(0), len(run)
        _, spread, (along, normal) = np.linalg.svd(run - centre, full_matrices=False)
        place = (run - centre) @ along
        if np.ptp(place) > min_length:
            ends = centre + np.outer([place.min(), place.max()], along)
            variance = spread[1] ** 2 / (n - 2)
            errors = [spread[1] / n**0.5, variance / spread[0] ** 2, variance / n]
            rows.append([*centre, np.arctan2(normal[1], normal[0]), *ends.ravel(), n, *errors])
    t = np.array(rows).reshape(-1, 11)
    count = t[:, 7].astype(np.int64)
    return Segments(t[:, :2], t[:, 2], t[:, 3:7].reshape(-1, 2, 2), count, t[:, 8], t[:, 9], t[:, 10], noise)
