"""The look of a picture, and the panels that all models share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from fitd.cli.fit.plots.sketch import Sketch
from fitd.cli.text import printable
from fitd.numerics.compiler import Floats
from fitd.offline.feed import FileFeed
from fitd_client import Result
from fitd_client.parameters import unfaded_count

SAMPLE, FIT, FAINT = "#33658a", "#d9480f", "#aab2bb"
STYLE: Any = {
    "text.parse_math": False,  # a column may be called "$ per $"
    "text.usetex": False,
    "font.size": 9.5,
    "figure.titlesize": 12,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#868e96",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0.02,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.09,
    "grid.color": "#eceef0",
    "legend.frameon": False,
    "date.converter": "concise",
}
_MOST_TERMS = 6


def window_rows(feed: FileFeed, sketch: Sketch, result: Result) -> Floats:
    count = result.n
    if feed.model.is_fading and result.get("n_eff"):
        count = min(count, unfaded_count(result.n_eff))
    return sketch.samples.last(count, result.t if feed.model.has_series else None)


def times(feed: FileFeed, seconds: Any) -> Any:
    return (np.asarray(seconds) * 1e6).astype("datetime64[us]") if feed.clock == "dates" else seconds


def time_label(feed: FileFeed) -> str:
    return "row" if feed.clock == "rows" else printable(feed.model.time) + " (UTC)" * (feed.clock == "dates")


def dots(axes: Axes, *coordinates: Any, color: str = SAMPLE, label: str | None = None) -> None:
    """The more there are, the smaller and fainter."""
    crowd = max(len(coordinates[0]), 1)
    size, alpha = np.clip(20 * crowd**-0.28, 1.6, 6), np.clip(5 * crowd**-0.27, 0.5, 0.9)
    axes.plot(*coordinates, "o", ms=size, mew=0, alpha=alpha, color=color, label=label, rasterized=True)


def legend(axes: Axes) -> None:
    """Above the panel, where it hides nothing."""
    found = axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.4,
    )
    for handle in found.legend_handles:
        getattr(handle, "set_markersize", float)(5)


def samples_label(shown: int, count: int, noun: str = "samples") -> str:
    return f"{count:,} {noun}" if shown >= count else f"{shown:,} of {count:,} {noun}"


def draw_residuals(axes: Axes, x: Any, residuals: Floats, x_label: str, name: str = "residual") -> None:
    axes.axhline(0, color=FIT, lw=1, zorder=3)
    dots(axes, x, residuals)
    axes.set(xlabel=x_label, ylabel=name)


def draw_history(place: SubFigure, feed: FileFeed, sketch: Sketch) -> None:
    """Each coefficient of each result, ± its standard error."""
    names = [each.name for each in max((found for _, found in sketch.history), key=len)][:_MOST_TERMS]
    column = place.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    when = times(feed, [time for time, _ in sketch.history])
    for i, (axes, name) in enumerate(zip(column, names, strict=True)):
        pairs = [found[i][1:] if i < len(found) else (None, None) for _, found in sketch.history]
        values, errors = np.array(pairs, float).T
        axes.plot(when, values, color=FIT, lw=1, marker="o" if len(values) < 40 else "", ms=3)
        usual = np.nan_to_num(np.nanmedian(errors))
        axes.plot(when, values - usual, when, values + usual, lw=0)
        axes.set_ylim(axes.get_ylim())  # the first errors can dwarf all else
        axes.fill_between(when, values - errors, values + errors, color=FIT, alpha=0.2, lw=0)
        is_term = feed.model.is_linear
        axes.set_title(
            f"coefficient of {printable(name)}".replace("coefficient of 1", "constant")
            if is_term
            else printable(name)
        )
    column[-1].set_xlabel(time_label(feed))
