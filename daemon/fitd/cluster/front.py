"""The daemon on workers. This process holds the output and the control socket, and shards do the fitting."""

import asyncio
import pickle
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any

import uvloop
import zmq

from fitd.cluster.connection import open_cluster
from fitd.cluster.fleet import Fleet
from fitd.cluster.placement import Placement
from fitd.cluster.post import Down, Post
from fitd.cluster.requests import ask_all, operate
from fitd.cluster.split import Part, describe_split
from fitd.config import Config
from fitd.engine.control import Reply
from fitd.engine.identity import identity
from fitd.service.facade import Facade, daemon_process
from fitd.service.logs import log
from fitd.service.part_folders import keeping_state_in
from fitd.service.ports import Ports
from fitd.service.sockets import Socket
from fitd.service.state_folder import StateFolder

_STATUS_SECONDS = 1.0  # between looks at the shards, and the longest wait for one
_SLOW_SECONDS = 3.0


def serve_on_cluster(config: Config, workers: int | None, scheduler: str | None) -> None:
    with daemon_process() as context, closing(StateFolder(config.state_folder)) as folder:
        if config.state.enabled:
            folder.lock()
        with open_cluster(workers, scheduler) as client:
            uvloop.run(_run(config, Placement(client), context))


async def _run(config: Config, placement: Placement, context: zmq.Context[Socket]) -> None:
    with closing(Ports()) as ports, closing(Ports()) as control, ExitStack() as cleanup:
        await Front(config, context, ports, control, Fleet(config, placement, context, cleanup)).run()


class Front(Facade):
    def __init__(
        self, config: Config, context: zmq.Context[Socket], ports: Ports, control: Ports, fleet: Fleet
    ) -> None:
        super().__init__(config, context, ports, control)
        self._fleet, fleet.publish = fleet, self._outlet.send
        self._has_started, self._is_settled = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        self._catch_signals()
        work, signalled = asyncio.create_task(self._work()), asyncio.create_task(self._signalled.wait())
        ends: list[asyncio.Future[Any]] = [work, signalled, self._fleet.broken]
        try:
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            self._stop_serving()
            await self._fleet.stop()
        for end in done:
            end.result()

    async def _work(self) -> None:
        if len(parts := self._fleet.split(self._config)) == 1:
            log.warning("one worker does all the fitting", cause=describe_split(self._config, parts))
        await self._fleet.start(self._config)
        self._ports.apply(self._plans(self._config))
        self._has_started.set()
        self._is_settled.set()
        self._tasks.add(watching := asyncio.create_task(self._watch()))
        watching.add_done_callback(self._fleet.break_if_failed)
        await self._serve_until_signalled()

    async def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._fleet.tied.wait(), _STATUS_SECONDS)
            if self._fleet.tied.is_set():
                async with self._reloading:
                    if self._fleet.tied.is_set():
                        await self._split_anew(self._config)
            self._fleet.placement.tend()
            await self._fleet.refresh(_STATUS_SECONDS)

    async def _split_anew(self, config: Config, ending: Iterable[Reply] = ()) -> None:
        """`ending` has the last result of each key whose fit does not go on."""
        self._is_settled.clear()
        try:
            await self._fleet.stop()
            for result in ending:  # now, as a new fit of that name may soon have results of its own
                self._fleet.publish_removal(result)
            await self._fleet.start(config)
        finally:
            self._is_settled.set()

    async def _answer(self, request: Reply) -> Reply:
        await self._has_started.wait()
        if request.get("op") == "status":
            await self._fleet.refresh(_STATUS_SECONDS)
        return await super()._answer(request)

    async def _operate(self, op: str, request: Reply) -> Reply:
        while True:
            while self._fleet.tied.is_set() or not self._is_settled.is_set():
                await asyncio.sleep(0.02)
            reply = await operate(self._fleet.seats, self._config.fits, op, request)
            if not (op in ("get", "predict", "samples") and self._fleet.tied.is_set()):
                break  # else it may have come from half of a key's samples
        if op in ("pause", "resume") and request.get("key") is None:
            fits = self._config.fits if request.get("fit") is None else [request["fit"]]
            paused = self._fleet.paused_fits
            (paused.update if op == "pause" else paused.difference_update)(fits)
        return reply

    def _status_of_fits(self) -> Reply:
        fleet, shards = self._fleet, []
        for post in fleet.posts:
            state, silence = "up", time.monotonic() - post.heard
            if not post.up.is_set():
                state = f"down: {post.complaint}"
            elif silence > _SLOW_SECONDS:
                state = f"silent for {silence:.0f} s"
            parts = {part.name: part.describe() for part in post.parts}
            place = {"host": post.host, "pid": post.pid, "epoch": post.epoch}
            shards.append({"shard": post.number, "state": state, **place, "parts": parts})
        gaps = {"count": fleet.gaps, "seconds": fleet.gap_seconds}
        return {"run": fleet.run, **fleet.tally.status(fleet.config), "shards": shards, "gaps": gaps}

    async def _make_progress(self) -> None:
        """A shard that hangs is replaced, so the watchdog is for the front alone."""

    async def _apply(self, config: Config) -> Reply:
        old, fleet = self._config, self._fleet
        is_same_split = set(fleet.split(config)) == {part for _, part in fleet.seats}
        if not (is_same_split or config.state.enabled):
            raise ValueError("this changes the split, and with checkpoints off no state could move: restart")
        kept = [
            n for n, fit in config.fits.items() if n in old.fits and identity(old.fits[n]) == identity(fit)
        ]
        ended = [name for name in old.fits if name not in kept]
        self._use_ports(config)
        fleet.paused_fits.difference_update(ended)
        try:
            await (self._pass_on(config) if is_same_split else self._move_to(config, ended))
        except (ValueError, OSError):
            self._use_ports(old)
            raise
        fleet.tally.restart_fits(ended)
        await fleet.refresh(_STATUS_SECONDS)
        started = [name for name in config.fits if name not in kept]
        return {"kept": kept, "started": started, "removed": [n for n in ended if n not in config.fits]}

    def _use_ports(self, config: Config) -> None:
        try:
            self._ports.apply(self._plans(config))
        finally:
            self._fleet.publish = self._outlet.send

    async def _pass_on(self, config: Config) -> None:
        """A shard that is lost meanwhile comes back with the new config."""
        await ask_all(self._fleet.seats, "status", {})
        self._fleet.config = config
        try:
            await self._send_config(config)
        except ValueError:
            self._fleet.config = self._config
            await self._send_config(self._config)
            raise

    async def _send_config(self, config: Config) -> None:
        async def send(post: Post, part: Part) -> None:
            own = keeping_state_in(self._fleet.folders.path(part.name, post.epoch), part.config(config))
            with suppress(Down):
                await post.ask(part, "reload", {"config": pickle.dumps(own)})

        await asyncio.gather(*(send(*seat) for seat in self._fleet.seats))

    async def _move_to(self, config: Config, ended: list[str]) -> None:
        lasts = [await operate(self._fleet.seats, ended, "get", {"fit": fit}) for fit in ended]
        try:
            await self._split_anew(config, [result for last in lasts for result in last["results"]])
        except (ValueError, OSError):
            await self._split_anew(self._config)
            raise
