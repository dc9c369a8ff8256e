"""y = coef[0] + Σ coef[j]·xⱼ"""

from typing import Annotated

from pydantic import Field as Bounds

from fitd.models.base import Design
from fitd.models.regression import Regression
from fitd.numerics.holding import THROUGH_ORIGIN, WITH_INTERCEPT
from fitd.options import as_list
from fitd.samples.options import Name


class Linear(Regression):
    x: Name | Annotated[list[Name], Bounds(min_length=1, max_length=128)]
    """The input fields or expressions, up to 128. Each is a term."""
    intercept: bool = True
    """Fit a constant, which comes first."""

    def design(self) -> Design:
        inputs = as_list(self.x)
        timed = inputs[0] == self.time
        form = WITH_INTERCEPT if self.intercept else THROUGH_ORIGIN
        return Design(
            self.columns(inputs[timed:]),
            timed,
            1,
            len(self.names()),
            form,
            spanned=int(len(inputs) == 1),
            needs_rows=self.loss_needs_rows,
        )

    def names(self) -> list[str]:
        return ["1"] * self.intercept + as_list(self.x)
