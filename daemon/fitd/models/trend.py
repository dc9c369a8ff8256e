"""What the regressions with powers of one x share."""

import math
import re
from typing import Literal

from fitd.models.regression import Regression
from fitd.samples.options import Name


class Trend(Regression):
    x: Name | None = None
    """The input field. Unset: time, in seconds."""
    origin: float | Literal["latest"] | None = None
    """The x that the powers are about. Unset: "latest" where x is time, else 0."""

    @property
    def x_is_time(self) -> bool:
        return self.x in (None, self.time)

    def power_names(self, degree: int) -> list[str]:
        x = self.x or self.time
        base = x if re.fullmatch(r"[\w.]+", x) else f"({x})"
        return ["1", x, *(f"{base}^{power}" for power in range(2, degree + 1))][: degree + 1]

    def origin_of_x(self) -> float:
        if self.origin == "latest" or (self.origin is None and self.x_is_time):
            return math.nan
        return self.origin or 0.0
