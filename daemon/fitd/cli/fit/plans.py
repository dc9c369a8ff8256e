"""From the flags of `fitd fit` to the fits and the files that they read."""

import argparse
import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

from fitd.cli.fit.flags import Flags, given_flags, to_items, to_map, to_options
from fitd.cli.read_flags import read_options
from fitd.files import Table
from fitd.files.stream import STANDARD_INPUT
from fitd.models import MODELS
from fitd.offline.choices import Plan, choose_model, make_plan
from fitd.offline.columns import as_flag
from fitd.offline.files import File, name_files
from fitd.offline.setup import Setup, within


def plan_fits(args: argparse.Namespace, setup: Setup) -> tuple[dict[str, Plan], list[File]]:
    """Flags override a config's options."""
    flags = given_flags(args)
    topic = flags.pop("topic", [None])[-1]
    joins = (
        [to_map("join", flags["join"])]
        if "join" in flags
        else [fit.get("join") for fit in setup.fits.values()]
    )
    joined = {str(join.get("topic")) for group in _maps(joins) for join in _maps(group.values())}
    prefixes = {str(fit.get("topic", "")) for fit in setup.fits.values()}
    files = name_files(args.files, topic or max(prefixes, key=len), joined, read_options(args))
    if args.workers or args.scheduler:
        _refuse_pipes(files)
    if not (own := [file for file in files if file.topic not in joined or file.is_recording]):
        raise ValueError("every file is a joined one: add the file to fit")
    if len(prefixes) > 1 and topic is None and any(not (f.is_recording or f.has_own_topic) for f in own):
        raise ValueError(
            f"the fits read different topics ({', '.join(map(repr, sorted(prefixes)))}): "
            "give the table's with --topic, or choose a fit with --fit"
        )
    tables = [file for file in own if not file.is_recording]
    table = tables[0].peek() if tables else None
    plans = {}
    for name, written in setup.fits.items():
        if topic is not None and len(tables) < len(own):
            written = {**written, "topic": max(topic, str(written.get("topic", "")), key=len)}
        plan = partial(_plan, flags, table, not args.config)
        plans[name] = within(f"{args.config}: [fit.{name}]" if args.config else "", plan, written)
    if len(tables) == len(own):
        reading = {n: p for n, p in plans.items() if any(f.topic.startswith(p.model.topic) for f in own)}
        plans = plans if args.fit else reading or plans
    return plans, files


def _refuse_pipes(files: list[File]) -> None:
    for file in files:
        if file.path == STANDARD_INPUT or not file.path.is_file():
            name = "standard input" if file.path == STANDARD_INPUT else f"{file.path}, which is no plain file"
            raise ValueError(f"workers can't read {name}: give files, or leave out --workers and --scheduler")


def _maps(values: Any) -> Iterator[dict[str, Any]]:
    return (value for value in values if isinstance(value, dict))


def _plan(flags: Flags, table: Table | None, may_choose: bool, written: dict[str, Any]) -> Plan:
    is_column = table.resolve if table else lambda text: None
    if table and "x" in flags and ".." not in "".join(flags.get("y", ())):
        flags = {**flags, "x": _spelt_out(to_items(flags["x"], is_column), table)}
    chosen = {}
    if may_choose and "model" not in flags:
        chosen["model"] = choose_model(flags, len(to_items(flags.get("x", []), is_column)) > 1)
    kind = str(chosen.get("model") or flags.get("model", [written.get("model")])[-1])
    given = {**written, **chosen, **to_options(flags, kind, is_column)}
    plan = make_plan(given, table, may_choose and kind in MODELS)
    plan.chosen = chosen | plan.chosen
    return plan


def _spelt_out(names: list[str], table: Table) -> list[str]:
    """Against one y, a range of columns means several inputs, and not a batch of one."""
    is_range = {name: ".." in name and table.resolve(name) for name in names}
    return [each for name in names for each in (table.require(name, "--x") if is_range[name] else [name])]


def as_flags(options: dict[str, Any]) -> str:
    return " ".join(
        f"{as_flag(name)} {shlex.quote(str(item))}"
        for name, value in options.items()
        for item in (value if isinstance(value, list) else [value])
    )
