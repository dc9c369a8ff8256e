"""What the models that fit a field y share."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field as Bounds

from fitd.models.base import Fields, Model
from fitd.samples.fields import Field
from fitd.samples.options import Name

_STATISTICS = ("stderr", "cov", "residual_std", "r2", "n_eff", "rank", "condition", "loglik", "aic", "bic")
_WITH_ONE_X = ("origin", "origin_low", "rate", "x_range")


class WithResponse(Model):
    y: Name | Annotated[list[Name], Bounds(min_length=1)]
    """The field to fit. A list gives the key topic/field for each."""

    def columns(self, inputs: list[str]) -> dict[str | None, list[Field]]:
        if isinstance(self.y, str):
            return {None: [*map(Field, inputs), Field(self.y)]}
        return {y: [*map(Field, inputs), Field(y)] for y in self.y}


class WithCoefficients(WithResponse):
    @abstractmethod
    def names(self) -> list[str]:
        """Of the coefficients."""

    def blank(self) -> Fields:
        with_one_x = _WITH_ONE_X if self.design().spanned else ()
        unknown = dict.fromkeys((*_STATISTICS, "value", *with_one_x, "local"))
        return {"coef": None, "names": self.names(), **unknown}
