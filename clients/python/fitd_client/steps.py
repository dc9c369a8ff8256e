"""Client logic is written once, as generators that yield wherever they must wait.

Every socket call in them is non-blocking, so a timeout or a cancelled task never loses a message.
`blocking` and `aio` differ only in how they wait.
"""

import math
import time
from collections.abc import Generator
from typing import NamedTuple, TypeVar

import zmq

T = TypeVar("T")
Socket = zmq.Socket[bytes]

# pyzmq's `send_multipart`, with its enums, costs several times the sending itself.
_NO_WAIT, _MORE, _send = int(zmq.DONTWAIT), int(zmq.SNDMORE), zmq.backend.Socket.send


class Wait(NamedTuple):
    """Resume when the socket has this event or its monitor has news, or after this long (None: no limit)."""

    socket: Socket
    event: int
    milliseconds: int | None
    monitor: Socket

    def register(self, poller: zmq.Poller) -> None:
        poller.register(self.socket, self.event)
        poller.register(self.monitor, zmq.POLLIN)


Steps = Generator[Wait, None, T]


class Deadline:
    """A timeout in seconds that spans several waits. None never expires."""

    def __init__(self, seconds: float | None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    @property
    def milliseconds(self) -> int | None:
        left = max(0.0, self._end - time.monotonic())
        return None if left == math.inf else min(math.ceil(left * 1000), 2**31 - 1)


def waiting_frames(socket: Socket) -> list[bytes] | None:
    """The next message, if one has arrived."""
    try:
        frames = [socket.recv(_NO_WAIT)]
    except zmq.Again:
        return None
    while socket.get(zmq.RCVMORE):
        frames.append(socket.recv(_NO_WAIT))
    return frames


def try_to_send(socket: Socket, frames: list[bytes]) -> bool:
    """False if there is no room. ZeroMQ takes all of a message once it has taken the first frame."""
    *first, last = [memoryview(frame) for frame in frames]  # a wrong type must not leave half a message
    try:
        for frame in first:
            _send(socket, frame, _NO_WAIT | _MORE)
        _send(socket, last, _NO_WAIT)
    except zmq.Again:
        return False
    return True
