"""The options that add to least squares: ridge, Tikhonov's matrix, and errors in the terms."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.loss import WithLoss
from fitd.models.response import WithCoefficients
from fitd.numerics.compiler import Floats
from fitd.numerics.holding import WITH_INTERCEPT

Size = Annotated[float, Bounds(ge=0, le=1e100)]


class WithPenalty(WithCoefficients, WithLoss):
    ridge: Size = 0.0
    """λ: add λ‖B·coef‖² to the sum of squares. It doesn't fade."""
    tikhonov: (
        Literal["identity", "difference"]
        | Annotated[list[list[float]], Bounds(min_length=1, max_length=1024)]
        | None
    ) = None
    """B, by name or as rows. Unset: the identity without the constant's row."""
    method: Literal["ols", "tls"] = "ols"
    """With "tls", total least squares: the terms have errors too."""
    x_sigma: Size | list[Size] | None = None
    """For "tls": the standard deviation of each term after the constant. Unset: equal to y's."""
    exact_intercept: bool = True
    """For "tls": the constant term has no error."""

    @model_validator(mode="after")
    def _check_penalty(self) -> Self:
        count, has_constant = len(self.names()), self.design().form == WITH_INTERCEPT
        if self.tikhonov and "ridge" not in self.model_fields_set:
            raise ValueError("tikhonov: needs ridge, to say how strongly it counts")
        if isinstance(self.tikhonov, list) and any(len(row) != count for row in self.tikhonov):
            raise ValueError(
                f"tikhonov: each row needs {count} numbers, one for each of {', '.join(self.names())}"
            )
        chosen = self.variants()
        if len(chosen) > 1:
            raise ValueError(
                f"{' and '.join(chosen)} don't go together: each says what is minimised, so keep one"
            )
        if self.method != "tls" and (self.x_sigma is not None or not self.exact_intercept):
            raise ValueError('x_sigma and exact_intercept apply only with method = "tls"')
        if not self.exact_intercept and not has_constant:
            raise ValueError("exact_intercept: there is no intercept; remove it")
        if self.x_sigma is not None and not isinstance(self.sigma, float):
            raise ValueError("x_sigma: needs sigma as a number too, since their ratio decides the fit")
        if isinstance(self.x_sigma, list) and len(self.x_sigma) != count - has_constant:
            raise ValueError(
                f"x_sigma: give one number, or one for each of {', '.join(self.names()[has_constant:])}"
            )
        return self

    def variants(self) -> list[str]:
        """The options in use that change the objective."""
        in_use = {"ridge": self.ridge, 'method = "tls"': self.method == "tls", "loss": self.loss != "squared"}
        return [name for name, used in in_use.items() if used]

    def penalty_matrix(self) -> Floats:
        """B, with a column for the constant even where the model has none."""
        count, has_constant = len(self.names()), self.design().form == WITH_INTERCEPT
        matrix: Floats = np.eye(count)
        if self.method == "tls":
            if self.x_sigma is not None and isinstance(self.sigma, float):
                matrix[:, has_constant:] *= np.divide(self.x_sigma, self.sigma)
            matrix = matrix[has_constant and self.exact_intercept :]
        elif not self.ridge:
            matrix = matrix[:0]
        elif self.tikhonov is None:
            matrix = matrix[has_constant:]
        elif self.tikhonov != "identity":
            matrix = (
                matrix - np.eye(count, k=-1)
                if self.tikhonov == "difference"
                else np.array(self.tikhonov, float)
            )
        return np.hstack([np.zeros((len(matrix), 1 - has_constant)), matrix])
