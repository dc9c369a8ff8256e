"""A window's rows as arrays, for the models that need the samples themselves."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from fitd.models.base import Fields, Reader
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT, Layout
from fitd.numerics.readings import NEWEST, PROBE, Readings


class Samples(NamedTuple):
    """The rows of positive weight. Where the first input is the time, it counts from the newest sample."""

    x: Floats  # a contiguous row for each input
    y: Floats
    weights: Floats
    probe: list[float]  # the newest complete x, even if its row had no y
    newest: float  # the newest sample's first input, as it was sent
    zero: float  # what was taken from the first input: the newest time, or 0
    zero_low: float  # what a float64 can't hold of that

    def place(self, x: float, low: float = 0.0) -> float:
        """A value of the first input, counted as `self.x` is."""
        return (x - self.zero) + (low - self.zero_low)

    def ends(self) -> tuple[float, float]:
        """The least and greatest of the first input."""
        x = self.x[0]
        return x.item(x.argmin()), x.item(x.argmax())  # a third of the cost of min and max

    def x_range(self) -> list[float]:
        return [self.zero + (end + self.zero_low) for end in self.ends()]


def take_samples(layout: Layout, rows: Floats, points: Floats) -> Samples:
    """From one window's rows, and its reading's points."""
    if np.count_nonzero(rows[:, WEIGHT]) < len(rows):
        rows = rows[rows[:, WEIGHT] > 0]
    first, y = layout.first_column, layout.first_column + layout.columns - 1
    columns, newest, probe = rows.T.copy(), points[NEWEST].tolist(), points[PROBE].tolist()
    zero, zero_low = (newest[TIME], newest[TIME_LOW]) if first == TIME else (0.0, 0.0)
    if first == TIME:
        columns[TIME] = (columns[TIME] - zero) + (columns[TIME_LOW] - zero_low)
        probe[TIME] = (probe[TIME] - zero) + (probe[TIME_LOW] - zero_low)
    return Samples(
        columns[first:y], columns[y], columns[WEIGHT], probe[first:y], newest[first], zero, zero_low
    )


class RowReader(Reader):
    """Fits each window from its samples."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout = layout

    @abstractmethod
    def fit(self, samples: Samples, slot: int) -> Fields:
        """`status` and the model's fields. There may be no samples, as all weights can be zero."""

    def warm_up(self) -> None:
        """Load whatever `fit` can need."""

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        found: list[Fields | None] = [None] * len(ready)
        with np.errstate(all="ignore"):  # a fit reports overflow through its status
            if not ready:
                self.warm_up()
            slots, starts, stops = (readings.marks[name].tolist() for name in ("slot", "start", "stop"))
            for i, slot in enumerate(slots):
                if ready[i]:
                    samples = take_samples(self._layout, rows[starts[i] : stops[i]], readings.points[i])
                    found[i] = self.fit(samples, slot)
        return found
