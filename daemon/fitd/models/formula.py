"""y = F(x; c), for any formula F of fields x and parameters c."""

from functools import cached_property
from importlib import import_module
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import field_validator, model_validator

from fitd.models.base import Fields, Reader
from fitd.models.descent import Minimum, Problem, differentiate
from fitd.models.nonlinear import Nonlinear, NonlinearReader, Solution, finished
from fitd.models.rows import Samples
from fitd.numerics.layout import Layout
from fitd.options import as_list, suggest
from fitd.samples.options import Name
from fitd_client.arithmetic import parse


class Formula(Nonlinear):
    formula: Name
    """Arithmetic on the parameters in `start` and on fields, such as "a*exp(-b*x)"."""
    start: Annotated[dict[str, float], Bounds(min_length=1, max_length=64)]
    """Each parameter's first guess, such as {a = 1, b = 0.5}. `coef` is in this order."""

    @field_validator("formula")
    @classmethod
    def _check_syntax(cls, formula: str) -> str:
        parse(formula)
        return formula

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        inputs = self.inputs()
        if self.origin is not None and len(inputs) > 1 and inputs[0] != self.time:
            raise ValueError("origin: applies to the time or to a lone input; subtract it in the formula")
        return self

    def names(self) -> list[str]:
        return list(self.start)

    def inputs(self) -> list[str]:
        return self._inputs

    @cached_property
    def _inputs(self) -> list[str]:
        """Checked here, as the checks of every fit ask for them first."""
        used = parse(self.formula).names
        for name in self.start:
            if name not in used:
                raise ValueError(f"start: the formula has no {name!r}; remove it, or {suggest(name, used)}")
        inputs = [name for name in used if name not in self.start]
        if not inputs:
            raise ValueError("formula: reads no field; leave its input, such as x or t, out of start")
        for name in inputs:
            if name in as_list(self.y):
                raise ValueError(
                    f"formula: reads {name!r}, which it is to fit; give only the right-hand side"
                )
        return sorted(inputs, key=lambda name: name != self.time)

    def reader(self, layout: Layout) -> Reader:
        return FormulaReader(self, layout)


class FormulaReader(NonlinearReader):
    def __init__(self, model: Formula, layout: Layout) -> None:
        super().__init__(model, layout, model.origin or 0.0)
        self._formula, self._start = parse(model.formula), list(model.start.values())
        self._names, self._inputs = model.names(), model.inputs()

    def warm_up(self) -> None:
        super().warm_up()
        import_module("scipy.optimize")

    def fit(self, samples: Samples, slot: int) -> Fields:
        if len(samples.y) < len(self._names):
            return self.without_fit("undetermined", samples)
        inputs = self._from_origin(samples, list(samples.x))
        problem = Problem(self._formula, self._names, inputs, samples.y, samples.weights)
        weighted_size = float(samples.weights @ samples.y**2)
        found = self._best(problem, self.memory.get(slot), weighted_size)
        if found is None:
            return self.without_fit("failed", samples)
        fields = self._fields(samples, found)
        if fields["status"] == "ok":
            self.memory[slot] = list(found.coef)
        return finished(fields)

    def _best(self, problem: Problem, last: list[float] | None, size: float) -> Minimum | None:
        """The last result follows a drift far from `start`, and `start` frees it from a stale minimum."""
        fresh = problem.descend(self._start)
        followed = problem.descend(last) if last and not (fresh and problem.leads_to(last, fresh)) else None
        if not (fresh and followed):
            return fresh or followed
        # A tie goes to `start`, so that a formula with symmetries gives a repeatable answer.
        is_better = followed.residual_squares < (1 - 1e-9) * fresh.residual_squares - 1e-28 * size
        return followed if is_better else fresh

    def _from_origin(self, samples: Samples, x: list[Any]) -> dict[str, Any]:
        return dict(zip(self._inputs, [x[0] - samples.place(*self.origin(samples)), *x[1:]], strict=True))

    def _fields(self, samples: Samples, found: Minimum) -> Fields:
        y = samples.y - samples.y[0]  # exact for flat data
        total = float(samples.weights @ (y - samples.weights @ y / samples.weights.sum()) ** 2)
        factor = np.asarray(np.linalg.qr(found.jacobian, mode="r"))
        fields = self.describe(samples, Solution(found.coef, factor, found.residual_squares, total))
        values = {
            **self._from_origin(samples, samples.probe),
            **dict(zip(self._names, found.coef, strict=True)),
        }
        value = self._formula.evaluate(values)
        fields["value"] = float(value)
        if len(self._inputs) == 1:
            rate, _ = differentiate(self._formula, values, self._inputs[0], value)
            fields["rate"] = float(rate) if np.isfinite(value) else None
        origin, origin_low = self.origin(samples)
        fields["local"].update(
            kind="formula",
            formula=self._formula.text,
            inputs=self._inputs,
            names=self._names,
            center=[origin] + [0.0] * (len(self._inputs) - 1),
            center_low=origin_low,
            coef=found.coef,
            steps=found.steps,
        )
        return fields
