"""The three ways to a line or plane: from running sums, under a robust loss, and with errors for each axis."""

from abc import abstractmethod

import numpy as np

from fitd.models.base import Fields
from fitd.models.flat_results import FlatReader, Shape
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import Layout
from fitd.numerics.line import make_task, read_flats
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.numerics.robust_flat import CloudFitter
from fitd.numerics.york import YorkFitter
from fitd.samples.points import FIRST


class SummaryReader(FlatReader):
    def __init__(self, shape: Shape, layout: Layout) -> None:
        super().__init__(shape)
        self._task = by_pointer(make_task(layout, shape.along, shape.known_noise, shape.may_lack_z))

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        answers = np.zeros((len(readings.marks), self._width))
        read_flats(self._task, readings, rows, answers)
        return self._publish(readings, answers, ready)


class _RowReader(FlatReader):
    @abstractmethod
    def _fit(self, rows: Floats, dimensions: int, answer: Floats) -> bool:
        """Returns whether it converged."""

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        if not ready:
            self._warm_up()
        answers = np.zeros((len(ready), self._width))
        starts, stops = readings.marks["start"].tolist(), readings.marks["stop"].tolist()
        fitted = [
            ready[i] and self._try(rows[starts[i] : stops[i]], dimensions, answers[i])
            for i, dimensions in enumerate(self._dimensions(readings))
        ]
        return [
            {"status": "failed", **self._blank} if is_ready and not fields else fields
            for is_ready, fields in zip(ready, self._publish(readings, answers, fitted), strict=True)
        ]

    def _try(self, rows: Floats, dimensions: int, answer: Floats) -> bool:
        with np.errstate(all="ignore"):  # a fit reports overflow through its status
            try:
                return self._fit(rows, dimensions, answer)
            except np.linalg.LinAlgError:
                return False

    def _warm_up(self) -> None:
        """A fit of made-up rows calls every kernel."""
        columns = self._shape.columns
        rows = np.random.default_rng(0).uniform(0.9, 1, (20, columns.errors.stop))
        rows[:, FIRST : FIRST + self._shape.along] *= 1e4
        self._try(rows, 2 if self._shape.may_lack_z else columns.coordinates, np.zeros(self._width))


class CloudReader(_RowReader):
    def __init__(self, shape: Shape, loss: str) -> None:
        super().__init__(shape)
        self._fitter = CloudFitter(shape.along, loss, shape.known_noise)

    def _fit(self, rows: Floats, dimensions: int, answer: Floats) -> bool:
        self._fitter.take(rows, FIRST, dimensions)
        return self._fitter.fit(answer)


class YorkReader(_RowReader):
    def __init__(self, shape: Shape, loss: str) -> None:
        super().__init__(shape)
        self._fitter = YorkFitter(shape.along, loss)

    def _fit(self, rows: Floats, dimensions: int, answer: Floats) -> bool:
        return self._fitter.fit(
            rows[:, FIRST : FIRST + dimensions], self._shape.columns.covariances(rows), answer
        )
