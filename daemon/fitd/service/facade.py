"""What users meet of a daemon, wherever its fits run: output, control, metrics, signals and reloads."""

import asyncio
import os
import signal
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import zmq

from fitd.config import Config, load_config
from fitd.engine.control import OPERATIONS, Reply
from fitd.options import OptionError, suggest
from fitd.samples.values import brief
from fitd.service.control import serving_control
from fitd.service.logs import configure_logs, log
from fitd.service.notify import feed_watchdog, notify
from fitd.service.outlet import Outlet, open_outlet, queue_length
from fitd.service.ports import Plan, Ports
from fitd.service.sockets import Socket, open_context

_OPS = ["status", "checkpoint", "reload", *OPERATIONS]


@contextmanager
def daemon_process() -> Iterator[zmq.Context[Socket]]:
    configure_logs()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))  # until there is state to save
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with open_context() as context:
        yield context
    log.info("stopped")


class Facade(ABC):
    """The control socket is apart from the other ports, as it must outlast the request that replaces it."""

    def __init__(self, config: Config, context: zmq.Context[Socket], ports: Ports, control: Ports) -> None:
        self._config, self._context, self._ports, self._control = config, context, ports, control
        self._started, self._version = time.monotonic(), version("fitd")
        self._reloading, self._reload_complaint = asyncio.Lock(), ""
        self._signalled = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._open_control(config)
        ports.apply({"output": self._plans(config)["output"]})

    @abstractmethod
    async def _operate(self, op: str, request: Reply) -> Reply:
        """Any known op but `status` and `reload`."""

    @abstractmethod
    def _status_of_fits(self) -> Reply: ...

    @abstractmethod
    async def _apply(self, config: Config) -> Reply:
        """Change to this config, or raise and leave the old one running."""

    @abstractmethod
    async def _make_progress(self) -> None:
        """The watchdog is fed as long as this returns."""

    @property
    def _outlet(self) -> Outlet:
        outlet: Outlet = self._ports["output"]
        return outlet

    def _catch_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled.set)

    async def _serve_until_signalled(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._start_task, self._on_hangup)
        self._start_task(partial(feed_watchdog, self._make_progress))
        config = self._config
        log.info(
            "ready", fits=list(config.fits), output=config.output.describe(), control=config.control.bind[0]
        )
        notify("READY=1")
        await self._signalled.wait()
        self._stop_serving()

    def _start_task(self, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """None may outlive the stop: a socket that it opened would never close, nor would the context end."""
        if not self._signalled.is_set():
            self._tasks.add(task := asyncio.create_task(job()))
            task.add_done_callback(self._tasks.discard)

    def _stop_serving(self) -> None:
        self._signalled.set()
        notify("STOPPING=1")
        for task in self._tasks:
            task.cancel()
        self._control.close()

    def _plans(self, config: Config) -> dict[str, Plan]:
        opener = partial(open_outlet, self._context, config.output, queue_length(config))
        plans = {"output": Plan(config.output, opener)}
        if config.metrics.bind:
            from fitd.service.metrics import serving_metrics  # slow to import

            plans["metrics"] = Plan(
                config.metrics, partial(serving_metrics, config.metrics.bind, self._status)
            )
        return plans

    def _open_control(self, config: Config) -> None:
        opener = partial(serving_control, self._context, config.control, self._answer)
        self._control.apply({"control": Plan(config.control, opener)})

    async def _answer(self, request: Reply) -> Reply:
        self._outlet.notice_subscribers()  # so one that subscribes and then asks `get` misses nothing
        if not isinstance(op := request.pop("op", None), str):
            raise ValueError(f'a request needs an op as text, such as "status", not {brief(op)}')
        if op not in _OPS:
            raise ValueError(f"there is no op {brief(op)}; {suggest(op[:100], _OPS)}")
        if op == "status":
            return self._status()
        return await (self._reload() if op == "reload" else self._operate(op, request))

    def _status(self) -> Reply:
        config = self._config
        return {
            "version": self._version,
            "pid": os.getpid(),
            "uptime": time.monotonic() - self._started,
            "config": str(config.path),
            "reload_complaint": self._reload_complaint or None,
            "output": {
                **config.output.model_dump(include={"bind", "connect"}),
                "stalls": self._outlet.stalls,
            },
            **self._status_of_fits(),
        }

    async def _on_hangup(self) -> None:
        with suppress(ValueError, OSError):  # logged, and shown in the status
            await self._reload()

    async def _reload(self) -> Reply:
        async with self._reloading:
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                config = load_config(self._config.path)
                if config.state != self._config.state:
                    raise OptionError("[state] can change only at a restart")
                outcome = await self._apply(config)
            except (ValueError, OSError) as error:
                self._reload_complaint = str(error)
                log.error("reload refused; the old config runs on", cause=str(error))
                raise
            finally:
                notify("READY=1")
            self._config, self._reload_complaint = config, ""
            self._start_task(self._replace_control)
            log.info("reloaded", **outcome)
            return outcome

    async def _replace_control(self) -> None:
        await asyncio.sleep(0.05)  # until the answer has left
        try:
            self._open_control(self._config)
        except OSError as error:
            self._reload_complaint = f"the old control socket stays: {error}"
            log.error("reload incomplete", cause=self._reload_complaint)
