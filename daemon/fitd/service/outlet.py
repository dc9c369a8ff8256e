"""The output socket. A subscriber that stalls misses results, holds up nobody, and is counted."""

from collections.abc import Iterator
from contextlib import contextmanager

import zmq

from fitd.config import Config, Output
from fitd.service.sockets import Socket, attached

_QUEUED_RESULTS, _QUEUED_LONG_RESULTS = 20_000, 1000  # for each subscriber
_LINGER_MS = 1000  # for the last results at a stop
_MORE_AT_ONCE = int(zmq.SNDMORE | zmq.DONTWAIT)
_send = zmq.backend.Socket.send  # past pyzmq's Python layer, which doubles the cost


def queue_length(config: Config) -> int:
    is_long = any(fit.model in ("spline", "edges") for fit in config.fits.values())
    return _QUEUED_LONG_RESULTS if is_long else _QUEUED_RESULTS


class Outlet:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self.stalls = 0

    def send(self, topic: bytes, payload: bytes) -> None:
        try:
            _send(self._socket, topic, _MORE_AT_ONCE)
            _send(self._socket, payload)
        except zmq.Again:  # a lossy send passes that subscriber over until it has room again
            self.stalls += 1
            self._socket.xpub_nodrop = 0
            self._socket.send_multipart([topic, payload])
            self._socket.xpub_nodrop = 1

    def notice_subscribers(self) -> None:
        """A send may not notice a subscription of the last millisecond, but this does."""
        self._socket.get(zmq.EVENTS)


@contextmanager
def open_outlet(context: zmq.Context[Socket], options: Output, queued: int) -> Iterator[Outlet]:
    socket = context.socket(zmq.PUB)
    socket.sndhwm, socket.linger, socket.xpub_nodrop = queued, _LINGER_MS, 1
    with attached(socket, options, "output"):
        yield Outlet(socket)
