"""What all options share: strict checking, durations, and errors that name the key and the mend."""

import ast
import difflib
import inspect
import re
import reprlib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError
from pydantic_core import ErrorDetails

_UNIT_SECONDS: dict[str, Fraction | int] = {
    "us": Fraction(1, 10**6),
    "ms": Fraction(1, 1000),
    "s": 1,
    "min": 60,
    "h": 3600,
    "d": 86400,
}
_DURATION = re.compile(r"(\d+\.?\d*(?:e[-+]?\d{1,2})?|\.\d+)\s*([a-z]+)")
_MESSAGES = re.compile(r"(\d*)\s*messages?")
_DURATION_HINT = 'a duration such as "30s" (in us, ms, s, min, h or d)'
_SHORT = reprlib.Repr()  # a control request may be of any size and depth
_SHORT.maxstring = _SHORT.maxother = 80


class OptionError(ValueError):
    """Options that can't be used, one fault a line."""


class Span(NamedTuple):
    """A length on one of a key's three clocks."""

    amount: Fraction
    unit: Literal["samples", "seconds", "messages"]

    def __str__(self) -> str:
        if self.unit == "seconds":
            units = reversed(_UNIT_SECONDS.items())
            name, size = next((unit for unit in units if self.amount % unit[1] == 0), ("s", 1))
            return f"{float(self.amount / size):.15g}{name}"
        return f"{float(self.amount):.15g} {self.unit.removesuffix('s' if self.amount == 1 else '')}"


def parse_span(value: object) -> Span:
    span = None
    if isinstance(value, int | float) and not isinstance(value, bool) and value < 1e18:
        span = Span(Fraction(max(value, 0)), "samples")
    elif isinstance(value, str):
        text = value.strip().lower()
        if match := _MESSAGES.fullmatch(text):
            span = Span(Fraction(match[1] or 1), "messages")
        elif (match := _DURATION.fullmatch(text)) and match[2] in _UNIT_SECONDS:
            span = Span(Fraction(match[1]) * _UNIT_SECONDS[match[2]], "seconds")
        elif match and match[2] in ("sample", "samples"):
            span = Span(Fraction(match[1]), "samples")
    if span is None:
        raise ValueError(
            f'give a number of samples (unquoted), {_DURATION_HINT} or "5 messages", not {value!r}'
        )
    if span.amount <= 0:
        raise ValueError(f"must be more than zero, not {value!r}")
    return span


def _parse_seconds(value: object) -> float:
    try:
        span = parse_span(value)
    except ValueError:
        span = None
    if span is None or (span.unit != "seconds" and isinstance(value, str)):
        raise ValueError(f"give {_DURATION_HINT}, above zero, not {value!r}")
    return float(span.amount)


SpanOption = Annotated[Span, PlainValidator(parse_span), PlainSerializer(str)]
Seconds = Annotated[float, PlainValidator(_parse_seconds)]


class Options(BaseModel):
    """A table of options. Each is declared once, for TOML and for keywords."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def meaning(cls, name: str) -> str:
        """An option's docstring. pydantic could read them all at import, but for a sixth of a start's time."""
        owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
        return _docstrings(owner).get(name, "")

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, Mapping):
            raise OptionError(f"must be a table of options, not {given!r}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults: dict[object, list[ErrorDetails]] = {}
            for fault in error.errors():
                faults.setdefault(fault["loc"][:1], []).append(fault)
            raise OptionError("\n".join(cls._explain(same, given) for same in faults.values())) from None

    @classmethod
    def _explain(cls, faults: list[ErrorDetails], given: Mapping[str, Any]) -> str:
        """A value that fits no member of a union has one fault for each."""
        reasons = [fault["msg"].removeprefix("Value error, ") for fault in faults]
        if not faults[0]["loc"]:
            return reasons[0]
        name = str(faults[0]["loc"][0])
        if name not in cls.model_fields:
            return f"{name}: unknown option; {suggest(name, cls.model_fields)}"
        if name not in given:
            return f"{name}: missing. {cls.meaning(name)}"
        if faults[0]["type"] == "value_error":
            return f"{name}: {reasons[0]}"
        wanted = dict.fromkeys(map(_wanted, faults))
        return f"{name}: should be {' or '.join(wanted)}, not {_SHORT.repr(given[name])}"


@cache
def _docstrings(options: type) -> dict[str, str]:
    found = {}
    match ast.parse(inspect.getsource(options)).body:
        case [ast.ClassDef(body=body)]:
            for pair in pairwise(body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


def _wanted(fault: ErrorDetails) -> str:
    """What follows "should be"."""
    limits = fault.get("ctx", {})
    given = fault["input"]
    kind = "text" if isinstance(given, str) else "a table" if isinstance(given, dict) else "a list"
    if limits.get("min_length") == 1:
        return f"{kind} that is not empty"
    for bound, words in (("min_length", "at least"), ("max_length", "at most")):
        if bound in limits:
            return f"{kind} of {words} {limits[bound]} {'characters' if kind == 'text' else 'items'}"
    return re.sub(r"^\w+ should (be )?|valid ", "", fault["msg"]).replace("a integer", "an integer")


def suggest(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else f"the choices are {', '.join(known) or 'none'}"


def as_list(value: str | list[str] | None) -> list[str]:
    return [] if value is None else [value] if isinstance(value, str) else value
