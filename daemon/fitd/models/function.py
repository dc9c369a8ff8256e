"""What the models of y as a function of x share."""

from typing import Annotated

from pydantic import Field as Bounds

from fitd.models.base import Model
from fitd.samples.fields import Field
from fitd.samples.options import Name


class Function(Model):
    y: Name | Annotated[list[Name], Bounds(min_length=1)]
    """The field to fit. A list gives the key topic/field for each."""

    def columns(self, inputs: list[str]) -> dict[str | None, list[Field]]:
        if isinstance(self.y, str):
            return {None: [*map(Field, inputs), Field(self.y)]}
        return {y: [*map(Field, inputs), Field(y)] for y in self.y}
