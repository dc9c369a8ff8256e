"""The options of a spline."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Design, Fields, Reader
from fitd.models.response import WithResponse
from fitd.models.spline.reader import FIELDS, Shape, SplineReader
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import Layout
from fitd.options import Seconds
from fitd.samples.options import Name


class Spline(WithResponse):
    x: Name | None = None
    """The input field. Unset: time, in seconds."""
    degree: Literal[1, 2, 3] = 3
    """The degree of each piece."""
    smoothing: Literal["auto"] | Annotated[float, Bounds(ge=0, le=1e100)] | None = None
    """λ in Σ w·r² + λ∫s″²; 0 interpolates. Unset: "auto", or 0 where the other options allow nothing else."""
    ends: Literal["natural", "not-a-knot"] | Annotated[list[float], Bounds(min_length=2, max_length=2)] = (
        "natural"
    )
    """For an interpolating cubic. Two numbers are its first and last slopes."""
    knots: Seconds | Annotated[list[float], Bounds(min_length=1, max_length=100_000)] | None = None
    """Where pieces meet: a spacing, as a number or a duration, or a list. Unset: at every sample."""

    @model_validator(mode="after")
    def _check_spline(self) -> Self:
        if self.ends != "natural" and (self.knots or self.degree != 3 or self.smoothing):
            raise ValueError(
                "ends: only a cubic through the samples has a choice; use smoothing = 0 and no knots"
            )
        if self.degree != 3 and self.smoothing and not self.knots:
            raise ValueError(
                f"smoothing: a spline of degree {self.degree} can smooth only with knots; give those, or 0"
            )
        if self.smoothing != "auto" and self.smoothing and self.smoothing < 1e-100:
            raise ValueError("smoothing: is too small to compute with; 0 interpolates")
        if isinstance(self.knots, list) and any(a >= b for a, b in pairwise(self.knots)):
            raise ValueError("knots: list them in rising order, each once")
        return self

    def _shape(self) -> Shape:
        can_smooth = self.knots or (self.degree == 3 and self.ends == "natural")
        smoothing = self.smoothing if self.smoothing is not None else "auto" if can_smooth else 0.0
        return Shape(
            self.degree, None if smoothing == "auto" else float(smoothing), self.ends, self.knots, self.sigma
        )

    def design(self) -> Design:
        timed, interpolates = self.x in (None, self.time), self._shape().interpolates
        columns, least = self.columns([] if timed else [str(self.x)]), 4 if self.ends == "not-a-knot" else 2
        return Design(
            columns, timed, 1, least, WITH_INTERCEPT, 1, needs_rows=True, spare=int(not interpolates)
        )

    def blank(self) -> Fields:
        return dict.fromkeys(FIELDS)

    def reader(self, layout: Layout) -> Reader:
        return SplineReader(layout, self._shape())
