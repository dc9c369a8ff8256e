"""One fit of the daemon, and when its results go out."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgpack
import numpy as np

from fitd.engine.outside import Complaints, Outside
from fitd.frame_fitting import make_fitting
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.numerics.compiler import Ints
from fitd.windows.activity import ACTIVITY, note_activity
from fitd.windows.bank import grown
from fitd_client.wire import result_topic

COUNTERS = (
    "samples",
    "bad_samples",
    "bad_messages",
    "late",
    "strays",
    "ignored",
    "filtered",
    "unmatched",
    "refused_keys",
    "evicted_keys",
    "cut_windows",
    "results",
    "skipped_results",
)
_TROUBLES = ("undetermined", "failed", "truncated")
_STALE_GAPS, _LEAST_STALE_SECONDS = 10, 5.0
_SWEEP_SECONDS = 0.05  # the least time between looks at all keys


class Feed:
    def __init__(self, name: str, run: str, model: Model, limits: Limits, outside: Outside) -> None:
        self.name, self.model, self._limits, self._outside = name, model, limits, outside
        self.fitting = make_fitting(name, run, model, limits, self)
        self.complaints = Complaints(f"fit.{name}", outside)
        self.queue: deque[int] = deque()  # keys with a result to publish, longest waiting first
        self._activities = np.zeros(1, ACTIVITY)
        self._on_change = not (model.every or model.tumbling)
        self._held_back: list[tuple[float, int]] = []  # a heap of the keys that wait for `max_rate`
        self._next_sweep = math.inf
        self._soonest_silence = min(
            model.stale_after or _LEAST_STALE_SECONDS, limits.forget_after or math.inf
        )
        self._any_stale = False
        self._troubles: dict[int, str] = {}  # by each key's last result
        self._pack = msgpack.Packer(default=np.ndarray.tolist).pack

    # What a `Fitting` tells its owner

    def keys_touched(self, slots: Ints, effects: Ints) -> None:
        self._reserve()
        now = self._outside.now
        if queued := note_activity(self._activities, slots, effects, now, self._on_change):
            self.queue.extend(effects[:queued].tolist())
        self._next_sweep = min(self._next_sweep, now + self._soonest_silence)

    def result_due(self, slot: int, result: Fields) -> None:
        if self.model.max_rate:
            self._reserve()
            if not self._may_send(slot):
                self._enqueue([slot])
                return
        self._release(slot, result)

    def make_room(self, busy: Ints, wanted: int) -> bool:
        self._reserve()
        slots = np.setdiff1d(self._warming_slots(), busy)
        slots = slots[np.argsort(self._activities["heard"][slots], kind="stable")[:wanted]]
        self._remove(slots)
        return bool(len(slots))

    def complain(self, topic: bytes, cause: str, refused: bool) -> None:
        self.complaints.add(topic, cause)

    # Publishing

    @property
    def has_work(self) -> bool:
        return bool(self.queue)

    def publish(self, most: int) -> None:
        self._publish([self.queue.popleft() for _ in range(min(most, len(self.queue)))])

    async def current(self, slots: Ints) -> list[tuple[int, Fields]]:
        """Whole results, with every message so far in them."""
        return list(self._drafts(slots))

    def _publish(self, slots: list[int]) -> None:
        if self.model.max_rate:
            slots = [slot for slot in slots if self._may_send(slot) or self._hold_back(slot)]
        chosen = np.array(slots, np.int64)
        self._activities["queued"][chosen] = False
        for slot, result in self._drafts(chosen):
            self._release(slot, result)

    def _drafts(self, slots: Ints) -> Iterator[tuple[int, Fields]]:
        if not (self._any_stale or self.fitting.paused):
            return self.fitting.current(slots)
        self._reserve()
        return map(self._with_liveness, self.fitting.current(slots))

    def _with_liveness(self, found: tuple[int, Fields]) -> tuple[int, Fields]:
        slot, result = found
        if slot in self.fitting.paused or self._activities["stale"][slot]:
            result["status"], result["ok"] = "paused" if slot in self.fitting.paused else "stale", False
        return found

    def _send(self, slot: int, result: Fields) -> None:
        self.fitting.reporter.issue(slot, result)
        self.fitting.counters["results"] += 1
        if self._troubles or not result["ok"] or self.model.alert:
            self._note_trouble(slot, result)
        self._outside.send(result_topic(self.name, result["key"]), self._pack(result))

    _release = _send  # a slow fit has work to do in between

    def _note_trouble(self, slot: int, result: Fields) -> None:
        status = result["status"]
        if result.get("alerting") and status != "removed":
            self._troubles[slot] = "alerting"
        elif status in _TROUBLES:
            self._troubles[slot] = status
        else:
            self._troubles.pop(slot, None)

    def _send_removal(self, slot: int, result: Fields) -> None:
        self._send(slot, {**result, "status": "removed", "ok": False})

    def _may_send(self, slot: int) -> bool:
        """And if so, take this turn."""
        sent = self._activities["sent"]
        if sent[slot] and self._outside.now < sent[slot] + 1 / (self.model.max_rate or math.inf):
            return False
        sent[slot] = self._outside.now
        return True

    def _hold_back(self, slot: int) -> bool:
        heapq.heappush(
            self._held_back, (self._activities["sent"][slot] + 1 / (self.model.max_rate or math.inf), slot)
        )
        return False

    def _enqueue(self, slots: Iterable[int]) -> None:
        queued = self._activities["queued"]
        for slot in slots:
            if not queued[slot]:
                queued[slot] = True
                self.queue.append(slot)

    def _reserve(self) -> None:
        self._activities = grown(self._activities, len(self.fitting.keys.names))

    # Time passing

    def deadline(self) -> float:
        held_back = self._held_back[0][0] if self._held_back else math.inf
        return min(self._next_sweep, held_back, self.fitting.account.next_review)

    def tick(self) -> None:
        self.fitting.watched.expire(self._outside.now)
        while self._held_back and self._held_back[0][0] <= self._outside.now:
            self.queue.append(heapq.heappop(self._held_back)[1])
        if self._next_sweep <= self._outside.now:
            self._sweep()
        if self.fitting.account.next_review <= self._outside.now:
            self.fitting.account.review(self._outside.now)

    def _sweep(self) -> None:
        now, keys = self._outside.now, self._activities
        heard = np.where(keys["heard"] > 0, keys["heard"], math.inf)
        heard[list(self.fitting.paused)] = math.inf
        patience = self.model.stale_after or np.maximum(_STALE_GAPS * keys["usual_gap"], _LEAST_STALE_SECONDS)
        stale_at = np.where(keys["stale"], math.inf, heard + patience)
        forget_at = heard + (self._limits.forget_after or math.inf)
        if (silent := np.flatnonzero(stale_at <= now)).size:
            if self.model.tumbling:
                self.fitting.close_panes(silent)
            keys["stale"][silent] = self._any_stale = True
            self._enqueue(silent.tolist())
        self._remove(np.flatnonzero(forget_at <= now))
        deadlines = np.concatenate([stale_at, forget_at])
        self._next_sweep = max(deadlines.min(where=deadlines > now, initial=math.inf), now + _SWEEP_SECONDS)

    def _warming_slots(self) -> Ints:
        count = len(self.fitting.keys.names)
        is_warming = self.fitting.windows.store.keys["accepted"][:count] < self.fitting.reporter.enough
        is_warming[self.fitting.keys.free] = False
        return np.flatnonzero(is_warming)

    def _remove(self, slots: Ints) -> None:
        if not len(slots):
            return
        if self.model.tumbling:
            self.fitting.close_panes(slots)
        for slot, result in self.fitting.current(slots):
            self._send_removal(slot, result)
        gone = set(slots.tolist())
        for slot in gone:
            self.fitting.remove(slot)
        if self._activities["queued"][slots].any():
            self.queue = deque(slot for slot in self.queue if slot not in gone)
            self._held_back = sorted(waiting for waiting in self._held_back if waiting[1] not in gone)
        self._activities[slots] = 0
        self.fitting.counters["evicted_keys"] += len(gone)
        self.fitting.changes += 1

    # Control

    def reset(self, slots: Ints) -> None:
        for slot in slots.tolist():
            self.fitting.reset(slot)
        self._announce(slots.tolist())

    def set_paused(self, slots: Ints, paused: bool, whole_fit: bool) -> None:
        if whole_fit:
            self.fitting.all_paused = paused
        (self.fitting.paused.update if paused else self.fitting.paused.difference_update)(slots.tolist())
        self._next_sweep = min(self._next_sweep, self._outside.now)
        self._announce(slots.tolist())

    def _announce(self, slots: list[int]) -> None:
        self._reserve()
        self._enqueue(slots)
        self.fitting.changes += 1

    def status(self) -> dict[str, Any]:
        return {
            "model": self.model.model,
            "topic": self.model.topic,
            "joined_topics": self.model.joined_topics,
            "window": self.model.describe_window(),
            "keys": len(self.fitting.keys.slots),
            "memory_bytes": self.fitting.account.held,
            "stale_keys": int(self._activities["stale"].sum()),
            "paused_keys": len(self.fitting.paused),
            "troubled_keys": dict(Counter(self._troubles.values())),
            "counters": {name: self.fitting.counters[name] for name in COUNTERS},
            **self.complaints.status(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Restored keys are stale until a sample comes."""
        self.fitting.restore(saved)
        self.fitting.account.note_growth()
        self._reserve()
        restored = self._activities[: len(self.fitting.keys.names)]
        restored["heard"], restored["stale"], restored["restored"] = self._outside.now, True, True
        self._any_stale, self._next_sweep = True, self._outside.now

    def take_over(self, old: "Feed") -> None:
        """After a reload that changed only how results go out, go on where the old feed was."""
        slots = old.fitting.live_slots()
        old._reserve()
        self.restore(old.fitting.save())
        self.fitting.counters.update(old.fitting.counters)
        self.fitting.reporter.take_over(old.fitting.reporter, slots.tolist())
        self._activities[: len(slots)] = old._activities[slots]
        self._activities["queued"] = False
        self._announce(list(range(len(slots))) if self._on_change else [])
        old._fall_silent()

    def retire(self) -> None:
        """After a reload that removed or changed the fit."""
        self._reserve()
        self._remove(self.fitting.live_slots())
        self._fall_silent()

    def _fall_silent(self) -> None:
        """A job that is still running must not publish."""
        self._outside = replace(self._outside, send=lambda topic, payload: None)
