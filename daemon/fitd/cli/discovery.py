"""Take the other end of a socket that the daemon's status describes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_TCP = re.compile(r"tcp://(.+):([^:]+)")
_LOOPBACK_OF_WILDCARD = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class End(NamedTuple):
    connect: str | None = None
    bind: str | None = None
    server_key: str | bytes | None = None


def other_end(socket: Mapping[str, Any], control_endpoint: str | None) -> End:
    """One endpoint only, as a second would double every message."""
    server_key = _server_key(socket)
    if not socket["bind"]:
        return End(bind=socket["connect"][0], server_key=server_key)
    control = _TCP.fullmatch(control_endpoint or "")
    # A daemon that is reached over TCP may be on another host, where only its TCP sockets are of use.
    endpoint = min(socket["bind"], key=lambda bound: bool(control) != bound.startswith("tcp://"))
    if (bound := _TCP.fullmatch(endpoint)) and bound[1] in _LOOPBACK_OF_WILDCARD:
        endpoint = f"tcp://{control[1] if control else _LOOPBACK_OF_WILDCARD[bound[1]]}:{bound[2]}"
    return End(connect=endpoint, server_key=server_key)


def _server_key(socket: Mapping[str, Any]) -> bytes | None:
    if not (curve := socket.get("curve")):
        return None
    if curve["role"] != "server":
        raise ValueError("that socket of the daemon has a server_key, so it talks to that server alone")
    return str(curve["public_key"]).encode()
