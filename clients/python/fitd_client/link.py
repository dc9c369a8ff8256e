"""A socket that knows its peers, and that delivers what it holds before it closes."""

import contextlib
import os
import sys
import time
import weakref
from collections.abc import Sequence

import zmq

from fitd_client.endpoints import ipc_path, ipc_problem
from fitd_client.errors import AuthenticationError, HandshakeTimeoutError
from fitd_client.keys import KeyPair
from fitd_client.peers import Peers
from fitd_client.steps import Deadline, Socket, Steps, Wait

Endpoints = str | Sequence[str]

_HANDSHAKE_SECONDS = 0.5


def attach(socket: Socket, endpoint: str, *, bind: bool) -> None:
    """Bind or connect, with errors that name the endpoint."""
    # ZeroMQ would replace a live socket or a plain file without a word.
    path = ipc_path(endpoint) if bind else None
    if path and path.exists() and not (path.is_socket() and ipc_problem(path)):
        raise OSError(f"cannot bind {endpoint}: the path is in use")
    try:
        socket.bind(endpoint) if bind else socket.connect(endpoint)
    except zmq.ZMQError as error:
        failure = f"cannot {'bind' if bind else 'connect to'} {endpoint}"
        if error.errno in (zmq.EINVAL, zmq.EPROTONOSUPPORT):
            raise ValueError(
                f"{failure}: an endpoint looks like tcp://127.0.0.1:5555 or ipc://PATH"
            ) from None
        raise OSError(f"{failure}: {zmq.strerror(error.errno or 0)}") from None


class Link:
    """Owns a context too, as only ending a context waits for queued messages to leave."""

    def __init__(self, kind: int, keys: tuple[KeyPair, bytes] | None, linger: float = 0) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self.socket = self._context.socket(kind)
        self.socket.tcp_keepalive = 1
        self.linger = linger
        self.endpoints: list[str] = []
        self._binds = False
        if keys:
            pair, server_key = keys
            pair.use_as_client(self.socket, server_key)
        self._peers = Peers(self.socket, has_keys=bool(keys))
        # Also runs at exit, for a script that never calls close.
        self._finish = weakref.finalize(self, _finish, self.socket, self._peers, linger, os.getpid())

    def open(self, connect: Endpoints | None, bind: Endpoints | None) -> None:
        self._binds = bool(bind)
        try:
            for endpoint in _listed(bind):
                attach(self.socket, endpoint, bind=True)
                self.endpoints.append(self.socket.getsockopt_string(zmq.LAST_ENDPOINT))
            for endpoint in _listed(connect):
                attach(self.socket, endpoint, bind=False)
                self.endpoints.append(endpoint)
            if not self.endpoints:
                raise ValueError("give an endpoint to `connect` to, or one to `bind`")
        except BaseException:
            self.close(flush=False)
            raise

    def __str__(self) -> str:
        return ", ".join(self.endpoints)

    def check_open(self) -> None:
        if self.socket.closed:
            raise ValueError(f"the socket on {self} is closed")

    def check_keys(self, giving_up: bool = False) -> None:
        """Anyone can dial a bound socket, so there a failed handshake only explains a timeout."""
        if (refusal := self._peers.refusal()) and (giving_up or not self._binds):
            raise AuthenticationError(f"the daemon on {self} {refusal}")
        if giving_up and self._peers.hang_ups > 1 and not self._binds:
            raise HandshakeTimeoutError(
                f"{self} hangs up in the handshake: it needs keys, or is another kind of socket"
            )

    def check_handshake(self) -> None:
        """Give a handshake that is under way a moment to end, and raise if it is refused."""
        if self._binds:
            return
        first, last = Deadline(min(self.linger, _HANDSHAKE_SECONDS)), Deadline(self.linger)
        while not (self._peers.refusal() or self._peers.greeted):
            deadline = last if self._peers.hang_ups else first  # a later try may tell the cause
            if deadline.expired:
                break
            self._peers.monitor.poll(deadline.milliseconds)
        self.check_keys(giving_up=True)

    def wait(self, event: int, milliseconds: int | None) -> Wait:
        """A handshake ends it too, so call `check_keys` before each."""
        return Wait(self.socket, event, milliseconds, self._peers.monitor)

    def wait_for_peer(self, deadline: Deadline) -> Steps[bool]:
        while not self._peers.any_ready():
            self.check_keys(deadline.expired)
            if self._peers.greeted:  # that check read the news
                break
            if deadline.expired:
                return False
            yield self.wait(0, deadline.milliseconds)
        return True

    def close(self, flush: bool = True) -> bool:
        """False if the linger ran out with messages still queued."""
        if not self._finish.detach():
            return True
        return _finish(self.socket, self._peers, self.linger if flush else 0, os.getpid())


def _listed(endpoints: Endpoints | None) -> Sequence[str]:
    return [endpoints] if isinstance(endpoints, str) else endpoints or []


def _finish(socket: Socket, peers: Peers, linger: float, owner: int) -> bool:
    """Close, and keep each connection up until its peer has read it all.

    A busy libzmq receiver discards what the kernel still holds for it once an ipc sender hangs up.
    """
    if os.getpid() != owner:  # a forked child shares the parent's connections
        return True
    deadline = Deadline(linger)
    with contextlib.ExitStack() as stack:
        held = []
        for descriptor in peers.descriptors() if linger and sys.platform == "linux" else ():
            with contextlib.suppress(OSError):  # the peer has just left
                held.append(os.dup(descriptor))
                stack.callback(os.close, held[-1])
        socket.disable_monitor()
        peers.monitor.close(linger=0)
        socket.close(linger=-1 if deadline.milliseconds is None else deadline.milliseconds)
        socket.context.term()
        while any(map(_has_unread_bytes, held)) and not deadline.expired:
            time.sleep(0.002)
    return not (linger and deadline.expired)


def _has_unread_bytes(descriptor: int) -> bool:
    import fcntl  # not on Windows
    import termios

    try:
        return any(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4)))
    except OSError:
        return False
