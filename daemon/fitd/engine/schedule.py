"""Which keys of a fit have a result to publish, when they may, and which have been silent for too long."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from fitd.limits import Limits
from fitd.models.base import Model
from fitd.numerics.compiler import Ints
from fitd.windows.activity import ACTIVITY, note_activity
from fitd.windows.storage import grown

_STALE_GAPS, _LEAST_STALE_SECONDS = 10, 5.0
_SWEEP_SECONDS = 0.05  # the least time between looks at all keys


class Schedule:
    def __init__(self, model: Model, limits: Limits) -> None:
        self.queue: deque[int] = deque()  # keys with a result to publish, longest waiting first
        self.on_change = not model.has_series  # a sample queues its key
        self.next_sweep = math.inf
        self.any_stale = False
        self.keys = np.zeros(1, ACTIVITY)
        self._queued = self.keys["queued"]
        self._held_back: list[tuple[float, int]] = []  # a heap of the keys that wait for `max_rate`
        self._least_gap = 1 / (model.max_rate or math.inf)
        self._stale_after, self._forget_after = model.stale_after, limits.forget_after or math.inf
        self._soonest_silence = min(model.stale_after or _LEAST_STALE_SECONDS, self._forget_after)

    def reserve(self, slots: int) -> None:
        if slots > len(self.keys):
            self.keys = grown(self.keys, slots)
            self._queued = self.keys["queued"]

    def hear(self, slots: Ints, effects: Ints, now: float) -> None:
        if queued := note_activity(self.keys, slots, effects, now, self.on_change):
            self.queue.extend(effects[:queued].tolist())
        if now + self._soonest_silence < self.next_sweep:
            self.next_sweep = now + self._soonest_silence

    def enqueue(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if not self._queued[slot]:
                self._queued[slot] = True
                self.queue.append(slot)

    def take(self, most: int, now: float, is_ready: Callable[[int], bool] | None = None) -> Ints:
        """Up to so many keys to publish now. One that is not ready is the caller's to put back in `queue`."""
        taken = []
        while self.queue and most:
            slot, most = self.queue.popleft(), most - 1
            if is_ready and not is_ready(slot):
                continue
            if self._least_gap and not self.may_send(slot, now):
                heapq.heappush(self._held_back, (self.keys["sent"][slot] + self._least_gap, slot))
            else:
                self._queued[slot] = False
                taken.append(slot)
        return np.array(taken, np.int64)

    def may_send(self, slot: int, now: float) -> bool:
        """Under `max_rate`. If so, this takes the key's turn."""
        sent = self.keys["sent"]
        if sent[slot] and now < sent[slot] + self._least_gap:
            return False
        sent[slot] = now
        return True

    def deadline(self) -> float:
        return min(self.next_sweep, self._held_back[0][0]) if self._held_back else self.next_sweep

    def release_held_back(self, now: float) -> None:
        while self._held_back and self._held_back[0][0] <= now:
            self.queue.append(heapq.heappop(self._held_back)[1])

    def sweep(self, now: float, paused: set[int]) -> tuple[Ints, Ints]:
        """Returns the keys that have just gone stale, which are queued, and those to forget."""
        keys = self.keys
        heard = np.where(keys["heard"] > 0, keys["heard"], math.inf)
        heard[list(paused)] = math.inf
        patience = self._stale_after or np.maximum(_STALE_GAPS * keys["usual_gap"], _LEAST_STALE_SECONDS)
        stale_at, forget_at = np.where(keys["stale"], math.inf, heard + patience), heard + self._forget_after
        if (silent := np.flatnonzero(stale_at <= now)).size:
            keys["stale"][silent] = self.any_stale = True
            self.enqueue(silent.tolist())
        deadlines = np.concatenate([stale_at, forget_at])
        self.next_sweep = max(deadlines.min(where=deadlines > now, initial=math.inf), now + _SWEEP_SECONDS)
        return silent, np.flatnonzero(forget_at <= now)

    def forget(self, slots: Ints) -> None:
        if self._queued[slots].any():
            gone = set(slots.tolist())
            self.queue = deque(slot for slot in self.queue if slot not in gone)
            self._held_back = sorted(waiting for waiting in self._held_back if waiting[1] not in gone)
        self.keys[slots] = 0

    def restore(self, slots: int, now: float) -> None:
        """Restored keys are stale until a sample comes."""
        self.reserve(slots)
        restored = self.keys[:slots]
        restored["heard"], restored["stale"], restored["restored"] = now, True, True
        self.any_stale, self.next_sweep = True, now

    def take_over(self, old: "Schedule", old_slots: Ints) -> None:
        """Another's keys now have the first slots, in this order."""
        self.keys[: len(old_slots)] = old.keys[old_slots]
        self._queued[:] = False
        self.enqueue(range(len(old_slots)) if self.on_change else ())
