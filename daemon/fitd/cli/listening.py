"""Receive messages for `fitd record`, until a limit or a signal."""

import math
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import zmq

from fitd.files.recording import Message
from fitd_client.keys import client_keys
from fitd_client.link import Link
from fitd_client.steps import waiting_frames
from fitd_client.wire import stated_arrival

_QUEUED_MESSAGES = 20_000  # for each sender
_BURST_MESSAGES, _BURST_BYTES = 256, 2**20  # from one socket
_TICK_SECONDS = 0.1
_DRAIN_SECONDS = 1.0  # after the end, for what has already come


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """The signals that have come. They interrupt nothing, so no message is half written."""
    stops: list[int] = []
    signals = [signal.SIGINT, signal.SIGTERM]
    signals += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # unless under nohup
    before = {each: signal.signal(each, lambda number, _: stops.append(number)) for each in signals}
    try:
        yield stops
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def open_link(source: Mapping[str, Any], prefixes: tuple[bytes, ...], keys: dict[str, Any]) -> Iterator[Link]:
    is_sub = source["socket"] == "sub"
    pair = client_keys(keys.get("secret_key"), keys.get("server_key"))
    with closing(Link(zmq.SUB if is_sub else zmq.PULL, pair)) as link:
        link.socket.rcvhwm, link.socket.sndhwm = _QUEUED_MESSAGES, 0
        for prefix in prefixes if is_sub else ():
            link.socket.subscribe(prefix)
        link.open(source["connect"], source["bind"])
        yield link


def listen(
    links: Mapping[str, Link],
    prefixes: tuple[bytes, ...],
    seconds: float | None,
    count: int | None,
    stops: list[int],
) -> Iterator[list[Message]]:
    """Bursts of the messages that were waiting."""
    poller = zmq.Poller()
    for link in links.values():
        poller.register(link.socket, zmq.POLLIN)
    end, left = time.monotonic() + (seconds or math.inf), count or math.inf
    while left and (now := time.monotonic()) < end + _DRAIN_SECONDS:
        end = min(end, now) if stops else end
        if not poller.poll(math.ceil(1000 * min(max(end - now, 0), _TICK_SECONDS))) and now >= end:
            return
        for name, link in links.items():
            link.check_keys()
            if burst := _waiting(name, link, prefixes, int(min(left, _BURST_MESSAGES))):
                left -= len(burst)
                yield burst


def _waiting(name: str, link: Link, prefixes: tuple[bytes, ...], most: int) -> list[Message]:
    burst, size = [], 0
    for _ in range(most):
        if size > _BURST_BYTES or not (frames := waiting_frames(link.socket)):
            break
        if frames[0].startswith(prefixes):
            stated = stated_arrival(frames)
            burst.append(Message(time.time_ns() if stated is None else stated, name, frames))
            size += sum(map(len, frames))
    return burst
