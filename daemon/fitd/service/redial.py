"""Dial again where libzmq gives up for good: after an oversized frame, and after some failed handshakes."""

import asyncio
import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import zmq

from fitd.service.events import Event, listening
from fitd.socket_options import Output
from fitd_client.steps import Socket

_GRACE_SECONDS = 0.5  # for libzmq to start dialling again by itself


@contextmanager
def watching_for_cuts(socket: Socket, options: Output, on_cut: Callable[[str], None]) -> Iterator[None]:
    """Reports each `connect` endpoint that was lost and is not being dialled."""
    loop = asyncio.get_running_loop()
    doubts: dict[str, asyncio.TimerHandle] = {}

    def note(event: Event) -> None:
        for endpoint in _dialled_as(event.address, options):
            if doubt := doubts.pop(endpoint, None):
                doubt.cancel()
            if event.kind == zmq.EVENT_DISCONNECTED:
                doubts[endpoint] = loop.call_later(_GRACE_SECONDS, on_cut, endpoint)

    try:
        with listening(socket, note):
            yield
    finally:
        for doubt in doubts.values():
            doubt.cancel()


def redial(socket: Socket, endpoint: str) -> None:
    try:
        socket.disconnect(endpoint)
    except zmq.ZMQError as error:
        if error.errno != errno.ENOENT:
            raise
    socket.ipv6 = "[" in endpoint
    socket.connect(endpoint)


def _dialled_as(address: str, options: Output) -> list[str]:
    """An event may give a host's number where the config has its name."""
    dialled, port = options.connect, address.rpartition(":")[2]
    if address in dialled or address in options.bind:
        return [address] if address in dialled else []
    return [e for e in dialled if e.startswith("tcp") and e.endswith(f":{port}") and e[6].isalpha()]
