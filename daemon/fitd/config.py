"""Read and check a config file."""

import hashlib
import ipaddress
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import platformdirs
from pydantic import AfterValidator, BeforeValidator, model_validator

from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.models.base import Model
from fitd.options import OptionError, Options, Seconds, as_list, suggest
from fitd.samples.options import Name
from fitd.samples.values import numeric_dtype
from fitd_client.endpoints import DEFAULT_OUTPUT, own_control_path

Section = TypeVar("Section")

_SECTIONS = ("input", "output", "control", "state", "metrics", "limits", "fit")
_TCP = re.compile(r"tcp://(\S+):(\d{1,5})")
_MAX_SOCKET_PATH = 107  # bytes


def _check_endpoints(endpoints: list[str]) -> list[str]:
    for endpoint in endpoints:
        tcp = _TCP.fullmatch(endpoint)
        if not (tcp and 0 < int(tcp[2]) < 65536) and not re.fullmatch("ipc://.+", endpoint):
            raise ValueError(
                f'{endpoint!r} is not an endpoint such as "tcp://127.0.0.1:5555" or "ipc://name.sock"'
            )
    return endpoints


Endpoints = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    AfterValidator(_check_endpoints),
]


class Listening(Options):
    bind: Endpoints = []  # noqa: RUF012 (pydantic copies defaults)
    """Endpoints to listen on."""
    insecure: bool = False
    """Allow listening beyond this machine, where anyone who can reach the port is let in."""

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        for endpoint in self.bind:
            if (tcp := _TCP.fullmatch(endpoint)) and not _is_loopback(tcp[1]) and not self.insecure:
                raise ValueError(
                    f"bind: {endpoint} is open to other machines; use 127.0.0.1, or set insecure = true"
                )
        return self


class Output(Listening):
    connect: Endpoints = []  # noqa: RUF012
    """Endpoints to dial."""

    @model_validator(mode="after")
    def _check_dialling(self) -> Self:
        if any(endpoint.startswith("tcp://*") for endpoint in self.connect):
            raise ValueError("connect: * is no address to dial; name the host, or use bind")
        return self

    def describe(self) -> str:
        return ", ".join([*(f"binds {e}" for e in self.bind), *(f"connects to {e}" for e in self.connect)])


class Input(Output):
    socket: Literal["sub", "pull"] = "sub"
    """With "pull", senders wait when fitd is behind, and nothing is lost."""
    format: Literal["msgpack", "json", "raw"] = "msgpack"
    """How payloads are encoded."""
    framing: Literal["frames", "space"] = "frames"
    """With "space", a message is the one frame `topic payload`."""
    dtype: Annotated[str, AfterValidator(lambda name: numeric_dtype(name).str)] | None = None
    """The type of the numbers in bare bytes, such as "float32"."""
    columns: list[Name] = []  # noqa: RUF012
    """The names of a raw payload's interleaved channels."""
    sequence: Name = "seq"
    """The field that numbers each topic's messages."""

    @model_validator(mode="after")
    def _check_input(self) -> Self:
        if not (self.bind or self.connect):
            raise ValueError(
                'connect: missing; give the sender\'s endpoint, such as "tcp://127.0.0.1:5555", or bind'
            )
        if self.format == "raw" and not (self.dtype and self.columns):
            raise ValueError(
                'format = "raw" needs dtype and columns, such as dtype = "float32" and columns = ["y"]'
            )
        if self.columns and self.format != "raw":
            raise ValueError('columns: only for format = "raw"; other payloads name their own fields')
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns: give each a name of its own")
        return self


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
            (tcp := _TCP.fullmatch(f"tcp://{self.bind}")) and "/" not in tcp[1] and 0 < int(tcp[2]) < 65536
        ):
            raise ValueError(f'bind: give a host and a port such as "127.0.0.1:9464", not {self.bind!r}')
        if not (_is_loopback(tcp[1]) or self.insecure):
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
        state = f"every {self.state.every:g}s in {self.state_folder}" if self.state.enabled else "off"
        lines += [f"output: {self.output.describe()}", f"control: {', '.join(self.control.bind)}"]
        lines += [f"metrics: http://{self.metrics.bind}/metrics"] * bool(self.metrics.bind)
        return "\n".join([*lines, f"checkpoints: {state}"])


def load_config(path: Path) -> Config:
    """Raises OptionError with every fault that it finds."""
    path = path.absolute()
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OptionError(f"{path} is not TOML in UTF-8: {error}") from None
    faults = [
        f"[{name}] unknown section; {suggest(name, _SECTIONS)}" for name in tables if name not in _SECTIONS
    ]

    def section(name: str, parse: Callable[[Any], Section], table: Any) -> Any:
        try:
            return parse(_anchored(table, path.parent))
        except OptionError as error:
            faults.extend(f"[{name}] {fault}" for fault in str(error).splitlines())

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


def _anchored(table: Any, folder: Path) -> Any:
    """The table, with relative ipc paths starting at the config's folder."""

    def anchor(value: Any) -> Any:
        if isinstance(value, str) and re.match("ipc://[^@]", value):
            return f"ipc://{folder / value[6:]}"
        return [anchor(item) for item in value] if isinstance(value, list) else value

    if not isinstance(table, dict):
        return table
    return {name: anchor(value) if name in ("bind", "connect") else value for name, value in table.items()}


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+", name))


def _is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "lo") or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
