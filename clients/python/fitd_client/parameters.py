"""The fitted numbers of a result, each with its name and standard error, whatever the model."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Fields = Mapping[str, Any]

_FADED_AFTER = 2  # times n_eff samples, where the weight is down to e⁻⁴


class Parameter(NamedTuple):
    name: str
    value: float | None
    stderr: float | None = None


def parameters(result: Fields, *, all_degrees: bool = False) -> list[Parameter]:
    """A regression's coefficients, or what fixes a line or a plane. Empty while there is no estimate.

    Above a degree that was chosen, the coefficients are zeros, which only `all_degrees` keeps.
    """
    coef = result.get("coef")
    if not isinstance(coef, list):
        return _geometry(result)
    if any(isinstance(each, list) for each in coef):  # a spline's pieces
        return []
    if result.get("degree") is not None and not all_degrees:
        coef = coef[: result["degree"] + 1]
    names = result.get("names") or [f"c{j}" for j in range(len(coef))]
    errors = result.get("stderr") or [None] * len(coef)
    return [Parameter(*fields) for fields in zip(names, coef, errors, strict=False)]


def followed(result: Fields) -> list[Parameter]:
    """What a history shows: the same parameters in each of a key's results, or a spline's value and rate."""
    found = parameters(result, all_degrees=True) or [Parameter(n, result.get(n)) for n in ("value", "rate")]
    return found if any(each.value is not None for each in found) else []


def unfaded_count(n_eff: float) -> int:
    """How many of the newest samples still count under forgetting. Older ones would make a good fit look bad."""
    return math.ceil(_FADED_AFTER * n_eff)


def _geometry(result: Fields) -> list[Parameter]:
    """In the order of `cov`. The `fields` option can leave out any of them."""
    if result.get("angle") is not None:
        values = {name: result.get(name) for name in ("angle", "d")}
    elif len(result.get("normal") or ()) == 3:
        values = _components(result, "normal") | {"d": result.get("d")}
    elif len(result.get("direction") or ()) == 3:
        values = _components(result, "direction") | _components(result, "centroid")
    else:
        return []
    cov = result.get("cov")
    variances = [row[j] for j, row in enumerate(cov)] if cov else [None] * len(values)
    return [
        Parameter(name, value, variance and math.sqrt(abs(variance)))
        for (name, value), variance in zip(values.items(), variances, strict=False)
    ]


def _components(result: Fields, name: str) -> dict[str, float | None]:
    return {f"{name} {axis}": part for axis, part in zip("xyz", result.get(name) or [None] * 3, strict=True)}
