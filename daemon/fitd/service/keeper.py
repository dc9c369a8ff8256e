"""Restore the engine at the start, and save it on a timer and at the stop."""

import asyncio
import errno
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from fitd.engine.core import Engine
from fitd.engine.state import Revision, capture, restore, revisions
from fitd.engine.vetting import Unsound
from fitd.service.checkpoints import Damaged, Draft, read_checkpoint
from fitd.service.logs import log
from fitd.service.state_folder import StateFolder

_MOST_TIME_SAVING = 0.1  # a large state stretches the interval, to keep to this share


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._options = engine, engine.config.state
        self._folder = StateFolder(engine.config.state_folder)
        self._saved: dict[str, Revision] | None = revisions(engine.feeds)
        self._saved_at: float | None = None
        self.safe_until = time.monotonic()  # all changes before this are on disk
        self._complaint: str | None = None
        self._saving = asyncio.Lock()

    def restore(self) -> None:
        if self._options.enabled:
            self._folder.lock()
            self.recover()

    def recover(self) -> None:
        """The folder must be ours already."""
        self._folder.drop_draft()
        for file in (self._folder.newest, self._folder.previous):
            try:
                self._restore_from(file)
                return
            except FileNotFoundError:
                continue
            except (Damaged, Unsound) as error:
                self._complaint = f"a checkpoint was set aside as {self._folder.set_aside(file)}: {error}"
                log.error("damaged checkpoint", cause=self._complaint)
        if self._complaint:
            log.error("starting afresh, as there is no whole checkpoint")

    def _restore_from(self, file: Path) -> None:
        try:
            saved_at, fits = read_checkpoint(file)
        except OSError as error:
            if error.errno == errno.EIO:
                raise Damaged("the disk can't read it") from None
            raise
        restored, dropped = restore(self._engine, fits)
        self._saved_at = saved_at
        log.info("restored", fits=restored, file=file.name, age=f"{time.time() - saved_at:.0f}s")
        if dropped:
            kept_in = str(self._folder.keep_copy(file))
            log.warning(
                "these fits have changed or gone, and their state is not used", fits=dropped, kept_in=kept_in
            )
            self._saved = None

    async def keep_saving(self, stopped: asyncio.Event) -> None:
        """Until the event is set, and once more then."""
        took = 0.0
        while self._options.enabled:
            pause = max(self._options.every, took / _MOST_TIME_SAVING)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), pause)
            is_last, start = stopped.is_set(), time.monotonic()
            with suppress(OSError):
                await self.save()
            if is_last:
                return
            took = time.monotonic() - start

    async def save(self) -> None:
        if not self._options.enabled:
            raise ValueError("checkpoints are off: set enabled = true under [state]")
        # A thread can't be cancelled, so the lock must stay held until its write is over.
        if failure := await asyncio.shield(self._save_if_changed()):
            raise OSError(failure)

    async def _save_if_changed(self) -> str | None:
        """Returns why it failed, if it did."""
        async with self._saving:
            began = time.monotonic()
            if revisions(self._engine.feeds) == self._saved:
                self.safe_until = began
                return None
            try:
                self._saved = await self._write()
            except (OSError, MemoryError) as error:
                await asyncio.to_thread(self._folder.drop_draft)
                self._note(f"can't save a checkpoint: {str(error) or 'out of memory'}")
            else:
                self._saved_at, self.safe_until = time.time(), began
                self._note(None)
            return self._complaint

    async def _write(self) -> dict[str, Revision]:
        """The fits go on between the steps, so only one of them is copied at a time."""
        written: dict[str, Revision] = {}
        with closing(await asyncio.to_thread(Draft, self._folder.draft)) as draft:
            for name in list(self._engine.feeds):
                if feed := self._engine.feeds.get(name):  # a reload may have removed it meanwhile
                    written |= revisions({name: feed})
                    await asyncio.to_thread(draft.add, name, capture(feed))
            await asyncio.to_thread(draft.finish)
        await asyncio.to_thread(self._folder.promote_draft)
        return written

    def _note(self, complaint: str | None) -> None:
        if complaint and complaint != self._complaint:
            log.error("fitting goes on unsaved", cause=complaint)
        elif self._complaint and not complaint:
            log.info("saved a whole checkpoint again")
        self._complaint = complaint

    def status(self) -> dict[str, Any]:
        age = None if self._saved_at is None else time.time() - self._saved_at
        return {"checkpoint_age": age, "checkpoint_complaint": self._complaint}
