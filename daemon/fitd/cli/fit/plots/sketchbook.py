"""Gather the samples and results of a run's first keys, for a picture."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitd.cli.fit.plots.sketch import Sketch
from fitd.fits.frame_fitting import FrameFitting
from fitd.models.base import Fields
from fitd.models.edges.model import Edges
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME, WEIGHT
from fitd.offline.feed import FileFeed
from fitd.windows.bank import Runs
from fitd_client import Result

MOST_KEYS = 6  # of one fit
_SAMPLES, _EDGE_POINTS = 6000, 60_000


class Sketchbook:
    def __init__(self, feeds: list[FileFeed]) -> None:
        self.sketches: dict[FileFeed, dict[int, Sketch]] = {}  # by slot
        for feed in feeds:
            self._watch(feed)

    def adopt(self, feed: FileFeed, slot: int, sketch: Sketch) -> None:
        """A whole key's sketch from a worker."""
        if len(self.sketches[feed]) < MOST_KEYS:
            self.sketches[feed][slot] = sketch

    def extend(self, feed: FileFeed, slot: int, sketch: Sketch, retime: Callable[[Floats], Floats]) -> None:
        """With the samples of a later part."""
        if own := self._sketch(feed, slot):
            rows = own.samples.extend(sketch.samples)
            rows[:, TIME] = retime(rows[:, TIME])

    def _watch(self, feed: FileFeed) -> None:
        self.sketches[feed] = {}
        feed.on_result = partial(self._note, feed)
        if isinstance(feed.fitting, FrameFitting):
            feed.fitting.after_ingest = partial(self._track, feed, feed.fitting)
        else:
            feed.fitting.on_rows = partial(self._keep, feed)

    def _sketch(self, feed: FileFeed, slot: int) -> Sketch | None:
        """The first keys that have samples get one."""
        sketches = self.sketches[feed]
        if slot not in sketches and len(sketches) < MOST_KEYS:
            sketches[slot] = Sketch(_EDGE_POINTS if isinstance(feed.model, Edges) else _SAMPLES)
        return sketches.get(slot)

    def _note(self, feed: FileFeed, slot: int, result: Fields) -> None:
        if sketch := self._sketch(feed, slot) if result["n"] else self.sketches[feed].get(slot):
            sketch.note(Result(result))

    def _keep(self, feed: FileFeed, runs: Runs) -> None:
        layout = feed.fitting.windows.layout
        slots = runs.slots.repeat(np.diff(runs.stops, prepend=0))
        sums = runs.rows[:, : layout.first_column + layout.columns].sum(axis=1)
        usable = np.isfinite(sums) & (runs.rows[:, WEIGHT] >= 0)
        if len(self.sketches[feed]) < MOST_KEYS:
            for slot in np.unique(slots[usable & (slots >= 0)])[:MOST_KEYS].tolist():
                self._sketch(feed, slot)
        for slot, sketch in self.sketches[feed].items():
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
