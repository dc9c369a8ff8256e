"""The daemon in one process: start it, run it, and stop it cleanly."""

import asyncio
import gc
import secrets
from contextlib import closing

import uvloop
import zmq

from fitd.config import Config
from fitd.engine.control import Reply
from fitd.service.facade import Facade, daemon_process
from fitd.service.fitter import Fitter
from fitd.service.handover import gather_parts
from fitd.service.kernels import load_kernels
from fitd.service.ports import Ports
from fitd.service.sockets import Socket
from fitd.service.workers import Workers


def serve(config: Config) -> None:
    with daemon_process() as context:
        uvloop.run(_run(config, context))


async def _run(config: Config, context: zmq.Context[Socket]) -> None:
    with closing(Ports()) as ports, closing(Ports()) as control, closing(Workers()) as workers:
        await Service(config, context, ports, control, workers).run()


class Service(Facade):
    def __init__(
        self, config: Config, context: zmq.Context[Socket], ports: Ports, control: Ports, workers: Workers
    ) -> None:
        # Bound before compiling, so that a mistake shows at once; inputs after it, so that none backs up.
        super().__init__(config, context, ports, control)
        load_kernels(config)
        gather_parts(config)
        self._fitter = Fitter(config, secrets.token_hex(8), context, ports, self._plans, workers)
        gc.freeze()  # a collection then passes over numba's many objects

    async def run(self) -> None:
        self._catch_signals()
        drained = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._fitter.keeper.keep_saving(drained))
            await self._serve_until_signalled()
            self._fitter.pump.close()
            drained.set()

    async def _operate(self, op: str, request: Reply) -> Reply:
        return await self._fitter.operate(op, request)

    def _status_of_fits(self) -> Reply:
        return self._fitter.status()

    async def _apply(self, config: Config) -> Reply:
        return await self._fitter.apply(config)

    async def _make_progress(self) -> None:
        await self._fitter.pump.complete_a_turn()
