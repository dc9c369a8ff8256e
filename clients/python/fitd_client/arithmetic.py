"""Arithmetic on whole columns. Python parses the text, and only listed operations are ever run."""

import ast
import difflib
import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from fitd_client.functions import FUNCTIONS, OPERATORS, Function, Operation, both

MAX_LENGTH, MAX_DEPTH, MAX_LAG = 2000, 100, 10_000

_Term = Callable[[Mapping[Any, Any]], Any]
_QUOTED = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'""")
_INDICES = re.compile(r"(-?\d+|:)(\s*,\s*(-?\d+|:))*")
_MENDS = {
    "^": "write a power as **",
    "&": "write `and`",
    "|": "write `or`",
    "~": "write `not`",
}
_STRAY = re.compile(r"[^\w .,:()\[\]+\-*/%<>=!'\"]", re.ASCII)
_ALLOWED = "use numbers, fields, + - * / // % **, comparisons, and, or, not, and functions such as sin(x)"


@dataclass(frozen=True)
class Expression:
    text: str
    names: tuple[str, ...]  # the variables, in order of first use
    extras: tuple["Lag | Match", ...]  # what else `evaluate` looks up, in an expression over a stream
    _term: _Term = field(compare=False, repr=False)

    def evaluate(self, values: Mapping[Any, Any]) -> NDArray[np.float64]:
        """In the shape that the values broadcast to. What can't be computed is NaN or infinite."""
        with np.errstate(all="ignore"):
            return np.asarray(self._term(values), np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.text, bool(self.extras))


class Lag(NamedTuple):
    """`lag(of, rows)`"""

    of: Expression
    rows: int


class Match(NamedTuple):
    """`name == "text"`"""

    name: str
    text: str


def parse(text: str, stream: bool = False) -> Expression:
    """Raises ValueError with the column and the mend. Over a `stream`, `lag` and text are allowed too."""
    if len(text) > MAX_LENGTH:
        _refuse(text, MAX_LENGTH, f"it is over {MAX_LENGTH} characters long; shorten it")
    text = text.strip()
    masked = _mask(text)
    if stray := _STRAY.search(masked):
        sign = text[stray.start()]
        _refuse(text, stray.start(), f"{sign!r} is not allowed; {_MENDS.get(sign, _ALLOWED)}")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(masked, mode="eval").body
    except SyntaxError as error:
        _refuse(text, (error.offset or len(text) + 1) - 1, _explain(error, masked))
    except (RecursionError, MemoryError):
        _refuse(text, 0, "it is nested too deeply; simplify it")
    return _Builder(text, stream).expression(tree, text, 0)


def _mask(text: str) -> str:
    """ASCII that Python can parse, with everything in its own column."""

    def hide(quoted: re.Match[str]) -> str:
        edge = "_" if quoted[0][0] == "`" else '"'
        return edge + "_" * (len(quoted[0]) - 2) + edge

    text = re.sub(r"\s", " ", _QUOTED.sub(hide, text))
    return "".join("_" if not sign.isascii() and sign.isalpha() else sign for sign in text)


def _explain(error: SyntaxError, masked: str) -> str:
    if re.search(r"(?<![=!<>])=(?!=)", masked):
        return "compare with =="
    if masked.count("(") != masked.count(")"):
        return "the brackets don't match; close each one"
    if "too many" in error.msg:
        return "it is nested too deeply; simplify it"
    if not error.offset or error.offset > len(masked):
        return "it ends too soon; add a number or a field"
    return "this is not arithmetic; write each product with *, and put backticks around an awkward name"


def _refuse(text: str, offset: int, why: str) -> NoReturn:
    shown = text if len(text) <= 80 else text[:77] + "…"
    raise ValueError(f"in {shown!r} at column {offset + 1}: {why}") from None


def _applied(operation: Operation, *terms: _Term) -> _Term:
    match terms:  # the usual cases, at half the cost
        case (only,):
            return lambda values: operation(only(values))
        case (left, right):
            return lambda values: operation(left(values), right(values))
    return lambda values: operation(*[term(values) for term in terms])


