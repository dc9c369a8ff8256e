"""What the models that minimise Σ w·(y − F(x; c))² by iteration share.

Their statistics are those of the linear fit whose terms are the Jacobian J = ∂F/∂c at the solution:
cov = noise²·(JᵀWJ)⁻¹ = rootᵀ·root.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import field_validator, model_validator

from fitd.models.base import Design, Fields, nil_for_unknown
from fitd.models.response import WithCoefficients
from fitd.models.rows import RowReader, Samples
from fitd.numerics.compiler import Floats
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import Layout
from fitd.numerics.whitening import FIXED, whiten_factor

Origin = float | Literal["latest"]

_LINEAR_OPTIONS = ("ridge", "tikhonov", "method", "x_sigma", "exact_intercept")


class Nonlinear(WithCoefficients):
    origin: Origin | None = None
    """Where x counts from. Unset: "latest", the newest sample's x, for a sinusoid in time; else 0."""
    loss: Literal["squared"] = "squared"
    """What to minimise. A nonlinear fit has only least squares."""

    @field_validator("loss", mode="before")
    @classmethod
    def _check_loss(cls, loss: object) -> object:
        if loss not in ("squared", 2):
            raise ValueError(
                f"this model's search and standard errors rest on squared residuals, so {loss!r} "
                "can't be used; remove it, or use a model that is linear in its coefficients"
            )
        return "squared"

    @model_validator(mode="before")
    @classmethod
    def _refuse_linear_options(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        for name in _LINEAR_OPTIONS:
            if name in given:
                raise ValueError(f"{name}: needs a model that is linear in its coefficients; remove it")
        return given

    @abstractmethod
    def inputs(self) -> list[str]:
        """The fields that F takes. The time comes first, if it is one."""

    def design(self) -> Design:
        inputs = self.inputs()
        timed = inputs[0] == self.time
        columns = self.columns(inputs[timed:])
        spanned = int(len(inputs) == 1)
        return Design(columns, timed, 1, len(self.names()), WITH_INTERCEPT, spanned, needs_rows=True)


class Solution(NamedTuple):
    coef: list[float]
    factor: Floats  # a square A with AᵀA = JᵀWJ
    residual_squares: float
    total_squares: float  # about the weighted mean of y


class NonlinearReader(RowReader):
    def __init__(self, model: Nonlinear, layout: Layout, origin: Origin) -> None:
        super().__init__(layout)
        self._blank, self._sigma, self._origin = model.blank(), model.sigma, origin
        self._is_weighted = bool(model.weight or model.sigma)

    def warm_up(self) -> None:
        _whiten(np.eye(1))

    def traced(self, fields: Fields) -> list[float | None]:
        return fields.get("coef") or [None] * len(self._blank["names"])

    def without_fit(self, status: str, samples: Samples) -> Fields:
        return {"status": status, **self._blank, "n_eff": float(len(samples.y))}

    def origin(self, samples: Samples) -> tuple[float, float]:
        """Its high and low parts."""
        return (samples.newest, samples.zero_low) if self._origin == "latest" else (self._origin, 0.0)

    def describe(self, samples: Samples, solution: Solution, conversion: Floats | None = None) -> Fields:
        """All that follows from the Jacobian. `conversion` is ∂coef/∂c, where `coef` is not the local c."""
        whitening, rank, condition, is_loose = _whiten(solution.factor)
        count = len(samples.y)
        noise = math.sqrt(solution.residual_squares / (count - rank)) if count > rank else None
        fields = self.without_fit("ok" if is_loose is None else "undetermined", samples)
        fields.update(self._goodness(samples, solution, rank))
        fields.update(coef=solution.coef, residual_std=noise, rank=rank, condition=condition)
        local = fields["local"] = {"root": None, "dof": float(count - rank), "noise": noise}
        if self._sigma:
            local.update(dof=None, noise=samples.weights.item(-1) ** -0.5)  # the newest sample's sigma
        fields["stderr"] = [None] * len(solution.coef)
        if (scale := 1.0 if self._sigma else noise) is not None:
            root = scale * whitening
            fields["stderr"], fields["cov"] = _spread(
                root if conversion is None else root.dot(conversion.T), is_loose
            )
            local["root"] = root.tolist() if is_loose is None else None
        if len(samples.x) == 1:
            fields["origin"], fields["origin_low"] = self.origin(samples)
            fields["x_range"] = samples.x_range()
        return fields

    def _goodness(self, samples: Samples, solution: Solution, rank: int) -> Fields:
        count, (_, _, squares, total) = len(samples.y), solution
        fields = {"r2": 1 - squares / total if total > 0 else None}
        if self._sigma or squares / count > 0:
            misfit = squares / count if self._sigma else 1 + math.log(squares / count)
            log_weight = float(np.log(samples.weights).sum()) if self._is_weighted else 0.0
            loglik = (log_weight - count * (math.log(2 * math.pi) + misfit)) / 2
            fields.update(loglik=loglik, aic=2 * rank - 2 * loglik, bic=math.log(count) * rank - 2 * loglik)
        return fields


def finished(fields: Fields) -> Fields:
    """With nil for what overflowed. The test costs far less than the mending."""
    numbers = [fields[name] for name in ("value", "r2", "loglik")] + fields["stderr"] + fields["coef"]
    total = sum(filter(None, numbers)) + (fields.get("rate") or 0.0)
    return fields if math.isfinite(total) else dict(nil_for_unknown(fields))


def _whiten(factor: Floats) -> tuple[Floats, int, float | None, Any]:
    """B with BᵀB = (JᵀWJ)⁺, its rank and condition, and any parameters that it leaves loose."""
    k = len(factor)
    whitening, notes = np.zeros((k, k)), np.zeros((3, k))
    rank, condition = whiten_factor(factor.copy(), whitening, notes)
    return whitening, rank, condition or None, None if rank == k else notes[FIXED] < 1 - 1e-10


def _spread(root: Floats, is_loose: Any) -> tuple[Any, Any]:
    """`stderr` and `cov`."""
    cov = root.T.dot(root)
    if is_loose is not None:
        cov[is_loose] = cov[:, is_loose] = math.nan
    spread = np.sqrt(cov.diagonal()).tolist(), cov.tolist()
    return spread if is_loose is None else (nil_for_unknown(spread[0]), nil_for_unknown(spread[1]))
