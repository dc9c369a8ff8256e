"""y = Σ coef[j]·(x − origin)ʲ, or the same in Chebyshev's or Legendre's polynomials."""

from fractions import Fraction
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Design, Fields
from fitd.models.trend import Trend
from fitd.numerics.answers import Question
from fitd.numerics.compiler import Wides
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.wide import from_fraction

Degree = Annotated[int, Bounds(ge=0, le=20)]


class Polynomial(Trend):
    degree: Degree | Literal["auto"] = 1
    """The highest power of x. With "auto", an information criterion chooses it for each result."""
    max_degree: Degree = 5
    """The highest degree that "auto" may choose. `coef` always has this length plus one."""
    basis: Literal["power", "chebyshev", "legendre"] = "power"
    """The polynomials that the coefficients multiply."""
    domain: Annotated[list[float], Bounds(min_length=2, max_length=2)] | None = None
    """The range of x − origin that a basis maps to [−1, 1]. Unset: a window by time, else [−1, 1]."""

    @model_validator(mode="after")
    def _check_polynomial(self) -> Self:
        if self.degree != "auto" and "max_degree" in self.model_fields_set:
            raise ValueError('max_degree: applies only with degree = "auto"')
        if self.domain and self.basis == "power":
            raise ValueError('domain: applies only with basis = "chebyshev" or "legendre"')
        if self.domain and not 1e-12 < self.domain[1] - self.domain[0] < 1e12:
            raise ValueError("domain: give [low, high], between 1e-12 and 1e12 apart")
        return self

    @property
    def top_degree(self) -> int:
        return self.max_degree if self.degree == "auto" else self.degree

    def variants(self) -> list[str]:
        return super().variants() + ['degree = "auto"'] * (self.degree == "auto")

    def design(self) -> Design:
        columns, degree = self.columns([] if self.x_is_time else [str(self.x)]), self.top_degree
        return Design(
            columns, self.x_is_time, degree, degree + 1, WITH_INTERCEPT, 1, needs_rows=self.loss_needs_rows
        )

    def names(self) -> list[str]:
        if self.basis == "power":
            return self.power_names(self.top_degree)
        return [f"{'T' if self.basis == 'chebyshev' else 'P'}{j}" for j in range(self.top_degree + 1)]

    def blank(self) -> Fields:
        return super().blank() | ({"degree": None} if self.degree == "auto" else {})

    def question(self) -> Question:
        question = super().question()._replace(chooses_degree=self.degree == "auto")
        return question if self.basis == "power" else question._replace(basis=self._from_powers())

    def _from_powers(self) -> Wides:
        """Column j is the jth power in this basis, worked out in fractions."""
        low, high = map(Fraction, self.domain or (-1, 1))
        if (
            not self.domain
            and self.window
            and self.is_by_time
            and self.x_is_time
            and self.origin in (None, "latest")
        ):
            low, high = -self.window.amount, Fraction(0)
        size = self.top_degree + 1
        table = np.full((size + 1, size), Fraction(0))
        table[0, 0] = Fraction(1)
        for power in range(1, size):
            for j in range(power):  # ξ·Bⱼ = up·Bⱼ₊₁ + (1 − up)·Bⱼ₋₁
                up = Fraction(j + 1, 2 * j + 1) if self.basis == "legendre" else Fraction(1, 2 if j else 1)
                before = table[j, power - 1]
                table[j, power] += before * (high + low) / 2
                table[j + 1, power] += before * (high - low) / 2 * up
                table[j - 1, power] += before * (high - low) / 2 * (1 - up)
        return np.array([[from_fraction(value) for value in row] for row in table[:size]])
