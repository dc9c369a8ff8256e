"""Answer requests on the control socket."""

import asyncio
import os
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import msgpack
import numpy as np
import zmq.asyncio

from fitd.engine.control import OPERATIONS, Reply
from fitd.engine.core import Engine
from fitd.options import suggest
from fitd.samples.values import brief
from fitd.service.keeper import Keeper
from fitd.service.logs import log


class ControlServer:
    def __init__(self, engine: Engine, keeper: Keeper, after_request: Callable[[], None]) -> None:
        self._engine, self._keeper, self._after_request = engine, keeper, after_request
        self._started, self._version = time.monotonic(), version("fitd")

    async def serve(self, socket: zmq.asyncio.Socket) -> None:
        """Each request has its own task, so that one that waits holds up no other."""
        async with asyncio.TaskGroup() as requests:
            while True:
                requests.create_task(self._reply(socket, await socket.recv_multipart()))
                await asyncio.sleep(0)  # a receive that is ready doesn't yield

    async def _reply(self, socket: zmq.asyncio.Socket, frames: list[bytes]) -> None:
        try:
            reply = msgpack.packb(
                {"ok": True, **await self._answer(_decode(frames[-1]))}, default=np.ndarray.tolist
            )
        except (ValueError, OSError) as error:
            reply = msgpack.packb({"ok": False, "error": str(error)})
        except Exception as error:
            log.exception("a fault in fitd failed a request; please report it")
            reply = msgpack.packb({"ok": False, "error": f"a fault in fitd: {error!r}"})
        await socket.send_multipart([*frames[:-1], reply])
        self._after_request()

    async def _answer(self, request: Reply) -> Reply:
        self._engine.outside.now = time.monotonic()
        op = str(request.pop("op", None))
        if op == "status":
            return self._status()
        if op == "checkpoint":
            await self._keeper.save()
            return {}
        if op not in OPERATIONS:
            raise ValueError(
                f"there is no op {brief(op)}; {suggest(op[:100], ['status', 'checkpoint', *OPERATIONS])}"
            )
        return await OPERATIONS[op](self._engine, request)

    def _status(self) -> Reply:
        config = self._engine.config
        return {
            "version": self._version,
            "pid": os.getpid(),
            "uptime": time.monotonic() - self._started,
            "config": str(config.path),
            "output": config.output.model_dump(include={"bind", "connect"}),
            **self._keeper.status(),
            **self._engine.status(),
        }


def _decode(frame: bytes) -> dict[str, Any]:
    try:
        request = msgpack.unpackb(frame)
    except (ValueError, TypeError):
        request = None
    if not isinstance(request, dict):
        raise ValueError(f'a request is one msgpack map such as {{"op": "status"}}, not {brief(frame)}')
    return request
