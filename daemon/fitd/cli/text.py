"""Values as short text that is safe to show in a terminal."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

_SPANS = (("d", 86400), ("h", 3600), ("min", 60))


def printable(text: object) -> str:
    """Spell out control characters, which a topic could use to drive the terminal or forge a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def warn(message: str) -> None:
    print("fitd:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def json_line(fields: Mapping[str, Any]) -> str:
    return json.dumps(dict(fields), default=str)


def duration(seconds: float) -> str:
    for unit, size in _SPANS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 2 else f"{seconds:.1f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: object, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{', '.join(number(item, digits) for item in value)}]"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "-" if value is None else printable(value)


def estimate(value: float | None, stderr: float | None) -> str:
    """The value down to the second digit of its standard error."""
    if not value or not stderr or stderr < abs(value) * 1e-12:  # an exact fit has only rounding error
        return number(value)
    place = math.floor(math.log10(stderr)) - 1
    if -6 <= place <= 0 and abs(value) < 1e10:
        return f"{value:.{-place}f} ± {stderr:.{-place}f}"
    digits = math.floor(math.log10(abs(value))) - place + 1
    return f"{number(value, max(digits, 2))} ± {stderr:.2g}"
