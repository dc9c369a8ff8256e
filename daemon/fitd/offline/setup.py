"""What a config file says that matters without a daemon: its fits, its inputs' formats and its limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from fitd.config import Input
from fitd.config_text import read_tables, with_mend
from fitd.files.recording import DECODING
from fitd.limits import Limits
from fitd.options import OptionError, suggest

Section = TypeVar("Section")


@dataclass
class Setup:
    fits: dict[str, dict[str, Any]] = field(default_factory=lambda: {"fit": {}})  # as written
    inputs: dict[str, dict[str, Any]] = field(default_factory=lambda: {"": {}})
    limits: Limits = field(default_factory=Limits)


def decoding(options: dict[str, Any]) -> Input:
    """An input that only decodes. Its endpoint is never opened."""
    return Input.parse(
        {name: options[name] for name in DECODING if name in options} | {"bind": "ipc://unused"}
    )


def load_setup(path: Path, chosen: Sequence[str]) -> Setup:
    tables = read_tables(path)
    fits, inputs = tables.get("fit", {}), tables.get("input", {"": {}})
    for kind, group in (("fit", fits), ("input", inputs)):
        if not (group and isinstance(group, dict) and all(isinstance(each, dict) for each in group.values())):
            raise OptionError(f"{path}: [{kind}] needs a table with a name of its own, as in [{kind}.oven]")
    for name in chosen:
        if name not in fits:
            raise OptionError(f"{path} has no fit {name!r}; {suggest(name, fits)}")
    return Setup(
        {name: fits[name] for name in chosen or fits},
        inputs,
        within(f"{path}: [limits]", Limits.parse, tables.get("limits", {})),
    )


def within(place: str, parse: Callable[[Any], Section], table: Any) -> Section:
    try:
        return parse(table)
    except OptionError as error:
        raise OptionError(
            "\n".join(f"{place} {with_mend(fault, table)}".strip() for fault in str(error).splitlines())
        ) from None
