"""The options of the daemon's sockets. Keys are held by value, so a changed file makes them unequal."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from fitd.options import Options
from fitd.samples.options import Name
from fitd.samples.values import numeric_dtype
from fitd_client.keys import KeyPair, read_pair, read_public

TCP = re.compile(r"tcp://(\S+):(\d{1,5})")
_KEY_FILES = ("secret_key", "server_key", "allow")


def _path(given: object) -> str:
    if not isinstance(given, str):
        raise ValueError("give the path of a key file, in quotes")
    return given


def _read_allowed(given: object) -> frozenset[bytes]:
    files: list[str] = []
    for path in map(_path, given if isinstance(given, list) else [given]):
        try:
            inside = list(Path(path).iterdir()) if Path(path).is_dir() else None
        except OSError as error:
            raise ValueError(f"can't read the folder {path}: {error.strerror}") from None
        files += [path] if inside is None else [str(file) for file in inside if file.suffix == ".key"]
    if not files:
        raise ValueError("holds no key; list .key files, or a folder that has some")
    return frozenset(map(read_public, files))


SecretKey = Annotated[KeyPair | None, PlainValidator(lambda given: read_pair(_path(given)))]
PublicKey = Annotated[bytes | None, PlainValidator(lambda given: read_public(_path(given)))]
AllowedKeys = Annotated[frozenset[bytes], PlainValidator(_read_allowed)]


def _check_endpoints(endpoints: list[str]) -> list[str]:
    for endpoint in endpoints:
        tcp = TCP.fullmatch(endpoint)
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
    """Endpoints to listen on. Unset: none for an input, tcp://127.0.0.1:5556 for an output that doesn't
    connect, and for control an ipc socket for its owner alone."""
    insecure: bool = False
    """Allow listening beyond this machine with no keys, where anyone who can reach the port is let in."""
    secret_key: SecretKey = Field(default=None, exclude=True)
    """This socket's .key_secret file, which turns CURVE on."""
    allow: AllowedKeys = Field(default=frozenset(), exclude=True)
    """The .key files of the peers to let in, or folders of them."""
    server_key: PublicKey = Field(default=None, exclude=True)
    """In place of allow: the .key file of a peer that is the CURVE server."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.allow and self.server_key:
            raise ValueError("server_key: not with allow; a socket is the CURVE server or a client of one")
        if self.secret_key and not (self.allow or self.server_key):
            raise ValueError("allow: missing; list the .key files of the peers to let in")
        if not self.secret_key and (self.allow or self.server_key):
            raise ValueError("secret_key: missing; give this socket's .key_secret file, from `fitd keygen`")
        return self

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        for endpoint in () if self.secret_key or self.insecure else self.bind:
            if (tcp := TCP.fullmatch(endpoint)) and not is_loopback(tcp[1]):
                raise ValueError(
                    f"bind: {endpoint} is open to other machines; use 127.0.0.1, "
                    "give secret_key and allow, or set insecure = true"
                )
        return self

    @model_serializer(mode="wrap")
    def _with_public_key(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Any dump, as in `status`, says how to meet the socket, and holds no secret."""
        fields: dict[str, Any] = dump(self)
        if self.secret_key:
            role = "client" if self.server_key else "server"
            fields["curve"] = {"role": role, "public_key": self.secret_key.public.decode()}
        return fields

    def describe_keys(self) -> str:
        if self.allow:
            return f", CURVE server for {len(self.allow)} key{'s' * (len(self.allow) > 1)}"
        return ", CURVE client" if self.server_key else ""


class Output(Listening):
    connect: Endpoints = []  # noqa: RUF012
    """Endpoints to dial."""

    @model_validator(mode="after")
    def _check_dialling(self) -> Self:
        if any(endpoint.startswith("tcp://*") for endpoint in self.connect):
            raise ValueError("connect: * is no address to dial; name the host, or use bind")
        return self

    def describe(self) -> str:
        places = [*(f"binds {e}" for e in self.bind), *(f"connects to {e}" for e in self.connect)]
        return ", ".join(places) + self.describe_keys()


class Input(Output):
    socket: Literal["sub", "pull"] = "sub"
    """With "sub", a publisher drops messages if fitd falls far behind. With "pull", senders wait."""
    format: Literal["msgpack", "json", "raw"] = "msgpack"
    """How payloads are encoded."""
    framing: Literal["frames", "space"] = "frames"
    """With "space", a message is the one frame `topic payload`."""
    dtype: Annotated[str, AfterValidator(lambda name: numeric_dtype(name).str)] | None = None
    """The numpy type of the numbers in bare bytes, such as "float32" or ">i2"."""
    columns: list[Name] = []  # noqa: RUF012
    """The names of a raw payload's interleaved channels. Each payload holds whole rows."""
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


def anchored(table: Any, folder: Path) -> Any:
    """The table, with relative ipc paths and key files starting at the config's folder."""

    def anchor(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(name, item) for item in value]
        if isinstance(value, str) and name in _KEY_FILES and value:
            return value if value.startswith("/") else f"{folder}/{value}"
        if isinstance(value, str) and name in ("bind", "connect") and re.match("ipc://[^@]", value):
            return f"ipc://{folder / value[6:]}"
        return value

    return {name: anchor(name, value) for name, value in table.items()} if isinstance(table, dict) else table


def is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "lo") or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
