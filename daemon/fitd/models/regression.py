"""What the models that are linear in their coefficients share."""

import math
from typing import Any

import numpy as np

from fitd.models.base import STATUSES, Fields, Reader, nil_for_unknown
from fitd.models.penalty import WithPenalty
from fitd.numerics import answers as kernel
from fitd.numerics.compiler import Floats
from fitd.numerics.direct import Direct
from fitd.numerics.elimination import SOLVED
from fitd.numerics.holding import THROUGH_ORIGIN
from fitd.numerics.layout import Layout
from fitd.numerics.losses import HUBER, KINDS, SQUARED, TUKEY
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.numerics.regression import read_regressions

_ROBUST_VARIANCE = {HUBER: 0.865, TUKEY: 0.798}  # E ψ² / E ψ′ in Gaussian noise


class Regression(WithPenalty):
    @property
    def is_linear(self) -> bool:
        return True

    @property
    def weighing(self) -> int:
        return KINDS.get(str(self.loss), SQUARED) if self.is_fading else SQUARED

    def question(self) -> kernel.Question:
        return kernel.Question(
            form=self.design().form,
            origin=self.origin_of_x(),
            known_noise=self.sigma is not None,
            basis=np.empty((0, 0), np.complex128),
            chooses_degree=False,
            penalty=self.penalty_matrix(),
            ridge=self.ridge,
            total=self.method == "tls",
            robust_variance=_ROBUST_VARIANCE.get(self.weighing, 0.0),
        )

    def origin_of_x(self) -> float:
        """NaN stands for the newest sample's x."""
        return 0.0

    def reader(self, layout: Layout) -> Reader:
        return self.under_loss(RegressionReader(self, layout), layout)


class RegressionReader(Reader):
    def __init__(self, model: Regression, layout: Layout) -> None:
        super().__init__()
        self._layout, self.names = layout, model.names()
        self._question = model.question()
        self._solver = by_pointer(kernel.make_solver(layout, self._question))
        self._lone_answers = kernel.make_answers(layout, 1, True)
        self._solve_lone = Direct(read_regressions)
        self._first = int(self._question.form == THROUGH_ORIGIN)  # the first term that is published

    def solve(self, readings: Readings, statistics: bool) -> kernel.Answers:
        if statistics and len(readings.marks) == 1:
            self._solve_lone.call(self._solver, *readings, *self._lone_answers)
            return self._lone_answers
        answers = kernel.make_answers(self._layout, len(readings.marks), statistics)
        read_regressions(self._solver, *readings, *answers)
        return answers

    def trace(self, readings: Readings, rows: Floats, ready: list[bool]) -> tuple[Floats, Floats, Floats]:
        numbers, vectors, _ = self.solve(readings, statistics=False)
        is_ok = (numbers[:, kernel.VERDICT] == SOLVED).astype(float)
        return is_ok, vectors[:, kernel.COEF, self._first :], numbers[:, kernel.VALUE]

    def plain_question(self) -> kernel.Question | None:
        asked = self._question
        has_moving_basis = len(asked.basis) and math.isnan(asked.origin)
        return (
            None if len(asked.penalty) or asked.total or asked.chooses_degree or has_moving_basis else asked
        )

    def traced(self, fields: Fields) -> list[float | None]:
        return fields.get("coef") or [None] * len(self.names)

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        numbers, vectors, matrices = self.solve(readings, statistics=True)
        return list(map(self.fields, ready, numbers.tolist(), vectors.tolist(), matrices.tolist()))

    def fields(
        self,
        is_ready: bool,
        numbers: list[Any],
        vectors: list[list[float]],
        matrices: list[list[list[float]]],
    ) -> Fields | None:
        if not is_ready:
            return None
        if not math.isfinite(sum(numbers)):
            numbers = [None if number - number else number for number in numbers]
        verdict, rank, value, rate, origin, origin_low, condition, noise_std, r2 = numbers[: kernel.N_EFF]
        n_eff, loglik, aic, bic, dof, noise, x_min, x_max, degree = numbers[kernel.N_EFF :]
        coef, stderr, local_coef, center = vectors
        cov, root = matrices
        if self._first:
            coef, stderr, cov = coef[1:], stderr[1:], [row[1:] for row in cov[1:]]
        has_spread = verdict == SOLVED and math.isfinite(root[-1][-1])
        fields = {
            "status": STATUSES[verdict],
            "coef": coef,
            "names": self.names,
            "stderr": stderr,
            "cov": cov,
            "residual_std": noise_std,
            "r2": r2,
            "n_eff": n_eff,
            "rank": int(rank),
            "condition": condition,
            "loglik": loglik,
            "aic": aic,
            "bic": bic,
            "value": value,
            "local": {
                "kind": "terms",
                "center": center[: self._layout.columns - 1],
                "degree": self._layout.degree,
                "coef": local_coef,
                "root": root if has_spread else None,
                "dof": None if self._question.known_noise else dof,
                "noise": noise,
            },
        }
        if self._question.chooses_degree:
            fields["degree"] = int(degree)
        if self._layout.spanned:
            fields["origin"], fields["origin_low"] = origin, origin_low
            fields["rate"], fields["x_range"] = rate, [x_min, x_max]
        if not math.isfinite(sum(coef) + sum(stderr) + sum(local_coef)):
            fields = nil_for_unknown(fields)
            if fields["residual_std"] is None and not self._question.known_noise:
                fields["cov"] = None
        return fields
