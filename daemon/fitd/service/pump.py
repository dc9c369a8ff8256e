"""Move messages through the engine. asyncio only wakes this; each turn is a plain, bounded loop."""

import asyncio
import math
import time
from functools import partial

from fitd.engine.core import Engine
from fitd.service.inlet import Inlet, largest_frame
from fitd.service.logs import log

_PUBLISHING_SHARE = 0.1  # of the time spent reading, while inputs are behind
_RESULTS_A_TURN = 64  # for each fit


class Pump:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._loop = engine, asyncio.get_running_loop()
        self._inlets: dict[str, Inlet] = {}
        # A socket's descriptor signals only the edge, so it stays here until a read finds it empty.
        self._readable: set[str] = set()
        self._credit = 0.0  # seconds that publishing may take
        self._next_turn: asyncio.Handle | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self._turned = asyncio.Event()

    def attach(self, inlets: dict[str, Inlet]) -> None:
        self._inlets, self._readable = inlets, set(inlets)
        for name, inlet in inlets.items():
            inlet.subscribe(self._engine.sources[name].prefixes)
            inlet.on_readable, inlet.on_cut = partial(self._on_readable, name), partial(self._on_cut, name)
        self.wake()

    def wake(self) -> None:
        if self._next_turn is None:
            self._next_turn = self._loop.call_soon(self._turn)

    async def complete_a_turn(self) -> None:
        """Returns once all inputs have been read and results sent, without a fault."""
        self._turned.clear()
        self._readable.update(self._inlets)
        self.wake()
        await self._turned.wait()

    def catch_up(self) -> None:
        """Take in what has arrived, within reason, and publish the last results."""
        deadline = time.monotonic() + 1
        self._readable.update(self._inlets)
        while self._readable and time.monotonic() < deadline:
            self._read()
        while self._engine.publish(_RESULTS_A_TURN):
            pass

    def close(self) -> None:
        self.catch_up()
        self.wake()  # a cancelled turn stays pending, so nothing can start another
        for handle in filter(None, (self._next_turn, self._timer)):
            handle.cancel()

    def _on_readable(self, name: str) -> None:
        self._readable.add(name)
        if self._next_turn is None:
            self._turn()

    def _on_cut(self, name: str, endpoint: str) -> None:
        source, limit = (
            self._engine.sources[name],
            largest_frame(self._engine.config.limits.max_message_bytes),
        )
        source.counters["cuts"] += 1
        cause = f"a frame of over {limit:,} bytes ([limits] max_message_bytes), or a refused handshake"
        source.complaints.add(b"", f"the connection to {endpoint} was cut by {cause}; dialling again")

    def _on_timer(self) -> None:
        self._timer, self._timer_due = None, math.inf
        self.wake()

    def _turn(self) -> None:
        self._next_turn = None
        try:
            self._read_and_publish()
            self._turned.set()
        except Exception:
            log.exception("a fault in fitd lost samples or results; please report it")
            if self._readable:
                self.wake()

    def _read_and_publish(self) -> None:
        """Timers are seen to last, so that no result waits for them."""
        engine, start = self._engine, time.monotonic()
        self._read()
        engine.outside.now = now = time.monotonic()
        self._credit = min(self._credit + _PUBLISHING_SHARE * (now - start), 0.01) if self._readable else 0.0
        waiting = True
        while waiting and self._credit >= 0:
            waiting, before, now = engine.publish(_RESULTS_A_TURN), now, time.monotonic()
            self._credit -= now - before
        if is_due := (deadline := engine.deadline()) <= engine.outside.now:
            engine.tick()
        if waiting or is_due or self._readable:
            self.wake()
        elif deadline < self._timer_due:
            if self._timer:
                self._timer.cancel()
            # The loop counts whole milliseconds, and a timer that came early would spin.
            self._timer = self._loop.call_later(deadline - now + 0.001, self._on_timer)
            self._timer_due = deadline

    def _read(self) -> None:
        for name in list(self._readable):
            inlet, first = self._inlets[name], time.time()
            topics, payloads, stated, more = inlet.drain()
            self._engine.outside.now = now = time.monotonic()
            inlet.behind_since = (inlet.behind_since or now) if more else None
            if not more:
                self._readable.discard(name)
            if payloads:
                last = time.time()
                arrival = [stated.get(i, last) for i in range(len(payloads))] if stated else (first, last)
                self._engine.sources[name].receive(topics, payloads, arrival)
