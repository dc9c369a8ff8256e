"""An input's socket, which comes back by itself when it is cut."""

import asyncio
import errno
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import zmq
from zmq.utils.monitor import parse_monitor_message

from fitd.config import Input
from fitd.service.drain import Drain
from fitd.service.logs import log
from fitd.service.sockets import Socket, attached

_QUEUED_MESSAGES = 20_000  # for each sender
_GRACE_SECONDS = 0.5  # for libzmq to start dialling again by itself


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
        self._doubts: dict[str, asyncio.TimerHandle] = {}
        self._monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
        self._loop.add_reader(socket.fileno(), lambda: self.on_readable())
        self._loop.add_reader(self._monitor.fileno(), self._read_events)
        self._read_events()

    def subscribe(self, prefixes: list[bytes]) -> None:
        if self._options.socket == "sub":
            for prefix in set(prefixes) - self._prefixes:
                self.socket.subscribe(prefix)
            for prefix in self._prefixes - set(prefixes):
                self.socket.unsubscribe(prefix)
        self._prefixes = set(prefixes)

    def behind_for(self) -> float:
        return 0.0 if self.behind_since is None else time.monotonic() - self.behind_since

    def _read_events(self) -> None:
        """After an oversized frame libzmq hangs up, and unlike after any other loss it never dials again."""
        while self._monitor.poll(0):
            event = parse_monitor_message(self._monitor.recv_multipart())
            for endpoint in self._dialled_as(event["endpoint"].decode(errors="replace")):
                if doubt := self._doubts.pop(endpoint, None):
                    doubt.cancel()
                if event["event"] == zmq.EVENT_DISCONNECTED:
                    self._doubts[endpoint] = self._loop.call_later(_GRACE_SECONDS, self._redial, endpoint)

    def _dialled_as(self, address: str) -> list[str]:
        """An event may give a host's number where the config has its name."""
        dialled, port = self._options.connect, address.rpartition(":")[2]
        if address in dialled or address in self._options.bind:
            return [address] if address in dialled else []
        return [e for e in dialled if e.startswith("tcp") and e.endswith(f":{port}") and e[6].isalpha()]

    def _redial(self, endpoint: str) -> None:
        del self._doubts[endpoint]
        self.on_cut(endpoint)
        self.on_readable()  # what came before the cut
        try:
            self.socket.disconnect(endpoint)
        except zmq.ZMQError as error:
            if error.errno != errno.ENOENT:
                raise
        self.socket.connect(endpoint)
        self.on_readable()  # those calls may have swallowed the socket's signal

    def close(self) -> None:
        for doubt in self._doubts.values():
            doubt.cancel()
        for socket in (self.socket, self._monitor):
            self._loop.remove_reader(socket.fileno())
        self.socket.disable_monitor()
        self._monitor.close()


@contextmanager
def open_inlet(
    context: zmq.Context[Socket], name: str, options: Input, max_message_bytes: int
) -> Iterator[Inlet]:
    socket = context.socket(zmq.SUB if options.socket == "sub" else zmq.PULL)
    socket.rcvhwm, socket.sndhwm = _QUEUED_MESSAGES, 0  # subscriptions beyond the send limit would vanish
    socket.maxmsgsize = largest_frame(max_message_bytes)
    with attached(socket, options, f"input.{name}"), closing(Inlet(socket, options)) as inlet:
        log.info("input", name=name, socket=options.socket, endpoints=options.describe())
        yield inlet
