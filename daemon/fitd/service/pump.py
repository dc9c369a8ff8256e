"""Move messages through the engine. asyncio only wakes this; each turn is a plain, bounded loop."""

import asyncio
import math
import time

import zmq

from fitd.engine.core import Engine
from fitd.service.drain import Drain
from fitd.service.logs import log
from fitd.service.sockets import Socket

_PUBLISHING_SHARE = 0.1  # of the time spent reading, while inputs are behind
_RESULTS_A_TURN = 64  # for each fit


class Pump:
    def __init__(self, engine: Engine, inputs: dict[str, Socket], output: Socket) -> None:
        self._engine, self._output, self._loop = engine, output, asyncio.get_running_loop()
        self._inputs = {
            socket.fileno(): (Drain(socket), engine.sources[name]) for name, socket in inputs.items()
        }
        # A socket's descriptor signals only the edge, so it stays here until a read finds it empty.
        self._readable = set(self._inputs)
        self._credit = 0.0  # seconds that publishing may take
        self._next_turn: asyncio.Handle | None = None
        self._timer: asyncio.TimerHandle | None = None
        for descriptor in self._inputs:
            self._loop.add_reader(descriptor, self._on_readable, descriptor)
        self.wake()

    def after_request(self) -> None:
        # A send may not notice a subscription of the last millisecond, but this does. So a client that
        # subscribes and then asks `get` misses nothing in between.
        self._output.get(zmq.EVENTS)
        self.wake()

    def wake(self) -> None:
        if self._next_turn is None:
            self._next_turn = self._loop.call_soon(self._turn)

    def close(self) -> None:
        """Take in what has arrived, within reason, and publish the last results."""
        deadline = time.monotonic() + 1
        self._readable = set(self._inputs)
        while self._readable and time.monotonic() < deadline:
            self._read()
        while self._engine.publish(_RESULTS_A_TURN):
            pass
        for descriptor in self._inputs:
            self._loop.remove_reader(descriptor)
        self._readable.clear()
        self.wake()  # a cancelled turn stays pending, so no job that ends can start another
        for handle in filter(None, (self._next_turn, self._timer)):
            handle.cancel()

    def _on_readable(self, descriptor: int) -> None:
        self._readable.add(descriptor)
        if self._next_turn is None:
            self._turn()

    def _on_timer(self) -> None:
        self._timer = None
        self.wake()

    def _turn(self) -> None:
        self._next_turn = None
        try:
            self._read_and_publish()
        except Exception:
            log.exception("a fault in fitd lost samples or results; please report it")
            if self._readable:
                self.wake()

    def _read_and_publish(self) -> None:
        start = time.monotonic()
        self._read()
        self._engine.outside.now = read = time.monotonic()
        deadline = self._engine.tick()
        self._credit = min(self._credit + _PUBLISHING_SHARE * (read - start), 0.01) if self._readable else 0.0
        waiting = True
        while waiting and self._credit >= 0:
            before = time.monotonic()
            waiting = self._engine.publish(_RESULTS_A_TURN)
            self._credit -= time.monotonic() - before
        if waiting or self._readable:
            self.wake()
        elif (deadline := self._engine.tick()) < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(deadline, self._on_timer)

    def _read(self) -> None:
        for descriptor in list(self._readable):
            drain, source = self._inputs[descriptor]
            first = time.time()
            topics, payloads, more = drain()
            if not more:
                self._readable.discard(descriptor)
            if payloads:
                self._engine.outside.now = time.monotonic()
                source.receive(topics, payloads, (first, time.time()))
