"""Write options.md from the options' declarations: `python docs/make_options.py`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from fitd.config import Input, Listening, Metrics, Output, State
from fitd.limits import Bytes, Limits
from fitd.models import MODELS
from fitd.models.alert import Alert
from fitd.models.base import Model
from fitd.models.penalty import WithPenalty
from fitd.options import Options, Seconds, Span, SpanOption
from fitd.samples.options import Join, SampleOptions
from fitd.socket_options import AllowedKeys, Endpoints, PublicKey, SecretKey
from fitd.windows.options import WindowOptions

PAGE = Path(__file__).with_name("options.md")

_OPENING = """\
# Options

<!-- Written by make_options.py from the options' declarations. Edit those, and run it again. -->

Every option of a [config file](configuration.md). Those of a fit are also the keywords of [`fitd.Fit`](fit.md).

| Type | Written as |
|---|---|
| duration | `"250ms"`, in `us`, `ms`, `s`, `min`, `h` or `d`; or a number of seconds |
| span | a number of samples, a duration in quotes or `"5 messages"`, as far as the option allows |
| size | a number of bytes, `"512MB"` or `"2GiB"` |
| endpoints | `"tcp://HOST:PORT"` or `"ipc://PATH"`, or a list |
| path | text, from the config's folder |

Text that names a field may also be a [path in a message](configuration.md#which-samples) or an
[expression](expressions.md).
"""
_ALIASES: list[tuple[Any, str]] = [
    (Seconds, "duration"),
    (SpanOption, "span"),
    (Bytes, "size"),
    (Endpoints, "endpoints"),
    (SecretKey, "path"),
    (PublicKey, "path"),
    (AllowedKeys, "path or list"),
]
_PLAIN = {str: "text", float: "number", int: "integer", bool: "boolean", dict: "table"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def page() -> str:
    return "\n".join([_OPENING, *_sections()])


def _sections() -> Iterator[str]:
    yield "## Sections\n"
    yield _table("`[input.NAME]`", Input, [Listening], "Also the options of [every socket](#every-socket).")
    yield _table("`[output]`", Output, [Listening], "Also the options of [every socket](#every-socket).")
    yield _table(
        "Every socket", Listening, [], "For inputs, `[output]` and `[control]`. See [security](security.md)."
    )
    yield _table("`[state]`", State, [], "See [checkpoints](operations.md#checkpoints).")
    yield _table("`[metrics]`", Metrics, [], "See [metrics](operations.md#metrics).")
    yield _table("`[limits]`", Limits, [], "See [limits](operations.md#limits).")
    yield "## Every fit\n"
    yield _table("Model and results", Model, [SampleOptions, WindowOptions], "These go in `[fit.NAME]`.")
    yield _table("Samples", SampleOptions, [], "See [which samples](configuration.md#which-samples).")
    yield _table("Window", WindowOptions, [], "See [windows](configuration.md#windows).")
    yield _table("`join.NAME`", Join, [], "See [expressions and joins](expressions.md).")
    yield _table("`alert`", Alert, [], "See [alerts](models.md#alerts-and-changes).")
    yield "## Each model\n"
    for name, model in MODELS.items():
        if issubclass(model, WithPenalty):
            yield _table(
                f"`{name}`", model, [WithPenalty], "Also those of [linear regressions](#linear-regressions)."
            )
        else:
            yield _table(f"`{name}`", model, [Model])
    yield _table(
        "Linear regressions", WithPenalty, [Model], "See [models](models.md) and [losses](losses.md)."
    )


def _table(title: str, options: type[Options], shown: Iterable[type[Options]], note: str = "") -> str:
    """Without the options that are the same in a table that is `shown` elsewhere."""
    elsewhere = {_row(other, name) for other in shown for name in other.model_fields}
    fields = sorted(options.model_fields.items(), key=lambda field: not field[1].is_required())
    rows = [row for name, _ in fields if (row := _row(options, name)) not in elsewhere]
    table = "\n".join(["| Option | Type | Default | Meaning |", "|---|---|---|---|", *rows])
    return "\n\n".join(filter(None, [f"### {title}", note, table])) + "\n"


def _row(options: type[Options], name: str) -> str:
    field, meaning = options.model_fields[name], options.meaning(name)
    if not meaning:
        raise ValueError(f"the option {name} needs a docstring")
    kind = _kind(field.rebuild_annotation())
    return f"| `{name}` | {kind} | {_default(field, kind)} | {' '.join(meaning.split())} |"


def _default(field: FieldInfo, kind: str) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if not value and not isinstance(value, int | float):
        return ""
    if isinstance(value, Span):
        value = int(value.amount) if value.unit == "samples" else str(value)
    elif kind == "duration":
        value = f"{value:g}s"
    elif kind == "size":
        value = f"{value / 2**30:g}GiB" if value >= 2**30 else f"{value / 2**20:g}MiB"
    return f"`{json.dumps(value)}`"


def _kind(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        alias = (name for alias, name in _ALIASES if get_args(alias)[-1] in parts[1:])
        return next(alias, None) or f"{_kind(parts[0])} {_bounds(parts[1:])}".strip()
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_kind(part) for part in parts if part is not NoneType))
    if origin is Literal:
        return ", ".join(f"`{json.dumps(part)}`" for part in parts)
    if origin is list:
        return "list"
    return "table" if issubclass(origin or annotation, Options) else _PLAIN[origin or annotation]


def _bounds(notes: Iterable[Any]) -> str:
    limits = [limit for note in notes for limit in getattr(note, "metadata", [note])]
    return ", ".join(
        f"{sign} {getattr(limit, name):g}"
        for limit in limits
        for name, sign in _BOUNDS.items()
        if hasattr(limit, name)
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
