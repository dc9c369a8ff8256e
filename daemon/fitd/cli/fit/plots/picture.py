"""Gather samples and results during a run, and lay out their panels."""

import warnings
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from fitd.cli.fit.plots import curves, geometry
from fitd.cli.fit.plots.panels import STYLE, draw_history
from fitd.cli.fit.plots.sketch import Sketch
from fitd.cli.fit.prose import title
from fitd.frame_fitting import FrameFitting
from fitd.models.base import Fields
from fitd.models.edges.model import Edges
from fitd.models.pose import WithPose
from fitd.numerics.layout import WEIGHT
from fitd.offline.feed import FileFeed
from fitd.windows.bank import Runs
from fitd_client import Result

_MOST_KEYS = 6  # of one fit
_SAMPLES, _EDGE_POINTS = 6000, 60_000


class Picture:
    def __init__(self, path: Path, feeds: list[FileFeed]) -> None:
        if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
            raise ValueError(f"--plot: end the name in .png, .svg or .pdf, unlike {str(path)!r}")
        if not path.parent.is_dir():
            raise ValueError(f"--plot: there is no folder {str(path.parent)!r}")
        self._path = path
        self._sketches: dict[FileFeed, dict[int, Sketch]] = {}  # by slot
        for feed in feeds:
            self._watch(feed)

    def _watch(self, feed: FileFeed) -> None:
        self._sketches[feed] = {}
        feed.on_result = partial(self._note, feed)
        if isinstance(feed.fitting, FrameFitting):
            feed.fitting.after_ingest = partial(self._track, feed, feed.fitting)
        else:
            feed.fitting.on_rows = partial(self._keep, feed)

    def _sketch(self, feed: FileFeed, slot: int) -> Sketch | None:
        """The first keys that have samples get one."""
        sketches = self._sketches[feed]
        if slot not in sketches and len(sketches) < _MOST_KEYS:
            sketches[slot] = Sketch(_EDGE_POINTS if isinstance(feed.model, Edges) else _SAMPLES)
        return sketches.get(slot)

    def _note(self, feed: FileFeed, slot: int, result: Fields) -> None:
        if sketch := self._sketch(feed, slot) if result["n"] else self._sketches[feed].get(slot):
            sketch.note(Result(result))

    def _keep(self, feed: FileFeed, runs: Runs) -> None:
        layout = feed.fitting.windows.layout
        slots = runs.slots.repeat(np.diff(runs.stops, prepend=0))
        sums = runs.rows[:, : layout.first_column + layout.columns].sum(axis=1)
        usable = np.isfinite(sums) & (runs.rows[:, WEIGHT] >= 0)
        if len(self._sketches[feed]) < _MOST_KEYS:
            for slot in np.unique(slots[usable & (slots >= 0)])[:_MOST_KEYS].tolist():
                self._sketch(feed, slot)
        for slot, sketch in self._sketches[feed].items():
            if (own := usable & (slots == slot)).any():
                sketch.samples.add(runs.rows[own])

    def _track(self, feed: FileFeed, fitting: FrameFitting) -> None:
        while fitting.waiting:
            slot = next(iter(fitting.waiting))
            frame = fitting.waiting[slot][0]
            fitting.track_next(slot)
            if sketch := self._sketch(feed, slot):
                x, y, heading = frame.pose or (0.0, 0.0, 0.0)
                placed = (frame.points @ [1, 1j]) * np.exp(1j * heading) + complex(x, y)
                sketch.samples.add(np.column_stack([placed.real, placed.imag]))
                sketch.path.add(np.array([[x, y]]))
                sketch.note_lines(fitting.reporter.reader.memory[slot].tracks.fields())

    def save(self) -> list[str]:
        """Returns what the picture leaves out."""
        parts = [
            (feed, sketch, sketch.result)
            for feed, sketches in self._sketches.items()
            for _, sketch in sorted(sketches.items())
            if sketch.result and sketch.samples.count
        ]
        if not parts:
            return ["--plot: there is no fit to draw"]
        columns = 1 + (len(parts) > 2 and not any(feed.has_series for feed, _, _ in parts))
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
            f"--plot shows the first {_MOST_KEYS} of the {count:,} keys of {feed.name!r}; --when can choose others"
            for feed, sketches in self._sketches.items()
            if (count := len(feed.fitting.keys.slots)) > len(sketches) == _MOST_KEYS
        ]
