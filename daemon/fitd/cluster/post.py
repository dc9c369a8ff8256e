"""The front's view of one shard: it keeps a task on the cluster, and heeds only the newest copy of it."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgpack
import zmq

from fitd.cluster.link import SILENCE_SECONDS, Link
from fitd.cluster.split import Part
from fitd.engine.control import Reply
from fitd.service.logs import log

if TYPE_CHECKING:
    from distributed import Future

_BEAT_SECONDS = 1.0
_START_SECONDS = 600  # to compile and restore
_LONGEST_PAUSE = 10.0  # between starts that fail
_PARTS_NAMED = 2  # in an error; the status has all


class Down(OSError):
    pass


class Post:
    def __init__(self, number: int, parts: list[Part], link: Link) -> None:
        self.number, self.parts, self._link = number, parts, link
        self.ticket = ""  # a hello must show it. Dask gives the same one to a task that it runs again
        self.peer: bytes | None = None
        self.host, self.pid, self.epoch = "", 0, 0
        self.up = asyncio.Event()
        self.complaint = "no worker has started it yet"
        self.failure: asyncio.Future[str] = asyncio.Future()  # the cause of the first start that failed
        self.heard = time.monotonic()
        self.on_loss: Callable[[], None] = lambda: None
        self._gone = asyncio.Event()
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Reply]] = {}

    def describe(self) -> str:
        named = [part.describe() for part in self.parts[:_PARTS_NAMED]]
        if more := len(self.parts) - len(named):
            named.append(f"and {more} more")
        return f"shard {self.number} ({'; '.join(named)})"

    async def keep_running(self, submit: Callable[[str], "Future[int]"]) -> None:
        """Dask runs a task again when its worker dies, but only a few times, and not if its shard alone ends."""
        loop, pause = asyncio.get_running_loop(), 0.0
        while True:
            self.ticket, ended, began = secrets.token_hex(8), asyncio.Event(), time.monotonic()
            task = submit(self.ticket)
            task.add_done_callback(lambda _, ended=ended: _set_from_thread(loop, ended))
            try:
                await self._watch(ended)
                cause = await asyncio.to_thread(_outcome, task) if ended.is_set() else "it fell silent"
            finally:
                task.release()
            if cause and not self.up.is_set() and not self._gone.is_set():
                self.fail(cause)
            self.lose(cause or "its worker died")
            pause = min(2 * pause + 0.1, _LONGEST_PAUSE) if time.monotonic() < began + pause + 5 else 0.0
            await asyncio.sleep(pause)

    async def _watch(self, ended: asyncio.Event) -> None:
        while not ended.is_set():
            patience = SILENCE_SECONDS if self.up.is_set() else _START_SECONDS
            if self.peer and time.monotonic() > self.heard + patience:
                return
            self.send("beat")
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _BEAT_SECONDS)

    def admit(self, peer: bytes, host: str, pid: int, epoch: int) -> None:
        self.peer, self.host, self.pid, self.epoch, self.heard = peer, host, pid, epoch, time.monotonic()
        self._gone.clear()

    def fail(self, cause: str) -> None:
        log.error("a shard can't start", shard=self.number, cause=cause)
        self.complaint = cause
        if not self.failure.done():
            self.failure.set_result(cause)

    def lose(self, cause: str) -> None:
        """Nothing more from this copy is heeded."""
        if (peer := self.peer) is None:
            return
        self.peer, self.complaint = None, cause
        with suppress(zmq.ZMQError):
            self._link.send(["stop"], peer)
        if self.up.is_set():
            self.up.clear()
            self.on_loss()
            if self.ticket:
                log.warning("a shard is down", shard=self.number, cause=cause)
        self._gone.set()
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(self._down())

    async def stop(self) -> bool:
        """Have it save and end. Returns whether it said that it did."""
        self.ticket = ""
        if self.up.is_set():
            self.send("stop")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gone.wait(), SILENCE_SECONDS)
        is_silent = self.up.is_set()
        self.lose("it was stopped")
        return not is_silent

    def send(self, *message: Any) -> None:
        try:
            if self.peer:
                self._link.send(list(message), self.peer)
        except zmq.ZMQError:
            self.lose("its connection broke")

    async def ask(self, part: Part, op: str, request: Reply) -> Reply:
        if not self.up.is_set():
            raise self._down()
        answer = self._answers[number := next(self._numbers)] = asyncio.Future()
        try:
            self.send("ask", number, part.name, op, request)
            reply = await answer
        finally:
            del self._answers[number]
        if not reply.pop("ok"):
            raise ValueError(reply["error"])
        return reply

    def take_answer(self, number: int, reply: bytes) -> None:
        if (answer := self._answers.get(number)) and not answer.done():
            answer.set_result(msgpack.unpackb(reply))

    def _down(self) -> Down:
        return Down(f"{self.describe()} is down: {self.complaint}")


def _set_from_thread(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(event.set)


def _outcome(task: "Future[int]") -> str | None:
    """Why it ended, unless that was its worker's death."""
    from distributed import KilledWorker

    try:
        return f"its process ended with code {task.result()}"
    except KilledWorker:
        return None
    except CancelledError:
        return "the Dask scheduler dropped its task, or is gone"
    except Exception as error:
        return f"its task failed: {error!r}"
