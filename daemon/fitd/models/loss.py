"""The `loss` option."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator

from fitd.models.base import Model, Reader
from fitd.models.robust import RobustReader
from fitd.numerics.layout import Layout
from fitd.options import suggest

_NAMES = ("squared", "huber", "tukey", "l1", "max")
_NORMS = {1: "l1", 2: "squared", math.inf: "max"}


def _parse_loss(loss: object) -> object:
    """A norm that has a name goes by it."""
    if isinstance(loss, str):
        if loss not in _NAMES:
            raise ValueError(f"there is no {loss!r}; {suggest(loss, _NAMES)}")
        return loss
    if isinstance(loss, bool) or not isinstance(loss, int | float) or not loss >= 1:
        raise ValueError(f"give one of {', '.join(_NAMES)}, or a number of at least 1, not {loss!r}")
    return _NORMS.get(loss, loss)


Loss = Annotated[Literal["squared", "huber", "tukey", "l1", "max"] | float, BeforeValidator(_parse_loss)]


class WithLoss(Model):
    loss: Loss = "squared"
    """What to minimise: "squared", "huber", "tukey", "l1", "max", or a number p for the p-norm."""

    @property
    def loss_needs_rows(self) -> bool:
        """Under forgetting, the window itself applies Huber's and Tukey's weights."""
        return self.loss != "squared" and not (self.is_fading and self.loss in ("huber", "tukey"))

    def under_loss(self, least_squares: Reader, layout: Layout) -> Reader:
        """The reader of a regression under this loss."""
        return RobustReader(self, layout, self.loss, least_squares) if self.loss_needs_rows else least_squares
