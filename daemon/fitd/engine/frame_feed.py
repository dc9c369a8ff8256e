"""A fit of frames, tracked a few at a time. Large ones are searched in other processes, to delay nothing."""

import asyncio
from functools import partial

import numpy as np

from fitd.engine.feed import Feed
from fitd.engine.outside import Outside
from fitd.fits.frame_fitting import Frame, FrameFitting
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.models.edges.extraction import Segments
from fitd.numerics.compiler import Ints

# Work is counted in points.
_A_FRAME = 1_000  # for tracking it
_A_TURN = 6_000
_LARGE_SCAN, _LARGE_CLOUD = 20_000, 4_000
_BACKLOG = 10_000_000  # beyond this, the inputs wait


class FrameFeed(Feed):
    fitting: FrameFitting

    def __init__(self, name: str, run: str, model: Model, limits: Limits, outside: Outside) -> None:
        super().__init__(name, run, model, limits, outside)
        self.fitting.after_ingest = self._catch_up
        self.schedule.on_change = False  # a key has changed once its frame is tracked, and not when it comes
        self._large = _LARGE_SCAN if self.fitting.model.ranges else _LARGE_CLOUD
        self._jobs = 0

    @property
    def has_work(self) -> bool:
        return bool(self.schedule.queue) or self._next_key() is not None

    def publish(self, most: int) -> None:
        if not self.schedule.queue:
            self._work()
        super().publish(most)

    async def current(self, slots: Ints) -> list[tuple[int, Fields]]:
        waiting = self.fitting.waiting
        tracked = {slot: asyncio.Event() for slot in slots.tolist() if slot in waiting}
        for slot, event in tracked.items():
            waiting[slot][-1].waiters.append(event.set)
        names = [self.fitting.keys.names[slot] for slot in slots]
        for event in tracked.values():
            await event.wait()
        live = self.fitting.keys.slots  # a key may have gone meanwhile
        return await super().current(np.array([live[name] for name in names if name in live], np.int64))

    def _catch_up(self) -> None:
        self._work()
        waiting = self.fitting.waiting
        excess = sum(_cost(frame) for frames in waiting.values() for frame in frames) - _BACKLOG
        while excess > 0:
            excess -= self._track(next(iter(waiting)))

    def _work(self) -> None:
        done = 0
        while done < _A_TURN and (slot := self._next_key()) is not None:
            frame = self.fitting.waiting[slot][0]
            if self._needs_worker(frame):
                frame.is_away, self._jobs = True, self._jobs + 1
                task = partial(self.fitting.model.finder(), frame.points)
                self._outside.run_job(task, partial(self._finish, frame))
            else:
                done += self._track(slot)

    def _next_key(self) -> int | None:
        has_free_worker = self._jobs < self._outside.workers
        for slot, frames in self.fitting.waiting.items():
            if not frames[0].is_away and (has_free_worker or not self._needs_worker(frames[0])):
                return slot
        return None

    def _needs_worker(self, frame: Frame) -> bool:
        return len(frame.points) > self._large and frame.segments is None

    def _finish(self, frame: Frame, segments: Segments | None) -> None:
        if segments is None:
            self.complaints.add(b"", "the search of a large frame failed, so it counts as empty")
            frame.points = frame.points[:0]
        frame.segments, frame.is_away, self._jobs = segments, False, self._jobs - 1

    def _track(self, slot: int) -> int:
        cost = _cost(self.fitting.waiting[slot][0])
        self.fitting.track_next(slot)
        self._announce([] if self.model.every else [slot])
        return cost


def _cost(frame: Frame) -> int:
    return _A_FRAME + len(frame.points)
