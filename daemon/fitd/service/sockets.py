"""Open the daemon's sockets, without taking over what belongs to another program."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zmq

from fitd.service.curve import secured
from fitd.socket_options import Listening, Output
from fitd_client.endpoints import own_control_path

Socket = zmq.Socket[Any]


@contextmanager
def open_context() -> Iterator[zmq.Context[Socket]]:
    """For a whole process."""
    context: zmq.Context[Socket] = zmq.Context()
    context.linger = 0
    try:
        yield context
    finally:
        context.destroy()


@contextmanager
def attached(opened: Socket, options: Listening, section: str, private: bool = False) -> Iterator[Socket]:
    """Bind and connect a socket. A private ipc socket is for its owner alone."""
    with opened, secured(opened, options, section), ExitStack() as cleanup:
        opened.tcp_keepalive, opened.tcp_keepalive_idle, opened.tcp_keepalive_intvl = 1, 30, 10
        connect = options.connect if isinstance(options, Output) else []
        for endpoint in [*options.bind, *connect]:
            try:
                opened.ipv6 = "[" in endpoint
                if endpoint in connect:
                    opened.connect(endpoint)
                elif endpoint.startswith("ipc:///"):
                    cleanup.callback(_bind_path(opened, Path(endpoint[6:]), private).unlink, missing_ok=True)
                else:
                    opened.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
            except (zmq.ZMQError, OSError) as error:
                raise OSError(f"[{section}] can't use {endpoint}: {error.strerror or error}") from None
        yield opened


def _bind_path(opened: Socket, path: Path, private: bool) -> Path:
    if path == own_control_path():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.parent.lstat().st_uid != os.getuid():
            raise OSError("another user owns its folder; set bind under [control]")
    _check_free(path)
    umask = os.umask(0o177) if private else None
    try:
        opened.bind(f"ipc://{path}")
    finally:
        if umask is not None:
            os.umask(umask)
    return path


def _check_free(path: Path) -> None:
    """ZeroMQ would silently delete whatever is there."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(path.lstat().st_mode):
        raise OSError("a file is in the way")
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(str(path)) == 0:
            raise OSError("another program, perhaps another fitd, listens there; give this one its own bind")
