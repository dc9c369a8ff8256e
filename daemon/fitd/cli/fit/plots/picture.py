"""Lay out the panels of what was gathered during a run."""

import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from fitd.cli.fit.plots import curves, geometry
from fitd.cli.fit.plots.panels import STYLE, draw_history
from fitd.cli.fit.plots.sketchbook import MOST_KEYS, Sketchbook
from fitd.cli.fit.prose import title
from fitd.models.pose import WithPose
from fitd.offline.feed import FileFeed


class Picture:
    def __init__(self, path: Path, feeds: list[FileFeed]) -> None:
        if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
            raise ValueError(f"--plot: end the name in .png, .svg or .pdf, unlike {str(path)!r}")
        if not path.parent.is_dir():
            raise ValueError(f"--plot: there is no folder {str(path.parent)!r}")
        self._path = path
        self.book = Sketchbook(feeds)

    def save(self) -> list[str]:
        """Returns what the picture leaves out."""
        parts = [
            (feed, sketch, sketch.result)
            for feed, sketches in self.book.sketches.items()
            for _, sketch in sorted(sketches.items())
            if sketch.result and sketch.samples.count
        ]
        if not parts:
            return ["--plot: there is no fit to draw"]
        columns = 1 + (len(parts) > 2 and not any(feed.model.has_series for feed, _, _ in parts))
        rows = -(-len(parts) // columns)
        with (
            matplotlib.rc_context(STYLE),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            figure = Figure(
                (11 if columns == 1 else 16, 7 if rows == 1 else 5.5 * rows), layout="constrained"
            )
            for place, (feed, sketch, result) in zip(
                figure.subfigures(rows, columns, squeeze=False).flat, parts, strict=False
            ):
                status = "" if result.ok else f" ({result.status})"
                place.suptitle(title(feed, result.key) + status, x=0.01, ha="left", fontweight="bold")
                if len(sketch.history) > 2 and sketch.history[-1][1]:
                    place, right = place.subfigures(1, 2, width_ratios=(3, 2))
                    draw_history(right, feed, sketch)
                (geometry.draw if isinstance(feed.model, WithPose) else curves.draw)(
                    place, feed, sketch, result
                )
            figure.savefig(self._path, dpi=130)
        return [
            f"--plot shows the first {MOST_KEYS} of the {count:,} keys of {feed.name!r}; --when can choose others"
            for feed, sketches in self.book.sketches.items()
            if (count := len(feed.fitting.keys.slots)) > len(sketches) == MOST_KEYS
        ]
