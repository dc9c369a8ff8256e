"""An input's socket, which comes back by itself when it is cut."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import zmq

from fitd.service.drain import Drain
from fitd.service.logs import log
from fitd.service.redial import redial, watching_for_cuts
from fitd.service.sockets import Socket, attached
from fitd.socket_options import Input

_QUEUED_MESSAGES = 20_000  # for each sender


def largest_frame(max_message_bytes: int) -> int:
    """A frame a little too large is read and counted. One beyond this is never held: it cuts its connection."""
    return max_message_bytes + 2**20


class Inlet:
    def __init__(self, socket: Socket, options: Input) -> None:
        self.socket, self._options, self._loop = socket, options, asyncio.get_running_loop()
        self.drain = Drain(socket)
        self.behind_since: float | None = None
        self.on_readable: Callable[[], None] = lambda: None
        self.on_cut: Callable[[str], None] = lambda endpoint: None
        self._prefixes: set[bytes] = set()
        self._loop.add_reader(socket.fileno(), lambda: self.on_readable())

    def subscribe(self, prefixes: list[bytes]) -> None:
        if self._options.socket == "sub":
            for prefix in set(prefixes) - self._prefixes:
                self.socket.subscribe(prefix)
            for prefix in self._prefixes - set(prefixes):
                self.socket.unsubscribe(prefix)
        self._prefixes = set(prefixes)

    def behind_for(self) -> float:
        return 0.0 if self.behind_since is None else time.monotonic() - self.behind_since

    def mend(self, endpoint: str) -> None:
        self.on_cut(endpoint)
        self.on_readable()  # what came before the cut
        redial(self.socket, endpoint)
        self.on_readable()  # that may have swallowed the socket's signal

    def close(self) -> None:
        self._loop.remove_reader(self.socket.fileno())


@contextmanager
def open_inlet(
    context: zmq.Context[Socket], name: str, options: Input, max_message_bytes: int
) -> Iterator[Inlet]:
    socket = context.socket(zmq.SUB if options.socket == "sub" else zmq.PULL)
    socket.rcvhwm, socket.sndhwm = _QUEUED_MESSAGES, 0  # subscriptions beyond the send limit would vanish
    socket.maxmsgsize = largest_frame(max_message_bytes)
    with (
        attached(socket, options, f"input.{name}"),
        closing(Inlet(socket, options)) as inlet,
        watching_for_cuts(socket, options, inlet.mend),
    ):
        log.info("input", name=name, socket=options.socket, endpoints=options.describe())
        yield inlet
