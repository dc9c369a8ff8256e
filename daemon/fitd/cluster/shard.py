"""A shard's process. It runs the parts that the front gives it, for as long as front and worker are there."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

import uvloop
import zmq

from fitd.cluster.hosted import Charge, HostedPart
from fitd.cluster.link import SILENCE_SECONDS, open_link
from fitd.cluster.task import Invitation
from fitd.engine.control import Reply
from fitd.service.control import packed_reply
from fitd.service.events import Event, listening
from fitd.service.kernels import load_kernels
from fitd.service.logs import configure_logs, log
from fitd.service.ports import Ports
from fitd.service.sockets import Socket, open_context
from fitd.service.workers import Workers
from fitd.socket_options import Output


class Shard:
    def __init__(self, invitation: Invitation, context: zmq.Context[Socket], cleanup: ExitStack) -> None:
        self._context, self._cleanup, self._ticket = context, cleanup, invitation.ticket
        self._parts: dict[str, HostedPart] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._charges: asyncio.Future[list[Charge]] = asyncio.Future()
        self._stopping, self._has_front = asyncio.Event(), True
        self._cause = ""  # of the stop
        dealer = context.socket(zmq.DEALER)
        dealer.sndtimeo, dealer.linger, dealer.rcvhwm = (
            SILENCE_SECONDS * 1000,
            1000,
            0,
        )  # a send waits for room
        options = Output.model_construct(
            connect=[invitation.endpoint], secret_key=invitation.keys, server_key=invitation.server_key
        )
        self._link = cleanup.enter_context(open_link(dealer, options, self._on_message))
        cleanup.enter_context(listening(dealer, self._on_event))

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop, "it got SIGTERM")
        loop.add_reader(sys.stdin, self._stop, "its worker died")  # which closes this
        self._tell("hello", self._ticket, socket.gethostname(), os.getpid())
        if not (charges := await asyncio.wait_for(self._charges, SILENCE_SECONDS)):
            return
        try:
            self._start(charges)
        except (ValueError, OSError) as error:
            for part in self._parts.values():
                part.fitter.pump.close()
            self._tell("ended", str(error))
            return
        drained = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            for part in self._parts.values():
                tasks.create_task(part.fitter.keeper.keep_saving(drained))
            self._tell("ready", {name: await part.answer("status", {}) for name, part in self._parts.items()})
            await self._stopping.wait()
            for part in self._parts.values():
                part.fitter.pump.close()
                part.flush()
            drained.set()
        for name, part in self._parts.items():
            self._tell("status", name, await part.answer("status", {}))
        self._tell("ended", self._cause)

    def _start(self, charges: list[Charge]) -> None:
        fits = {name: fit for charge in charges for name, fit in charge.config.fits.items()}
        load_kernels(replace(charges[0].config, fits=fits))
        workers = self._cleanup.enter_context(closing(Workers()))
        for charge in charges:
            if charge.config.state.enabled and not (folder := charge.config.state_folder).is_dir():
                raise OSError(f"{socket.gethostname()} has no {folder}: all machines must share [state] dir")
            ports = self._cleanup.enter_context(closing(Ports()))
            tell = partial(self._tell_of, charge.name)
            self._parts[charge.name] = HostedPart(charge, tell, self._context, ports, workers)
        gc.freeze()

    def _stop(self, cause: str = "it was stopped") -> None:
        self._cause = self._cause or cause
        asyncio.get_running_loop().remove_reader(sys.stdin)
        self._stopping.set()
        if not self._charges.done():
            self._charges.set_result([])

    def _lose_front(self) -> None:
        if not self._stopping.is_set():
            log.warning("a shard stops, as its front is gone", parts=list(self._parts))
        self._has_front = False
        self._stop()

    def _on_event(self, event: Event) -> None:
        if event.kind == zmq.EVENT_DISCONNECTED:
            self._lose_front()

    def _tell(self, *message: Any) -> None:
        try:
            if self._has_front and not self._link.socket.closed:
                self._link.send(list(message))
        except zmq.Again:
            self._lose_front()

    def _tell_of(self, part: str, kind: str, *details: Any) -> None:
        self._tell(kind, part, *details)

    def _on_message(self, message: list[Any]) -> None:
        match message:
            case ["start", charges] if not self._charges.done():
                self._charges.set_result(pickle.loads(charges))  # from the front, whose code Dask runs anyway
            case ["beat"]:
                self._tell("beat")
            case ["stop"]:
                self._stop()
            case ["drop", fit, keys]:
                for part in self._parts.values():
                    part.drop_copies(fit, keys)
            case ["ask", number, name, op, request] if not self._stopping.is_set():
                self._tasks.add(task := asyncio.create_task(self._answer(number, name, op, request)))
                task.add_done_callback(self._tasks.discard)

    async def _answer(self, number: int, name: str, op: str, request: Reply) -> None:
        reply = await packed_reply(partial(self._parts[name].answer, op, request))
        self._parts[name].flush()
        self._tell("answer", number, reply)


async def _run(invitation: Invitation, context: zmq.Context[Socket]) -> None:
    with ExitStack() as cleanup:
        await Shard(invitation, context, cleanup).run()


def main() -> None:
    gc.set_threshold(50_000)  # as for any command
    configure_logs()
    with open_context() as context:
        uvloop.run(_run(pickle.load(sys.stdin.buffer), context))


if __name__ == "__main__":
    main()
