"""What the page draws for one key: the fit, evaluated where its samples are."""

import math
from typing import Any

import numpy as np

from fitd_client.curves import Floats
from fitd_client.parameters import Fields, unfaded_count
from fitd_client.prediction import predict

_LEVEL = 0.95
_CURVE_POINTS, _MOST_CURVE_POINTS, _POINTS_A_CYCLE = 300, 3000, 24
_MOST_CYCLES = 20  # more would merge into a block of ink


def unfaded(samples: Fields, n_eff: float | None, most: int) -> dict[str, Any]:
    """Those that still count under forgetting."""
    count = unfaded_count(n_eff) if n_eff else most
    step = math.ceil(min(count, len(samples["t"])) / most) or 1
    lists = samples.keys() & {"t", "x", "y", "points"}
    return {**samples, **{name: samples[name][-count:][::-step][::-1] for name in lists}}


def drawing(result: Fields, samples: Fields) -> dict[str, Any]:
    """`fitted` and `residuals` go with the samples, and `curve` has an x of its own. Any may be absent."""
    with np.errstate(all="ignore"):
        if "points" in samples:
            return _distances(result, np.array(samples["points"], np.float64))
        return _regression(result, samples)


def _regression(result: Fields, samples: Fields) -> dict[str, Any]:
    x = np.array(samples["x"], np.float64)
    if not len(x) or not result.get("local"):
        return {}
    if x.ndim > 1:
        fitted = _with_band(result, x)
        return {"fitted": fitted, "residuals": samples["y"] - fitted["y"]}
    grid = _grid(result, x)
    return {
        "curve": {"x": grid, "is_cropped": bool(grid[0] > x.min()), **_with_band(result, grid)},
        "residuals": samples["y"] - predict(result, x, None).y,
    }


def _with_band(result: Fields, x: Floats) -> dict[str, Any]:
    found = predict(result, x, _LEVEL)
    bands = {"confidence": found.confidence, "prediction": found.prediction}
    return {"y": found.y, **{name: band.T for name, band in bands.items() if band is not None}}


def _grid(result: Fields, x: Floats) -> Floats:
    """Fine enough for the shortest wave, and through every break of a spline."""
    first, last, count = x.min(), x.max(), _CURVE_POINTS
    if periods := _periods(result["local"]):
        first = max(first, last - _MOST_CYCLES * max(periods))
        count = int(np.clip(_POINTS_A_CYCLE * (last - first) / min(periods), count, _MOST_CURVE_POINTS))
    breaks = np.array(result.get("breaks", ()), np.float64)
    breaks = breaks[(first < breaks) & (breaks < last)]
    return np.union1d(np.linspace(first, last, count), breaks if len(breaks) <= _MOST_CURVE_POINTS else x)


def _periods(local: Fields) -> list[float]:
    if local["kind"] == "sinusoid" and (frequency := local["coef"][1]):
        return [1 / frequency]
    return [period / harmonic for period, harmonic in local.get("waves", ())]


def _distances(result: Fields, points: Floats) -> dict[str, Any]:
    """From the line or plane: signed, except from a line in space."""
    normal, direction = result.get("normal"), result.get("direction")
    if not (result.get("centroid") and (normal or direction)) or points.shape[1:] != (
        len(result["centroid"]),
    ):
        return {}
    offsets = points - result["centroid"]
    drawn = {"along": offsets @ direction} if direction else {"patch": _patch(result, offsets)}
    across = offsets @ normal if normal else np.linalg.norm(np.cross(offsets, result["direction"]), axis=1)
    return {**drawn, "residuals": across}


def _patch(result: Fields, offsets: Floats) -> Floats:
    """The corners of a rectangle in the plane that holds the points' feet."""
    axes = np.linalg.svd([result["normal"]])[2][1:]
    feet = offsets @ axes.T
    (u0, v0), (u1, v1) = feet.min(axis=0), feet.max(axis=0)
    return np.asarray(result["centroid"] + np.array([[u0, v0], [u1, v0], [u1, v1], [u0, v1]]) @ axes)
