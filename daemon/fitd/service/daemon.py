"""Start the service, run it, and stop it cleanly."""

import asyncio
import gc
import secrets
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import zmq
import zmq.asyncio

from fitd.config import Config
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.service.control import ControlServer
from fitd.service.keeper import Keeper
from fitd.service.kernels import load_kernels
from fitd.service.logs import ComplaintLog, configure_logs, log
from fitd.service.pump import Pump
from fitd.service.sockets import Socket, attached
from fitd.service.workers import Workers

_QUEUED_MESSAGES = 20_000  # for each sender
_QUEUED_RESULTS = 20_000  # for each subscriber
_MAX_REQUEST_BYTES = 16 * 2**20
_LINGER_MS = 1000  # for the last results at a stop


def serve(config: Config) -> None:
    configure_logs()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))  # until there is state to save
    with zmq.Context() as context:
        context.linger = 0
        asyncio.run(_run(config, context))
    log.info("stopped")


async def _run(config: Config, context: zmq.Context[Socket]) -> None:
    with ExitStack() as opened:
        output = context.socket(zmq.PUB)
        output.sndhwm, output.linger = _QUEUED_RESULTS, _LINGER_MS
        opened.enter_context(attached(output, config.output, "output"))
        control = zmq.asyncio.Socket(context, zmq.ROUTER)
        control.linger, control.maxmsgsize = 0, _MAX_REQUEST_BYTES
        opened.enter_context(attached(control, config.control, "control", private=True))
        load_kernels(config)
        workers = opened.enter_context(closing(Workers()))
        outside = Outside(_sender(output), ComplaintLog(), time.monotonic(), workers.run, workers.count)
        engine = Engine(config, secrets.token_hex(8), outside)
        keeper = Keeper(engine)
        keeper.restore()
        inputs = {name: _open_input(context, engine, name, opened) for name in config.inputs}
        gc.freeze()  # a collection then passes over numba's many objects
        gc.set_threshold(50_000)
        pump = Pump(engine, inputs, output)
        workers.after_job = pump.wake
        await _run_until_signal(engine, keeper, pump, control)


async def _run_until_signal(engine: Engine, keeper: Keeper, pump: Pump, control: zmq.asyncio.Socket) -> None:
    loop, signalled, drained = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, signalled.set)
    loop.add_signal_handler(signal.SIGHUP, log.warning, "SIGHUP ignored: restart fitd to apply a new config")
    async with asyncio.TaskGroup() as tasks:
        answering = tasks.create_task(ControlServer(engine, keeper, pump.after_request).serve(control))
        tasks.create_task(keeper.keep_saving(drained))
        config = engine.config
        log.info(
            "ready", fits=list(config.fits), output=config.output.describe(), control=config.control.bind[0]
        )
        await signalled.wait()
        answering.cancel()
        await asyncio.wait([answering])
        pump.close()
        drained.set()


def _open_input(context: zmq.Context[Socket], engine: Engine, name: str, opened: ExitStack) -> Socket:
    options = engine.config.inputs[name]
    socket = context.socket(zmq.SUB if options.socket == "sub" else zmq.PULL)
    socket.rcvhwm, socket.sndhwm = _QUEUED_MESSAGES, 0  # subscriptions beyond the send limit would vanish
    if options.socket == "sub":
        for prefix in engine.sources[name].prefixes:
            socket.subscribe(prefix)
    log.info("input", name=name, socket=options.socket, endpoints=options.describe())
    return opened.enter_context(attached(socket, options, f"input.{name}"))


def _sender(output: Socket) -> Callable[[bytes, bytes], None]:
    """Goes past pyzmq's Python layer, which doubles the cost."""
    send, more = zmq.backend.Socket.send, int(zmq.SNDMORE)

    def send_result(topic: bytes, payload: bytes) -> None:
        send(output, topic, more)
        send(output, payload)

    return send_result
