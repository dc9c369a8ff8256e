"""The panels of lines, planes and edges."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import SubFigure

from fitd.cli.fit.plots.panels import (
    FAINT,
    FIT,
    SAMPLE,
    dots,
    draw_residuals,
    legend,
    samples_label,
    window_rows,
)
from fitd.cli.fit.plots.sketch import Sketch
from fitd.cli.text import counted, printable
from fitd.numerics.compiler import Floats
from fitd.offline.feed import FileFeed
from fitd.samples.points import FIRST
from fitd_client import Result


def draw(place: SubFigure, feed: FileFeed, sketch: Sketch, result: Result) -> None:
    model: Any = feed.model
    is_named = isinstance(model.points, list) and not model.pose
    names = list(map(printable, model.points)) if is_named else ["x", "y", "z"]
    if model.model == "edges":
        _draw_edges(place, sketch, names, bool(model.pose))
        return
    rows, size = window_rows(feed, sketch, result), len(result.get("centroid") or names)
    points = rows[:, FIRST : FIRST + size].copy()
    if model.frame == "sensor":
        x, y, heading = sketch.samples.last(1)[0, FIRST + feed.fitting.windows.layout.columns :][:3]
        seen = (points[:, :2] @ [1, 1j] - complex(x, y)) * np.exp(-1j * heading)
        points[:, 0], points[:, 1] = seen.real, seen.imag
    grid = place.add_gridspec(2, height_ratios=(3.5, 1))
    main: Any = place.add_subplot(grid[0], projection="3d" if size == 3 else None)
    main.set(**{f"{axis}label": name for axis, name in zip("xyz"[:size], names, strict=False)})
    dots(main, *points.T, label=samples_label(len(points), result.n, "points"))
    if result.get("centroid") and (result.get("direction") or result.get("normal")) and len(points):
        along, across = _draw_flat(main, result, points - result.centroid)
        draw_residuals(place.add_subplot(grid[1]), along, across, f"along the {model.model}", "distance")
    main.set_aspect("equal", adjustable="datalim")
    legend(main)


def _draw_flat(axes: Any, result: Result, offsets: Floats) -> tuple[Floats, Floats]:
    """Returns each point's place along the line or plane, and its distance from it."""
    if result.model == "plane":
        across = offsets @ result.normal
        spans = np.linalg.svd(offsets - np.outer(across, result.normal), full_matrices=False)[2][:2]
        within = offsets @ spans.T
        sides = np.meshgrid(*zip(within.min(axis=0), within.max(axis=0), strict=True))
        corners = np.stack(sides, axis=-1) @ spans + result.centroid
        axes.plot_surface(*corners.T, color=FIT, alpha=0.25, shade=False, label="fit")
        return within[:, 0], across
    direction = np.copysign(1, result.direction[0]) * np.array(
        result.direction
    )  # left to right in both panels
    along = offsets @ direction
    ends = np.outer([along.min(), along.max()], direction) + result.centroid
    axes.plot(*ends.T, color=FIT, lw=1.5, label="fit")
    if result.get("normal"):
        return along, offsets @ result.normal
    return along, np.linalg.norm(offsets - np.outer(along, direction), axis=1)


def _draw_edges(place: SubFigure, sketch: Sketch, names: list[str], has_pose: bool) -> None:
    """With a pose the frames make one map. Without, only the last is drawn."""
    axes = place.add_subplot(xlabel=names[0], ylabel=names[1])
    assert sketch.result
    count = sketch.samples.count if has_pose else sketch.result.n
    points = sketch.samples.last(count)
    dots(axes, *points.T, color=FAINT, label=samples_label(len(points), count, "points"))
    if has_pose:
        walls = [ends for _, ends in sketch.walls.values()]
        label = f"{counted(len(walls), 'edge')} tracked"
        axes.add_collection(LineCollection(walls, color=SAMPLE, lw=1, label=label, zorder=3))
        axes.plot(*sketch.path.last().T, color="#2b8a3e", lw=1, ls=":", label="the sensor's path")
    ends = [line["endpoints"] for line in sketch.in_view]
    axes.add_collection(
        LineCollection(ends, color=FIT, lw=2, label=f"{len(ends)} in the last frame", zorder=4)
    )
    axes.set_aspect("equal", adjustable="datalim")
    legend(axes)
