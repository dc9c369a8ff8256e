"""One fit of the daemon, which publishes its results and takes commands."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fitd.engine.outside import Complaints, Outside
from fitd.engine.schedule import Schedule
from fitd.fits.frame_fitting import make_fitting
from fitd.fits.packing import pack
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.numerics.compiler import Ints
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


class Feed:
    def __init__(self, name: str, run: str, model: Model, limits: Limits, outside: Outside) -> None:
        self.name, self.model, self._limits, self._outside = name, model, limits, outside
        self.fitting = make_fitting(name, run, model, limits, self)
        self.fitting.reporter.use_stencil()
        self.complaints = Complaints(f"fit.{name}", outside)
        self.schedule = Schedule(model, limits)
        self._max_rate, self._alert = model.max_rate, model.alert
        self._troubles: dict[int, str] = {}  # by each key's last result
        # On workers: restored keys that other parts hold too, and whether this is the copy that users see.
        self.unclaimed: dict[str, bool] = {}
        self.on_removed: Callable[[list[str]], None] = lambda keys: None

    # What a `Fitting` tells its owner

    def keys_touched(self, slots: Ints, effects: Ints) -> None:
        self._reserve()
        self.schedule.hear(slots, effects, self._outside.now)

    def result_due(self, slot: int, result: Fields) -> None:
        if self._max_rate:
            self._reserve()
            if not self.schedule.may_send(slot, self._outside.now):
                self.schedule.enqueue([slot])
                return
        self._release(slot, result)

    def make_room(self, busy: Ints, wanted: int) -> bool:
        self._reserve()
        slots = np.setdiff1d(self._warming_slots(), busy)
        slots = slots[np.argsort(self.schedule.keys["heard"][slots], kind="stable")[:wanted]]
        self.remove(slots)
        return bool(len(slots))

    def complain(self, topic: bytes, cause: str, refused: bool) -> None:
        self.complaints.add(topic, cause)

    # Publishing

    @property
    def has_work(self) -> bool:
        return bool(self.schedule.queue)

    def publish(self, most: int) -> None:
        self._publish(self.schedule.take(most, self._outside.now))

    async def current(self, slots: Ints) -> list[tuple[int, Fields]]:
        """Whole results, with every message so far in them."""
        return list(self._drafts(slots))

    def _publish(self, slots: Ints) -> None:
        for slot, result in self._drafts(slots, to_send=True):
            self._release(slot, result)

    def _drafts(self, slots: Ints, to_send: bool = False) -> Iterator[tuple[int, Fields]]:
        if not (self.schedule.any_stale or self.fitting.paused):
            return self.fitting.current(slots, to_send)
        self._reserve()
        return map(self._with_liveness, self.fitting.current(slots, to_send))

    def _with_liveness(self, found: tuple[int, Fields]) -> tuple[int, Fields]:
        slot, result = found
        if slot in self.fitting.paused or self.schedule.keys["stale"][slot]:
            result["status"], result["ok"] = "paused" if slot in self.fitting.paused else "stale", False
        return found

    def _send(self, slot: int, result: Fields) -> None:
        self.fitting.reporter.issue(slot, result)
        self.fitting.counters["results"] += 1
        if self._troubles or not result["ok"] or self._alert:
            self._note_trouble(slot, result)
        self._outside.send(result_topic(self.name, result["key"]), pack(result))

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

    def _reserve(self) -> None:
        self.schedule.reserve(len(self.fitting.keys.names))

    # Time passing

    def deadline(self) -> float:
        return min(self.schedule.deadline(), self.fitting.account.next_review)

    def tick(self) -> None:
        now = self._outside.now
        self.fitting.watched.expire(now)
        self.schedule.release_held_back(now)
        if self.schedule.next_sweep <= now:
            silent, forgotten = self.schedule.sweep(now, self.fitting.paused)
            if self.model.tumbling:
                self.fitting.close_panes(silent)
            self.remove(forgotten)
        if self.fitting.account.next_review <= now:
            self.fitting.account.review(now)

    def _warming_slots(self) -> Ints:
        count = len(self.fitting.keys.names)
        is_warming = self.fitting.windows.store.keys["accepted"][:count] < self.fitting.reporter.enough
        is_warming[self.fitting.keys.free] = False
        return np.flatnonzero(is_warming)

    def remove(self, slots: Ints) -> None:
        if not len(slots):
            return
        if self.model.tumbling:
            self.fitting.close_panes(slots)
        for slot, result in self.fitting.current(slots):
            self._send_removal(slot, result)
        self.on_removed([self.fitting.keys.names[slot] for slot in slots.tolist()])
        for slot in set(slots.tolist()):
            self.fitting.remove(slot)
        self.schedule.forget(slots)
        self.fitting.counters["evicted_keys"] += len(slots)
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
        self.schedule.next_sweep = min(self.schedule.next_sweep, self._outside.now)
        self._announce(slots.tolist())

    def _announce(self, slots: list[int]) -> None:
        self._reserve()
        self.schedule.enqueue(slots)
        self.fitting.changes += 1

    def status(self) -> dict[str, Any]:
        return {
            "model": self.model.model,
            "topic": self.model.topic,
            "joined_topics": self.model.joined_topics,
            "window": self.model.describe_window(),
            "keys": len(self.fitting.keys.slots),
            "memory_bytes": self.fitting.account.held,
            "stale_keys": int(self.schedule.keys["stale"].sum()),
            "paused_keys": len(self.fitting.paused),
            "troubled_keys": dict(Counter(self._troubles.values())),
            "counters": {name: self.fitting.counters[name] for name in COUNTERS},
            **self.complaints.status(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.fitting.restore(saved)
        self.unclaimed = saved.get("unclaimed", {})
        self.fitting.account.note_growth()
        self.schedule.restore(len(self.fitting.keys.names), self._outside.now)

    def take_over(self, old: "Feed") -> None:
        """After a reload that changed only how results go out, go on where the old feed was."""
        slots = old.fitting.live_slots()
        old._reserve()
        self.restore(old.fitting.save())
        self.unclaimed = old.unclaimed
        self.fitting.counters.update(old.fitting.counters)
        self.fitting.reporter.take_over(old.fitting.reporter, slots.tolist())
        self.schedule.take_over(old.schedule, slots)
        self.fitting.changes += 1
        old._fall_silent()

    def retire(self) -> None:
        """After a reload that removed or changed the fit."""
        self._reserve()
        self.remove(self.fitting.live_slots())
        self._fall_silent()

    def _fall_silent(self) -> None:
        """A job that is still running must not publish."""
        self._outside = replace(self._outside, send=lambda topic, payload: None)
