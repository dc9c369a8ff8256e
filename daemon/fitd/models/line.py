"""The line or plane that is nearest to points, measured at right angles."""

from typing import Annotated, ClassVar, Self

from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Design, Fields, Reader
from fitd.models.flat_readers import CloudReader, SummaryReader, YorkReader
from fitd.models.flat_results import Shape
from fitd.models.loss import Loss
from fitd.models.pose import WithPose
from fitd.numerics.holding import LINE, PLANE
from fitd.numerics.layout import Layout
from fitd.samples.fields import Axis, Field
from fitd.samples.options import Name, Sigma
from fitd.samples.points import PointColumns

_AxisSigma = Name | Annotated[float, Bounds(ge=0, le=1e140)]


class _Flat(WithPose):
    along: ClassVar[int]  # directions within it

    points: Name | Annotated[list[Name], Bounds(min_length=2, max_length=3)]
    """The two or three coordinate fields, or one N×2 or N×3 field."""
    sigma: Sigma | Annotated[list[_AxisSigma], Bounds(min_length=2, max_length=3)] | None = None  # type: ignore[assignment]
    """The known standard deviation of a point, or a list of each axis's own: fields or numbers."""
    loss: Loss = "squared"
    """What to minimise. Lines and planes take only "squared", "huber", "tukey" and "l1"."""

    @property
    def _sigmas(self) -> tuple[str | float, ...]:
        return tuple(self.sigma) if isinstance(self.sigma, list) else ()

    @property
    def _dimensions(self) -> int | None:
        """None if the samples decide."""
        if isinstance(self.points, list):
            return len(self.points)
        return 3 if self.along == 2 else len(self._sigmas) or None

    def _shape(self) -> Shape:
        columns = PointColumns(self._dimensions or 3, bool(self.pose), self._sigmas)
        return Shape(
            self.along, columns, not self._dimensions, self.sigma is not None, self.frame == "sensor"
        )

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        if self._dimensions == self.along:
            raise ValueError("points: a plane needs three fields, or one N×3 field")
        if self.loss not in ("squared", "huber", "tukey", "l1"):
            raise ValueError(
                f'loss: a {self.model} takes "squared", "huber", "tukey" or "l1", not {self.loss!r}'
            )
        if self.is_fading and self.loss != "squared":
            raise ValueError(
                f"loss: a robust {self.model} needs its points, which forgetting doesn't keep: use a window"
            )
        if self._sigmas:
            self._check_sigmas()
        return super()._check_fit()  # type: ignore[operator,no-any-return]

    def _check_sigmas(self) -> None:
        if len(self._sigmas) != self._dimensions:
            raise ValueError(f"sigma: give one error, or one for each of the {self._dimensions} axes")
        if self._sigmas.count(0) > self.along:
            raise ValueError(
                f"sigma: at most {self.along} of a {self.model}'s axes can be exact, with an error of 0"
            )
        if self.loss == "l1":
            raise ValueError('loss: "l1" doesn\'t go with a list as sigma; "huber" is the nearest that does')
        if self.is_fading:
            raise ValueError("sigma: a list needs the points, which forgetting doesn't keep: use a window")

    def design(self) -> Design:
        shape = self._shape()
        count = shape.columns.coordinates
        coordinates = (
            [Axis(self.points, axis, count, shape.may_lack_z) for axis in range(count)]
            if isinstance(self.points, str)
            else map(Field, self.points)
        )
        carried = [Field(name) for name in (*(self.pose or ()), *self._sigmas) if isinstance(name, str)]
        return Design(
            {None: [*coordinates, *carried]},
            timed=False,
            degree=1,
            parameters=self.along + 1,
            form=LINE if self.along == 1 else PLANE,
            spanned=count,
            wants_rows=self.along == 1,
            needs_rows=self.loss != "squared" or bool(self._sigmas),
            carried=len(carried),
            prepare=shape.columns.prepare if carried else None,
        )

    def blank(self) -> Fields:
        return self._shape().blank()

    def reader(self, layout: Layout) -> Reader:
        if self._sigmas:
            return YorkReader(self._shape(), str(self.loss))
        if self.loss != "squared":
            return CloudReader(self._shape(), str(self.loss))
        return SummaryReader(self._shape(), layout)


class Line(_Flat):
    along = 1


class Plane(_Flat):
    along = 2
