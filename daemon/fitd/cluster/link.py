"""The link between the front and a shard: msgpack lists that start with their kind, under CURVE."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgpack

from fitd.service.sockets import Socket, attached
from fitd.socket_options import Listening
from fitd_client.steps import waiting_frames

SILENCE_SECONDS = 30  # after this, either end gives the other up
_MESSAGES_A_TURN = 16


class Link:
    """`handle` gets a message, after the sender's address if the socket is a ROUTER."""

    def __init__(self, socket: Socket, handle: Callable[..., None]) -> None:
        self.socket, self._handle, self._loop = socket, handle, asyncio.get_running_loop()

    def send(self, message: list[Any], *address: bytes) -> None:
        try:
            self.socket.send_multipart([*address, msgpack.packb(message)])
        finally:
            self._loop.call_soon(self.read)  # a send may swallow the socket's signal

    def read(self) -> None:
        for _ in range(_MESSAGES_A_TURN):
            if self.socket.closed or not (frames := waiting_frames(self.socket)):
                return
            *address, frame = frames
            self._handle(*address, msgpack.unpackb(frame))
        self._loop.call_soon(self.read)


@contextmanager
def open_link(socket: Socket, options: Listening, handle: Callable[..., None]) -> Iterator[Link]:
    loop, link = asyncio.get_running_loop(), Link(socket, handle)
    with attached(socket, options, "shards"):
        loop.add_reader(socket.fileno(), link.read)
        loop.call_soon(link.read)
        try:
            yield link
        finally:
            loop.remove_reader(socket.fileno())
