"""Answer requests on the control socket."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgpack
import numpy as np
import zmq.asyncio

from fitd.config import Listening
from fitd.engine.control import Reply
from fitd.samples.values import brief
from fitd.service.logs import log
from fitd.service.sockets import Socket, attached

Answer = Callable[[Reply], Awaitable[Reply]]

_MAX_REQUEST_BYTES = 16 * 2**20


class ControlServer:
    def __init__(self, socket: zmq.asyncio.Socket, answer: Answer) -> None:
        self._socket, self._answer = socket, answer
        self.tasks = {asyncio.create_task(self._serve())}

    async def _serve(self) -> None:
        """Each request has its own task, so that one that waits holds up no other."""
        while True:
            task = asyncio.create_task(self._reply(await self._socket.recv_multipart()))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
            await asyncio.sleep(0)  # a receive that is ready doesn't yield

    async def _reply(self, frames: list[bytes]) -> None:
        reply = await packed_reply(lambda: self._answer(_decode(frames[-1])))
        await self._socket.send_multipart([*frames[:-1], reply])


async def packed_reply(answer: Callable[[], Awaitable[Reply]]) -> bytes:
    try:
        reply: bytes = msgpack.packb({"ok": True, **await answer()}, default=np.ndarray.tolist)
    except (ValueError, OSError) as error:
        reply = msgpack.packb({"ok": False, "error": str(error)})
    except Exception as error:
        log.exception("a fault in fitd failed a request; please report it")
        reply = msgpack.packb({"ok": False, "error": f"a fault in fitd: {error!r}"})
    return reply


@contextmanager
def serving_control(context: zmq.Context[Socket], options: Listening, answer: Answer) -> Iterator[None]:
    socket = zmq.asyncio.Socket(context, zmq.ROUTER)
    socket.linger, socket.maxmsgsize = 200, _MAX_REQUEST_BYTES
    with attached(socket, options, "control", private=True):
        server = ControlServer(socket, answer)
        try:
            yield
        finally:
            for task in server.tasks:
                task.cancel()


def _decode(frame: bytes) -> dict[str, Any]:
    try:
        request = msgpack.unpackb(frame)
    except (ValueError, TypeError):
        request = None
    if not isinstance(request, dict):
        raise ValueError(f'a request is one msgpack map such as {{"op": "status"}}, not {brief(frame)}')
    return request
