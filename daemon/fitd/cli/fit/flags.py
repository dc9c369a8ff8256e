"""A flag for each option of a fit, made from the option's one declaration."""

import argparse
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from fitd.models import MODELS
from fitd.models.base import Model
from fitd.offline.columns import as_flag
from fitd.options import OptionError
from fitd.samples.options import SampleOptions
from fitd.windows.options import WindowOptions

Flags = dict[str, Any]  # by option: a switch's state, or the text of each use

_PREFIX = "option "  # in the parsed arguments
_MAPS = {
    "start": "a=1,b=0.5",
    "alert": "above=100,within=1h",
    "join": "ref.topic=lab,ref.within=30min",
}
_OWN_HELP = {
    "model": f"One of {', '.join(MODELS)}. Unset: the first that has the options given.",
    "topic": "The topic of a table's rows. Of a recording, read the topics that start with this.",
    "time": 'The time column; give several to join them. For a recording, a field or "arrival".',
}
_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", re.DOTALL)


def add_fit_flags(parser: argparse.ArgumentParser, with_help: bool) -> None:
    groups = {
        title: parser.add_argument_group(title) for title in ("the model", "samples", "the window", "results")
    }
    declared: dict[str, dict[str, FieldInfo]] = {"model": {}, "x": {}, "y": {}}
    for kind, model in MODELS.items():
        for name, field in model.model_fields.items():
            declared.setdefault(name, {})[kind] = field
    for name, fields in declared.items():
        flag = as_flag(name)
        text = (_OWN_HELP.get(name) or _help(name, fields)).replace("%", "%%") if with_help else None
        add = groups[_group(name)].add_argument
        if all(field.annotation is bool for field in fields.values()):
            add(flag, dest=_PREFIX + name, action=argparse.BooleanOptionalAction, help=text)
        else:
            add(flag, dest=_PREFIX + name, action="append", metavar=_metavar(name, fields), help=text)


def _group(name: str) -> str:
    if name in SampleOptions.model_fields:
        return "samples"
    if name in WindowOptions.model_fields:
        return "the window"
    return "results" if name in Model.model_fields and name != "model" else "the model"


def _help(name: str, fields: Mapping[str, FieldInfo]) -> str:
    meanings: dict[str, list[str]] = {}
    for kind, field in fields.items():
        meaning = MODELS[kind].meaning(name)
        has_default = type(field.default) in (int, str) and "Unset" not in meaning
        text = f"{meaning}{f' Default: {field.default}.' * has_default}"
        meanings.setdefault(text, []).append(kind)
    is_for_all = len(fields) == len(MODELS)
    return " ".join(
        text if is_for_all and not i else f"[{', '.join(kinds)}] {text}"
        for i, (text, kinds) in enumerate(meanings.items())
    )


def _metavar(name: str, fields: Mapping[str, FieldInfo]) -> str:
    annotation = next(iter(fields.values())).annotation
    kinds = [annotation] if get_origin(annotation) is Literal else get_args(annotation)
    kinds = [kind for kind in kinds if kind is not type(None)]
    if len(kinds) == 1 and get_origin(kinds[0]) is Literal:
        return "|".join(map(str, get_args(kinds[0])))
    return _MAPS.get(name, name.upper())


def attach_negatives(arguments: list[str]) -> list[str]:
    """argparse takes -1e3 and -1,1 for flags, unless they follow an equals sign."""
    joined: list[str] = []
    for text in arguments:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\.?\d", text):
            joined[-1] += f"={text}"
        else:
            joined.append(text)
    return joined


def given_flags(args: argparse.Namespace) -> Flags:
    return {
        name.removeprefix(_PREFIX): value
        for name, value in vars(args).items()
        if name.startswith(_PREFIX) and value is not None
    }


def to_options(flags: Flags, kind: str, is_column: Callable[[str], object] = lambda text: False) -> Flags:
    """The values as TOML would give them. Of the ways to read a text, the option's type picks one."""
    fields = MODELS[kind].model_fields if kind in MODELS else {}
    options: Flags = {}
    for name, texts in flags.items():
        if fields and name not in fields:
            owners = ", ".join(other for other, model in MODELS.items() if name in model.model_fields)
            raise OptionError(f"{as_flag(name)} is no option of the model {kind}, but of {owners}")
        if isinstance(texts, bool):
            options[name] = texts
        elif name in _MAPS:
            options[name] = to_map(name, texts)
        elif name == "time":
            columns = to_items(texts, is_column)
            options[name] = columns if len(columns) > 1 else texts[0]
        else:
            readings = list(_readings(texts, is_column))
            options[name] = next((each for each in readings if _suits(fields.get(name), each)), readings[0])
    return options


def to_items(texts: list[str], is_column: Callable[[str], object]) -> list[str]:
    return [item for text in texts for item in ([text] if is_column(text) else _split(text))]


def to_map(name: str, texts: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        if isinstance(table := _toml(text), dict):
            found |= table
            continue
        for item in _split(text):
            path, is_pair, value = (part.strip() for part in item.partition("="))
            outer, _, key = path.rpartition(".")
            place = found.setdefault(outer, {}) if outer else found
            if not (is_pair and isinstance(place, dict)):
                raise ValueError(f"--{name}: write it as in {_MAPS[name]}, not {text!r}")
            place[key] = value if key in ("topic", "time") else _number(value)
    return found


def _readings(texts: list[str], is_column: Callable[[str], object]) -> Iterator[Any]:
    if len(texts) == 1 and isinstance(array := _toml(texts[0]), list):
        yield array
    items = to_items(texts, is_column)
    if len(items) == 1:
        yield from (_number(items[0]), items[0])
    yield from (list(map(_number, items)), items)
    if len(texts) == 1:
        yield texts[0]


def _suits(field: FieldInfo | None, value: Any) -> bool:
    if field is None:
        return False
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    try:
        TypeAdapter(annotation, config=ConfigDict(strict=True)).validate_python(value)
    except ValidationError:
        return False
    return True


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def _number(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _toml(text: str) -> Any:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
