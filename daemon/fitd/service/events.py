"""Follow a socket's connections. It can have only one monitor, so all who listen share it."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import zmq
from zmq.utils.monitor import parse_monitor_message

from fitd_client.peers import HANDSHAKE_FAILED
from fitd_client.steps import Socket, waiting_frames

_EVENTS = HANDSHAKE_FAILED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
_MESSAGES_A_TURN = 100  # a flood of handshakes must not hold up the fits


class Event(NamedTuple):
    kind: int
    detail: int
    address: str


class _Monitor:
    def __init__(self, socket: Socket) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self.cleanup = ExitStack()
        address = f"inproc://events-{secrets.token_hex(8)}"  # a closed socket frees its name only later
        events: Socket = self.cleanup.enter_context(zmq.Socket(socket.context, zmq.PAIR))
        events.linger = events.rcvhwm = 0  # a full monitor would stall the socket
        socket.monitor(address, _EVENTS)
        events.connect(address)
        self.cleanup.callback(socket.disable_monitor)
        self.cleanup.enter_context(reading(events, self._tell))

    def _tell(self, frames: list[bytes]) -> None:
        message = parse_monitor_message(frames)
        event = Event(message["event"], message["value"], message["endpoint"].decode(errors="replace"))
        for listener in self.listeners:
            listener(event)


_monitors: dict[Socket, _Monitor] = {}


@contextmanager
def listening(socket: Socket, listener: Callable[[Event], None]) -> Iterator[None]:
    """Pass on failed handshakes, hang-ups and new attempts to dial. Leave before the socket closes."""
    monitor = _monitors[socket] = _monitors.get(socket) or _Monitor(socket)
    monitor.listeners.append(listener)
    try:
        yield
    finally:
        monitor.listeners.remove(listener)
        if not monitor.listeners:
            _monitors.pop(socket).cleanup.close()


@contextmanager
def reading(socket: Socket, handle: Callable[[list[bytes]], None]) -> Iterator[None]:
    """Have the running loop pass on each message."""
    loop, descriptor = asyncio.get_running_loop(), socket.fileno()

    def drain() -> None:
        for _ in range(_MESSAGES_A_TURN):
            if socket.closed or not (frames := waiting_frames(socket)):
                return
            handle(frames)
        loop.call_soon(drain)  # the descriptor is edge-triggered

    loop.add_reader(descriptor, drain)
    loop.call_soon(drain)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)
