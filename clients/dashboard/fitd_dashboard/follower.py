"""Keep a store in step with a daemon that may come, go and come back."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, NoReturn

from fitd_client.aio import Control, ControlError, NoAnswerError, Subscriber
from fitd_client.control import Reply
from fitd_client.steps import waiting_frames
from fitd_dashboard.store import Name, Store

Keywords = dict[str, Any]

_HEARTBEAT_SECONDS = 1.0
_READ_SECONDS = 0.05
_HISTORY_SECONDS = 0.2
_CATCH_UP_SECONDS = 120  # `get` may have thousands of windows to fit
_RESYNC_SECONDS = 30  # at least, between two that stalls cause
_RESULTS_A_TURN = 2000


class _PackedSubscriber(Subscriber):
    """Leaves results packed: most are replaced before anyone looks."""

    async def wait_for_daemon(self, timeout: float | None) -> None:
        await self._perform(self._await_connection(timeout))

    async def fill(self, store: Store) -> NoReturn:
        while True:
            pause = 0.0
            for _ in range(_RESULTS_A_TURN):
                if not (frames := waiting_frames(self._link.socket)):
                    pause = _READ_SECONDS
                    break
                store.put(frames[0], frames[-1])
            await asyncio.sleep(pause)


class Follower:
    def __init__(
        self,
        open_control: Callable[[], Control],
        find_output: Callable[[Reply, str | None], Keywords],
        warn: Callable[[str], None],
    ) -> None:
        """`find_output` turns the daemon's status and control endpoint into a subscriber's keywords."""
        self.store = Store()
        self.fits: dict[str, Reply] = {}  # as the daemon's status has them
        self._problem: str | None = "connecting to the daemon"
        self._run: str | None = None
        self._open_control, self._find_output, self._warn = open_control, find_output, warn
        self._heartbeat, self._sampling = open_control(), open_control()
        self._subscription: asyncio.Task[None] | None = None
        self._subscribed_to: tuple[str, Keywords] | None = None
        self._caught_up = False
        self._stalls, self._resynced = 0, -math.inf

    def state(self) -> dict[str, Any]:
        return {"connected": self._problem is None, "problem": self._problem, "run": self._run}

    async def samples(self, name: Name, limit: int) -> Reply:
        if self._problem:
            raise NoAnswerError(self._problem)
        reply = await self._sampling.request("samples", fit=name.fit, key=name.key, limit=limit)
        del reply["ok"]
        return reply

    async def follow(self) -> None:
        """Runs until cancelled. Wrong keys or endpoints end it only if they have never worked."""
        recording = asyncio.create_task(self._record())
        try:
            async with self._heartbeat, self._sampling:
                while True:
                    try:
                        await self._check()
                    except (OSError, ValueError) as error:
                        if self._run is None and not isinstance(error, TimeoutError | ControlError):
                            raise
                        await self._note_loss(str(error))
                    await asyncio.sleep(_HEARTBEAT_SECONDS)
        finally:
            recording.cancel()
            await self._unsubscribe()

    async def _record(self) -> NoReturn:
        while True:
            self.store.record_histories()
            await asyncio.sleep(_HISTORY_SECONDS)

    async def _check(self) -> None:
        if self._subscription and self._subscription.done():
            failed, self._subscription, self._subscribed_to = self._subscription, None, None
            failed.result()
        status = await self._heartbeat.status()
        self.fits = status["fits"]
        source = status["run"], self._find_output(status, self._heartbeat.endpoint)
        stalls = status["output"]["stalls"]
        if source != self._subscribed_to or self._is_resync_due(stalls):
            if source != self._subscribed_to:
                self._problem = "catching up with the daemon"
            await self._unsubscribe()
            self._stalls = stalls
            self._subscribed_to, self._subscription = source, asyncio.create_task(self._subscribe(*source))
        elif self._caught_up:
            self._problem = None

    def _is_resync_due(self, stalls: int) -> bool:
        """A stall means that some subscriber missed results. If it was this one, a quiet key would stay wrong."""
        now = time.monotonic()
        if not self._caught_up or stalls == self._stalls or now < self._resynced + _RESYNC_SECONDS:
            return False
        self._resynced = now
        return True

    async def _note_loss(self, problem: str) -> None:
        if problem != self._problem:
            self._warn(f"waiting for the daemon: {problem}")
        self._problem = problem
        if self._caught_up:  # otherwise our own `get` may be what keeps the daemon busy
            await self._unsubscribe()

    async def _subscribe(self, run: str, output: Keywords) -> None:
        async with _PackedSubscriber(**output) as subscriber:
            await subscriber.wait_for_daemon(self._heartbeat.timeout)
            async with self._open_control() as control:
                control.timeout = _CATCH_UP_SECONDS
                self.store.replace(await control.get())
            self._run, self._problem = run, None
            self._caught_up = True
            await subscriber.fill(self.store)

    async def _unsubscribe(self) -> None:
        if self._subscription:
            self._subscription.cancel()
            await asyncio.gather(self._subscription, return_exceptions=True)
        self._subscription = self._subscribed_to = None
        self._caught_up = False
