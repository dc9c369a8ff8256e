"""The results of `fitd fit` for a reader."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from rich.cells import cell_len

from fitd.cli.text import counted, duration, estimate, number, printable
from fitd.offline.feed import Clock, FileFeed
from fitd.options import as_list
from fitd_client.parameters import parameters

Row = dict[str, str]

_DIGITS = 10
_SHAPE = ("degree", "normal", "d", "direction", "centroid", "endpoints", "smoothing", "edf", "value", "rate")
_QUALITY = ("residual_std", "rms", "noise", "r2", "condition", "aic", "bic")
_BRIEF = ("degree", "residual_std", "rms", "noise", "r2")
_LEFT = ("key", "status", "events", "term", "state")
_TROUBLE = {
    "undetermined": "The samples don't fix every parameter, so this is one answer of many.",
    "held": "The newest samples no longer fix every parameter, so the last estimate is kept.",
}


def moment(seconds: float | None, clock: Clock) -> str:
    if seconds is None or clock != "dates":
        return number(seconds, 13)
    date = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    return date.isoformat(" ", "milliseconds" if date.microsecond else "seconds")


def own_ys(feed: FileFeed, key: str) -> list[str]:
    """The one of several y that a key is for, or else all."""
    ys = as_list(getattr(feed.model, "y", None))
    return sorted((y for y in ys if f"/{key}".endswith(f"/{y}")), key=len)[-1:] or ys


def title(feed: FileFeed, key: str = "") -> str:
    model, shown = feed.model, own_ys(feed, key)
    subject = shown or as_list(getattr(model, "points", None) or getattr(model, "ranges", None))
    names = [name for name in (feed.name * (feed.name != "fit"), key * ([key] != shown)) if name]
    what = f"{getattr(model, 'formula', model.model)} fit of {', '.join(subject)}"
    window = model.describe_window().replace("all so far", "")
    return printable(f"{' '.join(names)}{': ' * bool(names)}{what}{', ' * bool(window)}{window}")


def in_full(feed: FileFeed, result: Mapping[str, Any]) -> Iterator[str]:
    count = counted(result["n"], "point" if "lines" in result else "sample")
    notes = [result["status"], count, *result["events"]]
    yield f"{title(feed, result['key'])} ({', '.join(notes)})"
    if result["status"] in _TROUBLE:
        yield _TROUBLE[result["status"]]
    rows = [_line(line) for line in result.get("lines", ())] or [
        {"term": printable(name), "coef": number(value, _DIGITS), "± stderr": number(stderr, 3)}
        for name, value, stderr in parameters(result)
    ]
    if rows:
        yield from ["", *(f"  {line}" for line in aligned(list(rows[0]), lambda: rows))]
    if facts := dict(_facts(feed, result)):
        width = max(map(len, facts))
        yield from ["", *(f"  {name:{width}}  {text}" for name, text in facts.items())]


def _facts(feed: FileFeed, result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    clock = feed.clock if feed.model.design().timed else "seconds"
    shown = {name.removesuffix(" x") for name, _, _ in parameters(result)}
    if result.get("origin"):
        unit = " in seconds" * (clock == "dates")
        yield "origin", f"{moment(result['origin'], clock)} (x counts from here{unit})"
    if result.get("x_range"):
        yield "x_range", " to ".join(moment(x, clock) for x in result["x_range"])
    if result.get("breaks"):
        yield "pieces", f"{len(result['breaks']) - 1:,}"
    for name in (*_SHAPE, "amplitude", "phase", *_QUALITY):
        if result.get(name) is not None and name not in shown:
            yield name, number(result[name], _DIGITS if name == "r2" else 6)
    if feed.model.is_fading and result.get("n_eff"):
        yield "n_eff", number(result["n_eff"])
    yield from _alert(result).items()


def _alert(result: Mapping[str, Any]) -> Row:
    if "alerting" not in result:
        return {}
    wait = result["time_to_limit"]
    return {
        "time_to_limit": "-" if wait is None else duration(wait),
        "alerting": "yes" if result["alerting"] else "no",
    }


def _line(line: Mapping[str, Any]) -> Row:
    cells = {"id": str(line["id"]), "state": line["state"], "n": str(line["n"])}
    cells |= {name: estimate(value, stderr) for name, value, stderr in parameters(line)}
    start, end = line["endpoints"]
    ends = {name: "({:.3f}, {:.3f})".format(*point) for name, point in (("from", start), ("to", end))}
    return cells | {"length": f"{math.dist(start, end):.3f}", **ends}


def row(feed: FileFeed, result: Mapping[str, Any]) -> Row:
    cells = {"key": printable(result["key"])} if result["key"] else {}
    if "window_start" in result:
        cells["from"] = moment(result["window_start"], feed.clock)
    elif feed.model.has_series:
        cells["row" if feed.clock == "rows" else "t"] = moment(result["t"], feed.clock)
    cells |= {"status": result["status"], "n": f"{result['n']:,}"}
    if result.get("origin") and not (feed.model.every and result["origin"] == result["t"]):
        cells["origin"] = moment(result["origin"], feed.clock if feed.model.design().timed else "seconds")
    found = parameters(result)
    for name, value, stderr in found:
        cells[f"[{printable(name)}]" if feed.model.is_linear else printable(name)] = estimate(value, stderr)
    if "lines" in result:
        cells["lines"] = str(len(result["lines"]))
    for name in (*(() if found else ("normal", "d", "direction", "value", "rate")), *_BRIEF):
        if result.get(name) is not None:
            cells[name] = number(result[name], 3 if name in ("residual_std", "rms", "noise") else 6)
    return cells | _alert(result) | ({"events": " ".join(result["events"])} if result["events"] else {})


def aligned(columns: list[str], rows: Callable[[], Iterable[Row]]) -> Iterator[str]:
    """The rows are gone through twice: to measure, and to print."""
    widths = {name: cell_len(name) for name in columns}
    for cells in rows():
        for name, text in cells.items():
            widths[name] = max(widths[name], cell_len(text))

    def line(cells: Row) -> str:
        texts = (
            (name, text := cells.get(name, ""), " " * (width - cell_len(text)))
            for name, width in widths.items()
        )
        return "  ".join(text + gap if name in _LEFT else gap + text for name, text, gap in texts).rstrip()

    yield line({name: name for name in columns})
    yield from map(line, rows())
