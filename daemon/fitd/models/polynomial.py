"""y = Σ coef[j]·(x − origin)ʲ"""

import math
from typing import Annotated, Literal

from pydantic import Field as Bounds

from fitd.models.base import Design
from fitd.models.regression import Regression
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.samples.options import Name


class Polynomial(Regression):
    x: Name | None = None
    """The input field. Unset: time, in seconds."""
    degree: Annotated[int, Bounds(ge=0, le=20)] = 1
    """The highest power of x."""
    origin: float | Literal["latest"] | None = None
    """The x that the coefficients are about. Unset: "latest" where x is time, else 0."""
    basis: Literal["power"] = "power"
    """The polynomials that the coefficients multiply."""

    @property
    def x_is_time(self) -> bool:
        return self.x in (None, self.time)

    def design(self) -> Design:
        columns = self.columns([] if self.x_is_time else [str(self.x)])
        return Design(
            columns,
            self.x_is_time,
            self.degree,
            self.degree + 1,
            WITH_INTERCEPT,
            spanned=1,
            needs_rows=self.loss_needs_rows,
        )

    def names(self) -> list[str]:
        x = self.x or "t"
        return ["1", x, *(f"{x}^{power}" for power in range(2, self.degree + 1))][: self.degree + 1]

    def origin_of_x(self) -> float:
        if self.origin == "latest" or (self.origin is None and self.x_is_time):
            return math.nan
        return self.origin or 0.0
