"""A config's fits at work, with their inputs and checkpoints."""

import time
from collections.abc import Callable
from functools import partial

import zmq

from fitd.config import Config
from fitd.engine.control import OPERATIONS, Reply
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.service.inlet import open_inlet
from fitd.service.keeper import Keeper
from fitd.service.kernels import compile_aside
from fitd.service.logs import ComplaintLog
from fitd.service.ports import Plan, Ports
from fitd.service.pump import Pump
from fitd.service.sockets import Socket
from fitd.service.workers import Workers


class Fitter:
    """`others` are the plans of its owner's ports, among them an `output` that can `send`."""

    def __init__(
        self,
        config: Config,
        run: str,
        context: zmq.Context[Socket],
        ports: Ports,
        others: Callable[[Config], dict[str, Plan]],
        workers: Workers,
    ) -> None:
        self._context, self._ports, self._others = context, ports, others
        outside = Outside(ports["output"].send, ComplaintLog(), time.monotonic(), workers.run, workers.count)
        self.engine = Engine(config, run, outside)
        self.keeper, self.pump = Keeper(self.engine), Pump(self.engine)
        self.keeper.restore()
        workers.after_job.append(self.pump.wake)
        ports.apply(self._plans(config))
        self._connect()

    def _plans(self, config: Config) -> dict[str, Plan]:
        limit, plans = config.limits.max_message_bytes, self._others(config)
        for name, options in config.inputs.items():
            # How payloads are decoded is no concern of the socket, which keeps its senders meanwhile.
            settings = options.model_copy(
                update=dict.fromkeys(("format", "framing", "dtype", "columns", "sequence"))
            )
            plans[f"input.{name}"] = Plan(
                (settings, limit), partial(open_inlet, self._context, name, options, limit)
            )
        return plans

    def _connect(self) -> None:
        self.engine.outside.send = self._ports["output"].send
        self.pump.attach({name: self._ports[f"input.{name}"] for name in self.engine.config.inputs})

    async def operate(self, op: str, request: Reply) -> Reply:
        self.engine.outside.now = time.monotonic()
        self.pump.wake()
        if op == "checkpoint":
            await self.keeper.save()
            return {}
        return await OPERATIONS[op](self.engine, request)

    def status(self) -> Reply:
        self.engine.outside.now = time.monotonic()
        status = self.engine.status()
        for name, section in status["inputs"].items():
            section["behind_for"] = self._ports[f"input.{name}"].behind_for()
        for name, section in status["fits"].items():
            section["waiting_keys"] = len(self.engine.feeds[name].schedule.queue)
        return {**self.keeper.status(), **status}

    async def apply(self, config: Config) -> Reply:
        if any(fit not in self.engine.config.fits.values() for fit in config.fits.values()):
            await compile_aside(config)
        self.pump.catch_up()
        try:
            self._ports.apply(self._plans(config))
            self.engine.outside.send = self._ports["output"].send
            return {**self.engine.reconfigure(config)}
        finally:
            self._connect()
