"""A fit whose results are worked out in other processes, so that they delay nothing else."""

import asyncio
from functools import partial

from fitd.engine.feed import Feed
from fitd.engine.jobs import Jobs
from fitd.engine.outside import Outside
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.numerics.compiler import Ints


class SlowFeed(Feed):
    def __init__(self, name: str, run: str, model: Model, limits: Limits, outside: Outside) -> None:
        super().__init__(name, run, model, limits, outside)
        self.fitting.reporter.drafts_only = True
        self._jobs = Jobs(model, self.fitting.windows.layout, self.fitting.reporter, outside)
        self._jobs.on_idle = self._unpark
        self._parked: set[int] = set()  # keys that changed while their last result was being worked out
        self._has_new_orders = False

    @property
    def has_work(self) -> bool:
        return self._jobs.has_free_worker and (self._has_new_orders or bool(self.schedule.queue))

    def publish(self, most: int) -> None:
        self._publish(self.schedule.take(most, self._outside.now, self._is_free))
        self._has_new_orders = False
        self._jobs.start()

    def result_due(self, slot: int, result: Fields) -> None:
        if not self._jobs.is_overloaded:
            super().result_due(slot, result)
            return
        self.fitting.counters["skipped_results"] += 1
        self.complaints.add(b"", "results fall due faster than they can be fitted, so some are skipped")
        self._announce([slot])

    async def current(self, slots: Ints) -> list[tuple[int, Fields]]:
        waits = []
        for slot, result in self._drafts(slots):
            waits.append((slot, done := asyncio.get_running_loop().create_future()))
            self._jobs.order(slot, result, partial(_settle, done))
        self._jobs.start()
        return [(slot, result) for slot, done in waits if (result := await done)]

    def _release(self, slot: int, result: Fields) -> None:
        self._has_new_orders = True
        self._jobs.order(slot, result, partial(self._send_unless_removed, slot))

    def _send_unless_removed(self, slot: int, result: Fields | None) -> None:
        if result:
            self._send(slot, result)

    def _send_removal(self, slot: int, result: Fields) -> None:
        super()._send_removal(slot, self._jobs.latest(slot, result))
        self._parked.discard(slot)
        self._jobs.cancel(slot)

    def _is_free(self, slot: int) -> bool:
        """A key that is not free is parked."""
        if is_busy := self._jobs.is_busy(slot):
            self._parked.add(slot)
        return not is_busy

    def _unpark(self, slot: int) -> None:
        if slot in self._parked:
            self._parked.remove(slot)
            self.schedule.queue.append(slot)


def _settle(done: asyncio.Future[Fields | None], result: Fields | None) -> None:
    if not done.cancelled():
        done.set_result(result)
