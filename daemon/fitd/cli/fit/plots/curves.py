"""The panels of a model that predicts y."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from fitd.cli.fit.plots.panels import (
    FAINT,
    FIT,
    dots,
    draw_residuals,
    legend,
    samples_label,
    time_label,
    times,
    window_rows,
)
from fitd.cli.fit.plots.sketch import Sketch
from fitd.cli.fit.prose import own_ys
from fitd.cli.text import printable
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME
from fitd.offline.feed import FileFeed
from fitd_client import Result

_STEPS = 4000  # along a curve
_MOST_CYCLES = 20  # of a sinusoid. More are folded onto one


def draw(place: SubFigure, feed: FileFeed, sketch: Sketch, result: Result) -> None:
    layout, rows = feed.fitting.windows.layout, window_rows(feed, sketch, result)
    first, y_column = layout.first_column, layout.first_column + layout.columns - 1
    y_name = printable(own_ys(feed, result.key)[0])
    is_part = result.n < sketch.samples.count or (feed.model.is_fading and len(rows) < result.n)
    grid = place.add_gridspec(2 + is_part, height_ratios=[1.3] * is_part + [3, 1.3])
    if is_part:
        whole, overview = sketch.samples.last(), place.add_subplot(grid[0])
        _draw_overview(overview, feed, whole[:, TIME], whole[:, y_column], rows[:, TIME])
        overview.set_ylabel(y_name)
    main = place.add_subplot(grid[-2], ylabel=y_name)
    below = place.add_subplot(grid[-1], sharex=main)
    main.tick_params(labelbottom=False)
    y, label = rows[:, y_column], samples_label(len(rows), result.n)
    if not result.get("local") or not len(rows):
        dots(main, rows[:, first], y, label=label)
    elif (inputs := len(result.local["center"])) == 1:
        _draw_along_x(main, below, feed, result, rows[:, first], y, label)
    else:
        fitted = result.predict(rows[:, first : first + inputs])
        dots(main, fitted, y, label=label)
        main.plot(*[[fitted.min(), fitted.max()]] * 2, color=FIT, lw=1.5, label="fit")
        draw_residuals(below, fitted, y - fitted, f"fitted {y_name}")
    legend(main)
    place.align_ylabels()


def _draw_along_x(
    main: Axes, below: Axes, feed: FileFeed, result: Result, x: Floats, y: Floats, label: str
) -> None:
    along, frequency = np.linspace(x.min(), x.max(), _STEPS), result.get("frequency") or 0.0
    if np.ptp(x) * frequency > _MOST_CYCLES:
        middle = (x.min() + x.max()) / 2
        cycle = np.linspace(0, 1, _STEPS)
        along, shown, name = (
            middle + cycle / frequency,
            ((x - middle) * frequency % 1, cycle),
            "place in the cycle",
        )
        label += f" of {np.ptp(x) * frequency:,.0f} cycles"
    elif feed.model.design().timed:
        shown, name = (times(feed, x), times(feed, along)), time_label(feed)
    else:
        shown, name = (x, along), _x_name(feed)
    dots(main, shown[0], y, label=label)
    _draw_curve(main, result, along, shown[1])
    draw_residuals(below, shown[0], y - result.predict(x), name)


def _x_name(feed: FileFeed) -> str:
    return printable(next(iter(feed.model.design().columns.values()))[0].name)


def _draw_curve(axes: Axes, result: Result, x: Floats, shown: Any) -> None:
    found = result.intervals(x)
    axes.plot(shown, found.y, color=FIT, lw=1.3, label="fit")
    for band, alpha, name in ((found.confidence, 0.3, "confidence"), (found.prediction, 0.1, "prediction")):
        if band is not None:
            axes.fill_between(shown, *band.T, color=FIT, alpha=alpha, lw=0, label=f"95% {name}")


def _draw_overview(axes: Axes, feed: FileFeed, time: Floats, y: Floats, window: Floats) -> None:
    dots(axes, times(feed, time), y, color=FAINT)
    if len(window):
        axes.axvspan(*times(feed, [window.min(), window.max()]), color=FIT, alpha=0.25, lw=1.5, zorder=3)
    axes.set_title(f"all samples by {time_label(feed)}, with the window that is drawn below")
