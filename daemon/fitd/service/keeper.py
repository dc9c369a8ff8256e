"""Restore the engine at the start, and save it on a timer and at the stop."""

import asyncio
import fcntl
import os
import time
from contextlib import suppress
from typing import Any

from fitd.engine.core import Engine
from fitd.engine.state import capture, restore
from fitd.service.checkpoints import Damaged, read_checkpoint, write_checkpoint
from fitd.service.logs import log

_MOST_TIME_SAVING = 0.1  # a large state stretches the interval, to keep to this share


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._options = engine, engine.config.state
        self._path = engine.config.state_folder / "checkpoint"
        self._saved_changes = 0
        self._saved_at: float | None = None
        self._complaint: str | None = None
        self._saving = asyncio.Lock()

    def restore(self) -> None:
        if not self._options.enabled:
            return
        self._lock_folder()
        try:
            self._saved_at, fits = read_checkpoint(self._path)
        except FileNotFoundError:
            return
        except Damaged as error:
            self._complaint = f"the checkpoint was set aside as {self._set_aside('damaged')}: {error}"
            log.error("starting afresh", cause=self._complaint)
            return
        restored, dropped = restore(self._engine, fits)
        log.info("restored", fits=restored, age=f"{time.time() - self._saved_at:.0f}s")
        if dropped:
            log.warning(
                "these fits have changed or gone, and their state is not used",
                fits=dropped,
                kept_in=self._set_aside("unused"),
            )
            write_checkpoint(self._path, capture(self._engine))

    def _lock_folder(self) -> None:
        """For as long as the process lives."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(self._path.parent, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(
                f"another fitd keeps its state in {self._path.parent}: stop it, or set dir under [state]"
            ) from None

    def _set_aside(self, why: str) -> str:
        return str(self._path.rename(self._path.with_name(f"{why}-{time.strftime('%Y%m%dT%H%M%S')}")))

    async def keep_saving(self, stopped: asyncio.Event) -> None:
        """Until the event is set, and once more then."""
        pause = self._options.every
        while self._options.enabled:
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), pause)
            is_last, start = stopped.is_set(), time.monotonic()
            with suppress(OSError):
                await self.save()
            if is_last:
                return
            pause = max(self._options.every, (time.monotonic() - start) / _MOST_TIME_SAVING)

    async def save(self) -> None:
        if not self._options.enabled:
            raise ValueError("checkpoints are off: set enabled = true under [state]")
        async with self._saving:
            changes = sum(feed.changes for feed in self._engine.feeds.values())
            if changes == self._saved_changes:
                return
            try:
                await asyncio.to_thread(write_checkpoint, self._path, capture(self._engine))
            except OSError as error:
                if self._complaint != (complaint := f"can't save a checkpoint: {error}"):
                    log.error("fitting goes on unsaved", cause=complaint)
                self._complaint = complaint
                raise
            self._saved_changes, self._saved_at, self._complaint = changes, time.time(), None

    def status(self) -> dict[str, Any]:
        age = None if self._saved_at is None else time.time() - self._saved_at
        return {"checkpoint_age": age, "checkpoint_complaint": self._complaint}
