"""Read all waiting messages of a socket, as cheaply as Python can."""

import ctypes
import sys
from functools import partial

import zmq

from fitd.service.sockets import Socket
from fitd_client.wire import stated_arrival, topic_and_payload

_MOST_MESSAGES = 2048
_MOST_BYTES = 4 * 2**20

# pyzmq's `Frame.more` and `get(RCVMORE)` each cost five times the receive, so ask its libzmq directly.
_libzmq = ctypes.PyDLL(sys.modules[zmq.backend.Socket.__module__].__file__)


class Drain:
    def __init__(self, socket: Socket) -> None:
        self._receive = socket.recv
        flag, size = ctypes.c_int(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        handle = ctypes.byref(ctypes.c_char.from_address(socket.underlying))  # the quickest kind to pass
        arguments = handle, int(zmq.RCVMORE), ctypes.byref(flag), ctypes.byref(size)
        self._ask, self._more = partial(_libzmq.zmq_getsockopt, *arguments), flag

    def __call__(self) -> tuple[list[bytes], list[bytes], dict[int, float], bool]:
        """Topics, payloads, the arrivals that messages state, and whether it stopped before the socket was empty."""
        receive, ask, more, no_wait = self._receive, self._ask, self._more, int(zmq.DONTWAIT)
        topics: list[bytes] = []
        payloads: list[bytes] = []
        stated: dict[int, float] = {}
        size = 0
        try:
            for _ in range(_MOST_MESSAGES):
                topic, payload = b"", receive(no_wait)
                ask()
                if more:
                    topic, payload = payload, receive(no_wait)
                    ask()
                    if more:
                        frames = topic, payload, receive(no_wait)
                        ask()
                        while more:
                            receive(no_wait)
                            ask()
                        if (arrival_ns := stated_arrival(frames)) is not None:
                            stated[len(topics)] = arrival_ns / 1e9
                            topic, payload = topic_and_payload(frames)
                topics.append(topic)
                payloads.append(payload)
                size += len(payload)
                if size > _MOST_BYTES:
                    break
        except zmq.Again:
            return topics, payloads, stated, False
        return topics, payloads, stated, True
