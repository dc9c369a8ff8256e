"""Results as InfluxDB line protocol: `measurement,tag=text field=value nanoseconds`."""

import re
import time
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote

# Earlier times are taken for a count from some start, such as a boot. Later ones overflow 64 bits of nanoseconds.
_EPOCH_SECONDS = (1e9, 9e9)
_WITHOUT_NEWS = ("stale", "paused", "removed")
_TAGS = ("fit", "key", "model")
_NOT_FIELDS = {*_TAGS, "v", "run", "seq", "id", "names", "cov", "local", "lines"}
_SPLINE_PIECES = {"breaks", "coef"}  # they grow with the window
_LOOKS_ENCODED = re.compile("%(?=[0-9a-fA-F]{2})")


def points(result: Mapping[str, Any]) -> Iterator[str]:
    """One line for the result, then one for each confirmed edge."""
    tags = "".join(f",{name}={_tag(result[name])}" for name in _TAGS if result[name])  # a tag can't be empty
    stamp = _nanoseconds(result["t"])
    if result["status"] in _WITHOUT_NEWS:
        # It has the time of the last fresh result, which a point at that very time would overwrite.
        yield f"fitd{tags} {_fields({name: result[name] for name in ('status', 'ok')})} {stamp + 1}"
        return
    shown = {**result, "events": " ".join(result["events"]) or None}
    if result["model"] == "spline":
        shown = {name: value for name, value in shown.items() if name not in _SPLINE_PIECES}
    yield f"fitd{tags} {_fields(shown)} {stamp}"
    for line in result.get("lines") or ():
        if line["state"] != "tentative":  # each id is a new series, and most of these don't last
            yield f"fitd_lines{tags},id={line['id']} {_fields(line)} {stamp}"


def _nanoseconds(t: float | None) -> int:
    if t is not None and _EPOCH_SECONDS[0] <= t < _EPOCH_SECONDS[1]:
        return int(Decimal(repr(t)).scaleb(9))
    return time.time_ns()


def _tag(text: str) -> str:
    """A tag has no escape for a line end, and parsers differ on backslashes. Those are encoded as in a URL."""
    text = _LOOKS_ENCODED.sub("%25", text)
    text = "".join(char if char.isprintable() and char != "\\" else quote(char) for char in text)
    return re.sub("[ ,=]", r"\\\g<0>", text)


def _fields(values: Mapping[str, Any]) -> str:
    return ",".join(
        field for name in values if name not in _NOT_FIELDS for field in _flat(name, values[name])
    )


def _flat(name: str, value: object) -> Iterator[str]:
    """Every number is a float, as a field may never change its type. There is no way to write nil."""
    if isinstance(value, bool):
        yield f"{name}={str(value).lower()}"
    elif isinstance(value, int | float):
        yield f"{name}={value!r}"
    elif isinstance(value, str):  # only the daemon's own words, such as a status
        yield f'{name}="{value}"'
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flat(f"{name}_{index}", item)
