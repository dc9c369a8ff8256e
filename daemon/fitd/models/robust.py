"""Read a regression under a loss other than squares, from the rows of its window."""

import numpy as np

from fitd.models.base import Fields, Model, Reader, nil_for_unknown
from fitd.numerics.compiler import Floats, Wides
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import WEIGHT, Layout
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.numerics.robust import RobustFit, Summer, Task, fit_rows, summarise
from fitd.numerics.summary import make_block


class RobustReader(Reader):
    """Has the reader of least squares publish the fitted values, and then corrects its statistics."""

    def __init__(self, model: Model, layout: Layout, loss: str | float, least_squares: Reader) -> None:
        super().__init__()
        self._task = Task(layout, loss, model.design().form == WITH_INTERCEPT, model.sigma is not None)
        self._summer = by_pointer(Summer(layout, make_block(layout)))
        self._least_squares, self._blank = least_squares, model.blank()

    def traced(self, fields: Fields) -> list[float | None]:
        return list(self._least_squares.traced(fields))

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        if not ready:
            self._warm_up()
        sums = readings.sums.copy()
        fits = [
            self._fit(rows[mark["start"] : mark["stop"]], summary) if is_ready else None
            for mark, summary, is_ready in zip(readings.marks, sums, ready, strict=True)
        ]
        found = self._least_squares.read(readings._replace(sums=sums), rows, ready)
        return [fields and self._correct(fields, fit) for fields, fit in zip(found, fits, strict=True)]

    def _fit(self, rows: Floats, summary: Wides) -> RobustFit | None:
        with np.errstate(all="ignore"):
            try:
                fit = fit_rows(self._task, rows)
            except np.linalg.LinAlgError:
                return None
        if fit is None:
            return None
        summarise(self._summer, fit.rows, float(fit.squares), summary)
        return fit._replace(rows=np.empty(0))  # a batch of long windows would add up

    def _correct(self, fields: Fields, fit: RobustFit | None) -> Fields:
        if fit is None:
            return {"status": "failed", **self._blank}
        noise, local = nil_for_unknown(fit.noise), fields["local"]
        fields.update(residual_std=noise, r2=nil_for_unknown(fit.r2), loglik=None, aic=None, bic=None)
        if not self._task.known_noise:
            local["noise"] = noise
        if not fit.has_spread:
            fields.update(stderr=[None] * len(fields["coef"]), cov=None)
            local["root"] = None
        return fields

    def _warm_up(self) -> None:
        """A fit of made-up rows calls every kernel that this loss has."""
        layout = self._task.layout
        rows = np.random.default_rng(0).uniform(
            -1, 1, (2 * layout.terms, layout.first_column + layout.columns)
        )
        rows[:, WEIGHT] = 1
        self._fit(rows, np.zeros(layout.size, np.complex128))
