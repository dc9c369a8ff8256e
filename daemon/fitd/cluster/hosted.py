"""A part at work in a shard. It tells the front which keys it owns, and hides its copies of others."""

import asyncio
import pickle
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import zmq

from fitd.config import Config
from fitd.engine.control import Reply
from fitd.engine.feed import Feed
from fitd.service.fitter import Fitter
from fitd.service.ports import Plan, Ports
from fitd.service.sockets import Socket
from fitd.service.workers import Workers
from fitd.windows.admit import UNTOUCHED
from fitd.windows.bank import Runs
from fitd_client.wire import result_topic

_RESULTS_A_MESSAGE = 256


class Charge(NamedTuple):
    """What the front asks of a part."""

    name: str
    config: Config
    run: str
    shared_fits: set[str]  # that other parts have too
    paused_fits: set[str]
    numbers: dict[str, dict[str, int]] | None  # after a gap: the last `seq` of each fit's keys


class HostedPart:
    def __init__(
        self,
        charge: Charge,
        tell: Callable[..., None],
        context: zmq.Context[Socket],
        ports: Ports,
        workers: Workers,
    ) -> None:
        self._charge, self._tell, self._loop = charge, tell, asyncio.get_running_loop()
        self._removed: list[tuple[str, list[str]]] = []
        self._hidden: set[bytes] = set()  # the topics of results that are not ours to publish
        self._topics: list[bytes] = []
        self._payloads: list[bytes] = []
        plans = {"output": Plan(None, lambda: nullcontext(self))}
        ports.apply(plans)
        self.fitter = Fitter(charge.config, charge.run, context, ports, lambda _: dict(plans), workers)
        self._feeds = self.fitter.engine.feeds
        self._watch()
        for name, feed in self._feeds.items():
            slots = feed.fitting.keys.slots
            self._hidden |= {result_topic(name, key) for key, shown in feed.unclaimed.items() if not shown}
            if name in charge.paused_fits and not feed.fitting.all_paused:
                feed.set_paused(feed.fitting.live_slots(), True, True)
            if charge.numbers is not None:
                feed.fitting.reporter.interrupted = dict.fromkeys(slots, 0) | charge.numbers.get(name, {})
            if name in charge.shared_fits:
                accepted = feed.fitting.windows.store.keys["accepted"]
                own = [key for key, slot in slots.items() if accepted[slot] and key not in feed.unclaimed]
                tell("claim", name, own)

    def _watch(self) -> None:
        for name, feed in self._feeds.items():
            feed.on_removed = partial(self._on_removed, feed)
            if name in self._charge.shared_fits:
                feed.fitting.on_rows = partial(self._claim_new_keys, feed)

    def send(self, topic: bytes, payload: bytes) -> None:
        """Results leave together after the turn, and so after the claims of their rows."""
        if not self._topics:
            self._loop.call_soon(self.flush)
        self._topics.append(topic)
        self._payloads.append(payload)

    def flush(self) -> None:
        topics, payloads, self._topics, self._payloads = self._topics, self._payloads, [], []
        if not self._hidden.isdisjoint(topics):
            payloads = [p for topic, p in zip(topics, payloads, strict=True) if topic not in self._hidden]
            topics = [topic for topic in topics if topic not in self._hidden]
        for start in range(0, len(topics), _RESULTS_A_MESSAGE):
            some = slice(start, start + _RESULTS_A_MESSAGE)
            self._tell("results", topics[some], payloads[some])
        while self._removed:
            fit, keys = self._removed.pop()
            live = self._feeds[fit].fitting.keys.slots if fit in self._feeds else ()
            self._tell("removed", fit, [key for key in keys if key not in live])

    def _claim_new_keys(self, feed: Feed, runs: Runs) -> None:
        feed.schedule.reserve(len(names := feed.fitting.keys.names))
        slots, activity = runs.slots[runs.effects != UNTOUCHED], feed.schedule.keys
        if len(new := slots[activity["restored"][slots] | (activity["heard"][slots] == 0)]):
            keys = [names[slot] for slot in set(new.tolist())]
            for key in keys:
                feed.unclaimed.pop(key, None)
                self._hidden.discard(result_topic(feed.name, key))
            self._tell("claim", feed.name, keys)

    def _on_removed(self, feed: Feed, keys: list[str]) -> None:
        own = [key for key in keys if feed.unclaimed.pop(key, None) is None]
        self._removed.append((feed.name, own))  # their last results are waiting, so a flush is due

    def drop_copies(self, fit: str, keys: list[str]) -> None:
        """Another part has claimed these."""
        if (feed := self._feeds.get(fit)) and (copies := [key for key in keys if key in feed.unclaimed]):
            self._hidden |= {result_topic(fit, key) for key in copies}
            counters = Counter(feed.fitting.counters)
            feed.remove(np.array([feed.fitting.keys.slots[key] for key in copies]))
            for name in ("results", "evicted_keys"):
                feed.fitting.counters[name] = counters[name]

    async def answer(self, op: str, request: Reply) -> Reply:
        if op == "status":
            return self._status()
        if op == "find":
            return self._find(**request)
        if op == "reload":
            await self.fitter.apply(pickle.loads(request["config"]))
            self._watch()
            return {}
        reply = await self.fitter.operate(op, request)
        if op == "get":
            reply["results"] = [r for r in reply["results"] if self._shows(r["fit"], r["key"])]
        elif op in ("reset", "pause", "resume"):
            with suppress(ValueError, OSError):  # so that a restart doesn't undo it, if that can be helped
                await self.fitter.keeper.save()
        return reply

    def _shows(self, fit: str, key: str) -> bool:
        return fit not in self._feeds or self._feeds[fit].unclaimed.get(key, True)

    def _status(self) -> Reply:
        status = self.fitter.status()
        status["unsaved_for"] = time.monotonic() - self.fitter.keeper.safe_until
        for name, feed in self._feeds.items():
            hidden = [feed.fitting.keys.slots[key] for key, shown in feed.unclaimed.items() if not shown]
            section = status["fits"][name]
            section["keys"] -= len(hidden)
            section["stale_keys"] -= len(hidden)
            section["paused_keys"] -= len(feed.fitting.paused.intersection(hidden))
        return status

    def _find(self, fit: str | None, key: str | None) -> Reply:
        """Whether it holds any that match, how many of them it shows, and the first few."""
        held: list[Any] = [
            (name, each)
            for name, feed in self._feeds.items()
            if fit in (None, name)
            for each in (feed.fitting.keys.slots if key is None else feed.fitting.keys.slots.keys() & {key})
        ]
        shown = [pair for pair in held if self._shows(*pair)]
        return {"holds": bool(held), "count": len(shown), "first": shown[:8]}
