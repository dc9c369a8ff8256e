"""Start the service, run it, reload it, and stop it cleanly."""

import asyncio
import gc
import os
import secrets
import signal
import sys
import time
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version

import uvloop
import zmq

from fitd.config import Config, load_config
from fitd.engine.control import OPERATIONS, Reply
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.options import OptionError, suggest
from fitd.samples.values import brief
from fitd.service.control import serving_control
from fitd.service.inlet import open_inlet
from fitd.service.keeper import Keeper
from fitd.service.kernels import compile_aside, load_kernels
from fitd.service.logs import ComplaintLog, configure_logs, log
from fitd.service.notify import feed_watchdog, notify
from fitd.service.outlet import open_outlet, queue_length
from fitd.service.ports import Plan, Ports
from fitd.service.pump import Pump
from fitd.service.sockets import Socket
from fitd.service.workers import Workers


def serve(config: Config) -> None:
    configure_logs()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))  # until there is state to save
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with zmq.Context() as context:
        context.linger = 0
        uvloop.run(_run(config, context))
    log.info("stopped")


async def _run(config: Config, context: zmq.Context[Socket]) -> None:
    with closing(Ports()) as ports, closing(Ports()) as control, closing(Workers()) as workers:
        await Service(config, context, ports, control, workers).run()


class Service:
    """The control socket is apart from the other ports, as it must outlast the request that replaces it."""

    def __init__(
        self, config: Config, context: zmq.Context[Socket], ports: Ports, control: Ports, workers: Workers
    ) -> None:
        self._context, self._ports, self._control = context, ports, control
        self._started, self._version = time.monotonic(), version("fitd")
        self._reloading, self._reload_complaint = asyncio.Lock(), ""
        self._tasks: set[asyncio.Task[None]] = set()
        # Bound before compiling, so that a mistake shows at once; inputs after it, so that none backs up.
        self._open_control(config)
        ports.apply({"output": self._plans(config)["output"]})
        load_kernels(config)
        outside = Outside(ports["output"].send, ComplaintLog(), time.monotonic(), workers.run, workers.count)
        self._engine = Engine(config, secrets.token_hex(8), outside)
        self._keeper, self._pump = Keeper(self._engine), Pump(self._engine)
        self._keeper.restore()
        workers.after_job = self._pump.wake
        ports.apply(self._plans(config))
        self._connect()
        gc.freeze()  # a collection then passes over numba's many objects

    async def run(self) -> None:
        loop, signalled, drained = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, signalled.set)
        loop.add_signal_handler(signal.SIGHUP, self._on_hangup)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keeper.keep_saving(drained))
            watchdog = tasks.create_task(feed_watchdog(self._pump.complete_a_turn))
            config = self._engine.config
            log.info(
                "ready",
                fits=list(config.fits),
                output=config.output.describe(),
                control=config.control.bind[0],
            )
            notify("READY=1")
            await signalled.wait()
            notify("STOPPING=1")
            for task in (watchdog, *self._tasks):
                task.cancel()
            self._control.close()
            self._pump.close()
            drained.set()

    def _plans(self, config: Config) -> dict[str, Plan]:
        limit = config.limits.max_message_bytes
        plans = {
            "output": Plan(
                config.output, partial(open_outlet, self._context, config.output, queue_length(config))
            )
        }
        for name, options in config.inputs.items():
            # How payloads are decoded is no concern of the socket, which keeps its senders meanwhile.
            settings = options.model_copy(
                update=dict.fromkeys(("format", "framing", "dtype", "columns", "sequence"))
            )
            plans[f"input.{name}"] = Plan(
                (settings, limit), partial(open_inlet, self._context, name, options, limit)
            )
        if config.metrics.bind:
            from fitd.service.metrics import serving_metrics  # slow to import

            plans["metrics"] = Plan(
                config.metrics, partial(serving_metrics, config.metrics.bind, self._status)
            )
        return plans

    def _open_control(self, config: Config) -> None:
        opener = partial(serving_control, self._context, config.control, self._answer)
        self._control.apply({"control": Plan(config.control, opener)})

    def _connect(self) -> None:
        self._engine.outside.send = self._ports["output"].send
        self._pump.attach({name: self._ports[f"input.{name}"] for name in self._engine.config.inputs})

    async def _answer(self, request: Reply) -> Reply:
        self._engine.outside.now = time.monotonic()
        self._ports[
            "output"
        ].notice_subscribers()  # so one that subscribes and then asks `get` misses nothing
        self._pump.wake()
        if not isinstance(op := request.pop("op", None), str):
            raise ValueError(f'a request needs an op as text, such as "status", not {brief(op)}')
        if op == "status":
            return self._status()
        if op == "checkpoint":
            await self._keeper.save()
            return {}
        if op == "reload":
            return await self._reload()
        if op not in OPERATIONS:
            known = ["status", "checkpoint", "reload", *OPERATIONS]
            raise ValueError(f"there is no op {brief(op)}; {suggest(op[:100], known)}")
        return await OPERATIONS[op](self._engine, request)

    def _status(self) -> Reply:
        self._engine.outside.now = time.monotonic()
        config, status = self._engine.config, self._engine.status()
        for name, section in status["inputs"].items():
            section["behind_for"] = self._ports[f"input.{name}"].behind_for()
        for name, section in status["fits"].items():
            section["waiting_keys"] = len(self._engine.feeds[name].schedule.queue)
        return {
            "version": self._version,
            "pid": os.getpid(),
            "uptime": time.monotonic() - self._started,
            "config": str(config.path),
            "reload_complaint": self._reload_complaint or None,
            "output": {
                **config.output.model_dump(include={"bind", "connect"}),
                "stalls": self._ports["output"].stalls,
            },
            **self._keeper.status(),
            **status,
        }

    def _on_hangup(self) -> None:
        async def reload() -> None:
            with suppress(ValueError, OSError):  # logged, and shown in the status
                await self._reload()

        self._tasks.add(task := asyncio.create_task(reload()))
        task.add_done_callback(self._tasks.discard)

    async def _reload(self) -> Reply:
        async with self._reloading:
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                outcome = await self._apply(load_config(self._engine.config.path))
            except (ValueError, OSError) as error:
                self._reload_complaint = str(error)
                log.error("reload refused; the old config runs on", cause=str(error))
                raise
            finally:
                notify("READY=1")
            self._reload_complaint = ""
            log.info("reloaded", **outcome)
            return outcome

    async def _apply(self, config: Config) -> Reply:
        old = self._engine.config
        if config.state != old.state:
            raise OptionError("[state] can change only at a restart")
        if any(fit not in old.fits.values() for fit in config.fits.values()):
            await compile_aside(config)
        self._pump.catch_up()
        try:
            self._ports.apply(self._plans(config))
            self._engine.outside.send = self._ports["output"].send
            outcome = self._engine.reconfigure(config)
        finally:
            self._connect()
        asyncio.get_running_loop().call_later(
            0.05, self._replace_control, config
        )  # once this has been answered
        return {**outcome}

    def _replace_control(self, config: Config) -> None:
        try:
            self._open_control(config)
        except OSError as error:
            self._reload_complaint = f"the old control socket stays: {error}"
            log.error("reload incomplete", cause=self._reload_complaint)
