"""Admit only the listed keys: the handler that ZeroMQ asks about each CURVE client (ZAP, RFC 27)."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import zmq
from zmq.utils import z85

from fitd.service.events import reading
from fitd_client.steps import Socket

_ZAP = "inproc://zeromq.zap.01"


class _Rule(NamedTuple):
    allowed: frozenset[bytes]
    complain: Callable[[str], None]


class _Gate:
    """A context can have only one, so its sockets share it, each under a domain of its own."""

    def __init__(self, context: zmq.Context[Any]) -> None:
        self.rules: dict[bytes, _Rule] = {}
        self.cleanup = ExitStack()
        self._socket: Socket = self.cleanup.enter_context(zmq.Socket(context, zmq.REP))
        self._socket.linger = 0
        self._socket.bind(_ZAP)
        self.cleanup.callback(self._socket.unbind, _ZAP)  # a close alone frees the name only later
        self.cleanup.enter_context(reading(self._socket, self._answer))

    def _answer(self, request: list[bytes]) -> None:
        version, number, domain, address, _, mechanism, *credentials = request
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        rule = self.rules.get(domain)
        admitted = rule is not None and key in rule.allowed
        self._socket.send_multipart([version, number, b"200" if admitted else b"400", b"", b"", b""])
        if rule and not admitted:
            rule.complain(f"the key {key.decode()} from {address.decode(errors='replace')} is not in allow")


_gates: dict[zmq.Context[Any], _Gate] = {}
_domains = itertools.count()


@contextmanager
def admitting(socket: Socket, allowed: frozenset[bytes], complain: Callable[[str], None]) -> Iterator[None]:
    """Enter before the socket binds and leave after it closes: with no handler, ZeroMQ admits any key."""
    context = socket.context
    gate = _gates[context] = _gates.get(context) or _Gate(context)
    socket.zap_domain = domain = b"%d" % next(_domains)
    gate.rules[domain] = _Rule(allowed, complain)
    try:
        yield
    finally:
        del gate.rules[domain]
        if not gate.rules:
            _gates.pop(context).cleanup.close()
