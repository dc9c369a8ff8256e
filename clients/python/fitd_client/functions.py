"""The operations that an expression may use. Truth is 1 or 0, and NaN where it is unknown."""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

Operation = Callable[..., Any]


class Function(NamedTuple):
    apply: Operation
    arguments: int = 1
    or_more: bool = False


def _comparison(compare: Operation) -> Operation:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))


def _truth(a: Any) -> Any:
    return np.abs(np.sign(a))


def _not(a: Any) -> Any:
    return 1 - _truth(a)


def both(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, _truth(a) * _truth(b))


def _either(a: Any, b: Any) -> Any:
    return 1 - both(_not(a), _not(b))


def _where(condition: Any, a: Any, b: Any) -> Any:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, a, b))


def _folded(pair: Operation) -> Function:
    return Function(lambda *values: reduce(pair, values), 2, or_more=True)


OPERATORS: dict[type[ast.AST], Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: _not,
    ast.And: _folded(both).apply,
    ast.Or: _folded(_either).apply,
    ast.Eq: _comparison(np.equal),
    ast.NotEq: _comparison(np.not_equal),
    ast.Lt: _comparison(np.less),
    ast.LtE: _comparison(np.less_equal),
    ast.Gt: _comparison(np.greater),
    ast.GtE: _comparison(np.greater_equal),
}

_ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_PLAIN = ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "abs", "sign", "floor", "ceil")

FUNCTIONS: dict[str, Function] = {
    **{name: Function(getattr(np, name)) for name in (*_ANGULAR, *_PLAIN, "degrees", "radians")},
    **{arc + name: Function(getattr(np, f"arc{name}")) for name in _ANGULAR for arc in ("a", "arc")},
    "round": Function(np.rint),
    "min": _folded(np.minimum),
    "max": _folded(np.maximum),
    "hypot": _folded(np.hypot),
    "atan2": Function(np.arctan2, 2),
    "arctan2": Function(np.arctan2, 2),
    "where": Function(_where, 3),
}
