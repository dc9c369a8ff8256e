"""Read and check a config file."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import platformdirs
from pydantic import model_validator

from fitd.config_text import read_tables, with_mend
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.models.base import Model
from fitd.options import OptionError, Options, Seconds, as_list, suggest
from fitd.socket_options import TCP, Input, Listening, Output, anchored, is_loopback
from fitd_client.endpoints import DEFAULT_OUTPUT, own_control_path

__all__ = ["Config", "Input", "Listening", "Metrics", "Output", "State", "load_config"]

Section = TypeVar("Section")

_SECTIONS = ("input", "output", "control", "state", "metrics", "limits", "fit")
_MAX_SOCKET_PATH = 107  # bytes


class State(Options):
    dir: str | None = None
    """The folder for checkpoints. Unset: this file's own, in the service's or user's state folder."""
    every: Seconds = 5.0
    """The time between checkpoints."""
    enabled: bool = True
    """Save checkpoints, and read the last one at the start."""


class Metrics(Options):
    bind: str | None = None
    """Where to serve Prometheus metrics, such as "127.0.0.1:9464". Unset: nowhere."""
    insecure: bool = False
    """Allow listening beyond this machine."""

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.bind is None:
            return self
        if not (
            (tcp := TCP.fullmatch(f"tcp://{self.bind}")) and "/" not in tcp[1] and 0 < int(tcp[2]) < 65536
        ):
            raise ValueError(f'bind: give a host and a port such as "127.0.0.1:9464", not {self.bind!r}')
        if not (is_loopback(tcp[1]) or self.insecure):
            raise ValueError(
                f"bind: {self.bind} is open to other machines; use 127.0.0.1, or set insecure = true"
            )
        return self


@dataclass(frozen=True)
class Config:
    path: Path
    inputs: dict[str, Input]
    output: Output
    control: Listening
    state: State
    metrics: Metrics
    limits: Limits
    fits: dict[str, Model]

    @property
    def state_folder(self) -> Path:
        if self.state.dir:
            return self.path.parent / Path(self.state.dir).expanduser()
        base = os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_dir("fitd")
        return Path(base, f"{self.path.stem}-{hashlib.sha256(bytes(self.path)).hexdigest()[:8]}")

    def fits_of(self, input_name: str) -> dict[str, Model]:
        return {
            name: fit
            for name, fit in self.fits.items()
            if fit.input is None or input_name in as_list(fit.input)
        }

    def describe(self) -> str:
        lines = [f"{self.path} is valid."]
        lines += [f"input {name}: {i.socket}, {i.format}, {i.describe()}" for name, i in self.inputs.items()]
        for name, fit in self.fits.items():
            topics = f"topics that start with {fit.topic!r}" if fit.topic else "all topics"
            joined = "".join(f", joined with {topic!r}" for topic in fit.joined_topics)
            lines.append(f"fit {name}: {fit.model}, {fit.describe_window()}, on {topics}{joined}")
        control = ", ".join(self.control.bind) + self.control.describe_keys()
        state = f"every {self.state.every:g}s in {self.state_folder}" if self.state.enabled else "off"
        lines += [
            f"output: {self.output.describe()}",
            f"control: {control}",
        ]
        lines += [f"metrics: http://{self.metrics.bind}/metrics"] * bool(self.metrics.bind)
        return "\n".join([*lines, f"checkpoints: {state}"])


def load_config(path: Path) -> Config:
    """Raises OptionError with every fault that it finds."""
    path = path.absolute()
    tables = read_tables(path)
    faults = [
        f"[{name}] unknown section; {suggest(name, _SECTIONS)}" for name in tables if name not in _SECTIONS
    ]

    def section(name: str, parse: Callable[[Any], Section], table: Any) -> Any:
        try:
            return parse(anchored(table, path.parent))
        except OptionError as error:
            faults.extend(f"[{name}] {with_mend(fault, table)}" for fault in str(error).splitlines())

    def named(kind: str, parse: Callable[[Any], Section]) -> dict[str, Section]:
        group = tables.get(kind)
        if not (
            group and isinstance(group, dict) and all(isinstance(table, dict) for table in group.values())
        ):
            faults.append(f"[{kind}] needs at least one table with a name of its own, as in [{kind}.oven]")
            return {}
        faults.extend(
            f"[{kind}.{n!r}] use letters, digits, _, - and . in a name" for n in group if not _is_name(n)
        )
        return {name: section(f"{kind}.{name}", parse, table) for name, table in group.items()}

    config = Config(
        path=path,
        inputs=named("input", Input.parse),
        output=section("output", Output.parse, _or_bound(tables.get("output", {}), DEFAULT_OUTPUT)),
        control=section(
            "control", Listening.parse, _or_bound(tables.get("control", {}), f"ipc://{own_control_path()}")
        ),
        state=section("state", State.parse, tables.get("state", {})),
        metrics=section("metrics", Metrics.parse, tables.get("metrics", {})),
        limits=section("limits", Limits.parse, tables.get("limits", {})),
        fits=named("fit", parse_fit),
    )
    if faults := faults or _conflicts(config):
        raise OptionError("\n  ".join([f"{path} has {len(faults)} fault{'s' * (len(faults) > 1)}:", *faults]))
    return config


def _conflicts(config: Config) -> list[str]:
    faults = []
    for name, fit in config.fits.items():
        for unknown in set(as_list(fit.input)) - set(config.inputs):
            faults.append(f"[fit.{name}] input: there is no {unknown!r}; {suggest(unknown, config.inputs)}")
        if fit.design().needs_rows and not fit.window:
            faults.append(f"[fit.{name}] window: missing; this fit keeps its samples, so say how many")
        if fit.window and fit.window.unit == "samples" and (fit.design().needs_rows or not fit.tumbling):
            if fit.window.amount > config.limits.max_window_samples:
                faults.append(f"[fit.{name}] window: shorten it, or raise max_window_samples under [limits]")
    sockets = {f"input.{name}": i for name, i in config.inputs.items()} | {
        "output": config.output,
        "control": config.control,
    }
    bound: dict[str, str] = {}
    for name, socket in sockets.items():
        for endpoint in socket.bind:
            if endpoint in bound:
                faults.append(f"[{name}] bind: [{bound[endpoint]}] binds {endpoint} too; give each its own")
            bound[endpoint] = name
        for endpoint in [*socket.bind, *getattr(socket, "connect", ())]:
            if endpoint.startswith("ipc://") and len(os.fsencode(endpoint[6:])) > _MAX_SOCKET_PATH:
                faults.append(f"[{name}] {endpoint} is over {_MAX_SOCKET_PATH} bytes; choose a shorter path")
    return faults


def _or_bound(table: Any, endpoint: str) -> Any:
    is_unplaced = isinstance(table, dict) and not table.get("bind") and not table.get("connect")
    return {**table, "bind": endpoint} if is_unplaced else table


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+", name))