class _Builder:
    """Turns a syntax tree into nested functions, and notes what they look up."""

    def __init__(self, text: str, stream: bool) -> None:
        self._text, self._stream = text, stream
        self._used: dict[str | Lag | Match, None] = {}

    def expression(self, node: ast.expr, text: str, depth: int) -> Expression:
        term = self._term(node, depth)
        names = tuple(used for used in self._used if isinstance(used, str))
        return Expression(text, names, tuple(used for used in self._used if not isinstance(used, str)), term)

    def _term(self, node: ast.expr, depth: int) -> _Term:
        if (depth := depth + 1) > MAX_DEPTH:
            self._refuse(node, f"it is over {MAX_DEPTH} operations deep; simplify it")
        match node:
            case ast.Constant(value=int() | float() as number):
                return self._number(node, number)
            case ast.Name() if self._source(node) in ("pi", "π"):
                return self._number(node, math.pi)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._look_up(self._path(node))
            case ast.BinOp() if type(node.op) in OPERATORS:
                return self._apply(OPERATORS[type(node.op)], [node.left, node.right], depth)
            case ast.UnaryOp():
                return self._apply(OPERATORS[type(node.op)], [node.operand], depth)
            case ast.BoolOp():
                return self._apply(OPERATORS[type(node.op)], node.values, depth)
            case ast.Compare() if all(type(op) in OPERATORS for op in node.ops):
                return self._match(node) or self._compare(node, depth)
            case ast.Call():
                return self._call(node, depth)
            case ast.IfExp():
                self._refuse(node, "write a choice as where(condition, a, b)")
            case ast.Constant(value=str()) if self._stream:
                self._refuse(node, 'text can only be compared with a field, as in mode == "run"')
        return self._refuse(node, f"this is not arithmetic; {_ALLOWED}")

    def _apply(self, operation: Operation, operands: list[ast.expr], depth: int) -> _Term:
        return _applied(operation, *[self._term(operand, depth) for operand in operands])

    def _number(self, node: ast.expr, number: float) -> _Term:
        if number > 1e308:
            self._refuse(node, "the number is too large; keep it below 1e308")
        value = np.float64(number)  # so that a power overflows, where Python's integers would grow
        return lambda values: value

    def _look_up(self, used: str | Lag | Match) -> _Term:
        self._used[used] = None
        return lambda values: np.asarray(values[used], np.float64)

    def _path(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name):
            return self._source(node).strip("`")
        root = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            if isinstance(root, ast.Subscript) and not _INDICES.fullmatch(self._source(root.slice)):
                self._refuse(root.slice, "an index is a whole number or a colon, as in points[:,0]")
            root = root.value
        if not isinstance(root, ast.Name):
            self._refuse(node, "only a field has parts, as in imu.accel[2]")
        return re.sub(r"(`[^`]+`)|[\s()]+", r"\1", self._source(node))

    def _compare(self, node: ast.Compare, depth: int) -> _Term:
        tests = [OPERATORS[type(op)] for op in node.ops]

        def chain(*sides: Any) -> Any:
            truth = tests[0](sides[0], sides[1])
            for test, left, right in zip(tests[1:], sides[1:], sides[2:], strict=False):
                truth = both(truth, test(left, right))
            return truth

        return self._apply(chain, [node.left, *node.comparators], depth)

    def _match(self, node: ast.Compare) -> _Term | None:
        if not (self._stream and len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq)):
            return None
        match sorted([node.left, *node.comparators], key=lambda side: isinstance(side, ast.Constant)):
            case [ast.Name() | ast.Attribute() | ast.Subscript() as path, ast.Constant(value=str()) as text]:
                term = self._look_up(Match(self._path(path), self._source(text)[1:-1]))
                return term if isinstance(node.ops[0], ast.Eq) else _applied(OPERATORS[ast.Not], term)
        return None

    def _call(self, node: ast.Call, depth: int) -> _Term:
        name = self._source(node.func)
        if self._stream and name == "lag":
            return self._lag(node, depth)
        function = self._function(node, name)
        given, wanted = len(node.args), function.arguments
        if node.keywords or given < wanted or (given > wanted and not function.or_more):
            count = f"{wanted}{' or more' * function.or_more} argument{'s' * (wanted > 1)}"
            self._refuse(node, f"give {name} {count}, without names")
        return self._apply(function.apply, node.args, depth)

    def _function(self, node: ast.Call, name: str) -> Function:
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, *["lag"] * self._stream]
            close = difflib.get_close_matches(name.lower().replace("ln", "log"), known, n=1, cutoff=0.6)
            mend = f"did you mean {close[0]}?" if close else f"the functions are {', '.join(known)}"
            self._refuse(node, f"there is no function {name[:40]!r}; {mend}")
        return FUNCTIONS[name]

    def _lag(self, node: ast.Call, depth: int) -> _Term:
        match [*node.args, ast.Constant(1)] if len(node.args) == 1 else node.args:
            case [of, ast.Constant(value=int() as rows)] if rows <= MAX_LAG and not node.keywords:
                inner = _Builder(self._text, True).expression(of, self._source(of), depth)
                return self._look_up(Lag(inner, int(rows)))
        return self._refuse(node, f"give lag a whole number of rows from 0 to {MAX_LAG}, as in lag(y, 1)")

    def _source(self, node: ast.expr) -> str:
        return self._text[node.col_offset : node.end_col_offset]

    def _refuse(self, node: ast.expr, why: str) -> NoReturn:
        _refuse(self._text, node.col_offset, why)
