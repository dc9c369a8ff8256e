"""A published result, with its fields as attributes."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fitd_client.curves import Floats
from fitd_client.prediction import Prediction, predict


class Result(Mapping[str, Any]):
    """One fit of one key. `result.coef` and `result["coef"]` are the same plain list."""

    __slots__ = ("_fields",)

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = dict(fields)

    def __getitem__(self, name: str) -> Any:
        value = self._fields[name]
        if name == "local" and value and isinstance(value.get("variance"), np.ndarray):
            value = self._fields[name] = {**value, "variance": value["variance"].tolist()}
        elif isinstance(value, np.ndarray):  # a long field of `fitd.Fit` becomes a list only if it is read
            value = self._fields[name] = value.tolist()
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this result has no {name!r}; it has {', '.join(self._fields)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        shown = ("fit", "key", "status", "n", "coef", "stderr", "normal", "d", "value")
        fields = (f"{name}={reprlib.repr(self[name])}" for name in shown if self.get(name) not in (None, ""))
        return f"Result({', '.join(fields)})"

    def predict(self, x: ArrayLike, derivative: int = 0) -> Floats:
        """The fitted value at each x, or a derivative of it. With several inputs, each x is a row of them."""
        return predict(self._fields, x, None, derivative).y

    def intervals(self, x: ArrayLike, level: float = 0.95) -> Prediction:
        """The fitted values, with their standard errors and confidence and prediction intervals."""
        return predict(self._fields, x, level)
