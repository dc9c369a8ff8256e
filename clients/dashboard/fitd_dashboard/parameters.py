"""The numbers of a result that the page lists, and follows over time."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Fields = Mapping[str, Any]


class Parameter(NamedTuple):
    name: str
    value: float | None
    stderr: float | None = None


def parameters(result: Fields) -> list[Parameter]:
    """Empty while the fit has no estimate. The `fields` option can leave out any field of the model."""
    found = _BY_MODEL.get(result["model"], _coefficients)(result)
    return found if any(each.value is not None for each in found) else []


def _coefficients(result: Fields) -> list[Parameter]:
    coef = result.get("coef") or []
    names = result.get("names") or [f"c{j}" for j in range(len(coef))]
    errors = result.get("stderr") or [None] * len(coef)
    return [
        Parameter("constant" if name == "1" else name, value, error)
        for name, value, error in zip(names, coef, errors, strict=False)
    ]


def _spline(result: Fields) -> list[Parameter]:
    return [Parameter(name, result.get(name)) for name in ("value", "rate")]


def _flat(result: Fields) -> list[Parameter]:
    """In the order of `cov`."""
    if result["model"] == "plane":
        values = _components(result, "normal") | {"d": result.get("d")}
    elif len(result.get("centroid") or ()) == 3:
        values = _components(result, "direction") | _components(result, "centroid")
    else:
        values = {name: result.get(name) for name in ("angle", "d")}
    cov = result.get("cov")
    variances = [row[j] for j, row in enumerate(cov)] if cov else [None] * len(values)
    return [
        Parameter(name, value, variance and math.sqrt(abs(variance)))
        for (name, value), variance in zip(values.items(), variances, strict=False)
    ]


def _components(result: Fields, name: str) -> dict[str, float | None]:
    return {f"{name} {axis}": part for axis, part in zip("xyz", result.get(name) or [None] * 3, strict=True)}


def _edges(result: Fields) -> list[Parameter]:
    lines = result.get("lines")
    tracked = None if lines is None else sum(line["state"] == "tracking" for line in lines)
    return [Parameter("lines tracked", tracked), Parameter("noise", result.get("noise"))]


_BY_MODEL = {"spline": _spline, "line": _flat, "plane": _flat, "edges": _edges}
