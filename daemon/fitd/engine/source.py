"""One input of the daemon: decode its messages, and hand each to the fits that want it."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fitd.engine.feed import Feed
from fitd.engine.outside import Complaints, Outside
from fitd.limits import Limits
from fitd.samples.batch import Arrival, Batch
from fitd.samples.payloads import SMALL_PAYLOAD, decode_all, explain_payload, guarded, is_rows, make_decoder
from fitd.samples.sequence import Sequences
from fitd.socket_options import Input

COUNTERS = ("messages", "bad_messages", "unrouted", "lost", "duplicates", "restarts", "cuts")
_JOINED = b"\xff"  # the route of all that fits with joins read, whose order matters. No prefix is this
_MOST_ROUTES, _LONGEST_ROUTED = 2**17, 256


class _Routes(dict[bytes, bytes | None]):
    """Remembers the routes of a bounded number of short topics."""

    def __init__(self, find: Callable[[bytes], bytes | None]) -> None:
        self._find = find

    def __missing__(self, topic: bytes) -> bytes | None:
        route = self._find(topic)
        if len(topic) <= _LONGEST_ROUTED:
            if len(self) >= _MOST_ROUTES:
                self.clear()
            self[topic] = route
        return route


class Source:
    """`feeds` read their samples from this input. Any of `all_feeds` may join a topic of it."""

    def __init__(
        self,
        name: str,
        options: Input,
        feeds: list[Feed],
        all_feeds: list[Feed],
        limits: Limits,
        outside: Outside,
    ) -> None:
        self.options, self._outside, self._max_bytes = options, outside, limits.max_message_bytes
        self.counters: Counter[str] = Counter()
        self.complaints = Complaints(f"input.{name}", outside)
        self._dtype = np.dtype(options.dtype) if options.dtype else None
        self._decoder = make_decoder(options.format, self._dtype, options.columns)
        self._guarded = guarded(self._decoder, options.format, limits.most_values)
        self._sequences = Sequences(self.counters, limits.max_keys)
        self._heard: float | None = None
        # A topic's route is the longest prefix that it has, which settles all the fits that want it.
        self._own = {feed: feed.model.topic.encode() for feed in feeds}
        self._routes = sorted(set(self._own.values()), key=len, reverse=True)
        self._feeds = {
            p: [feed for feed, own in self._own.items() if p.startswith(own)] for p in self._routes
        }
        self._joining = [feed for feed in all_feeds if feed.model.join]
        self._feeds[_JOINED] = list(dict.fromkeys([*feeds, *self._joining]))
        joined = {topic for feed in self._joining for topic in feed.fitting.joined_topics}
        self.prefixes = self._routes + sorted(joined.difference(self._routes))  # to subscribe to
        self._route = _Routes(self._find_route).__getitem__

    def take_over(self, old: "Source") -> None:
        """After a reload, the counts go on."""
        self.counters, self.complaints, self._sequences = old.counters, old.complaints, old._sequences
        self._heard = old._heard

    def _find_route(self, topic: bytes) -> bytes | None:
        if any(self._wants(feed, topic) for feed in self._joining):
            return _JOINED
        return next((prefix for prefix in self._routes if topic.startswith(prefix)), None)

    def _wants(self, feed: Feed, topic: bytes) -> bool:
        return topic in feed.fitting.joined_topics or (
            feed in self._own and topic.startswith(self._own[feed])
        )

    @np.errstate(invalid="ignore", over="ignore")  # a signalling NaN or a long double is just a bad sample
    def receive(self, topics: list[bytes], payloads: list[bytes], arrival: Arrival) -> None:
        self.counters["messages"] += len(payloads)
        self._heard = self._outside.now
        if self.options.framing == "space":
            topics, payloads = _split_at_space(topics, payloads)
        if (
            len(self.prefixes) == 1
            and not self._joining
            and (self.prefixes == [b""] or all(map(self._route, topics)))
        ):
            self._deliver(self.prefixes[0], topics, payloads, arrival)
            return
        routes: dict[bytes | None, list[int]] = {}
        for i, route in enumerate(map(self._route, topics)):
            routes.setdefault(route, []).append(i)
        for route, chosen in routes.items():
            if route is not None:
                self._deliver(route, *_some(chosen, topics, payloads, arrival))
            else:
                self.counters["unrouted"] += len(chosen)
                wanted = (
                    ", ".join(repr(prefix.decode()) for prefix in self.prefixes[:10])
                    or "nothing from this input"
                )
                self.complaints.add(topics[chosen[-1]], f"no fit reads this topic; they read {wanted}")

    def _deliver(self, route: bytes, topics: list[bytes], payloads: list[bytes], arrival: Arrival) -> None:
        if (largest := max(map(len, payloads), default=0)) > self._max_bytes:
            topics, payloads, arrival = _some(
                self._not_oversized(topics, payloads), topics, payloads, arrival
            )
        values = decode_all(self._guarded if largest > SMALL_PAYLOAD else self._decoder, payloads)
        are_maps = set(map(type, values)) == {dict}
        field = self.options.sequence
        numbers = [value.get(field) if type(value) is dict else _number(value, field) for value in values]
        duplicates = (
            self._sequences.find_duplicates(topics, numbers, payloads)
            if numbers.count(None) < len(numbers)
            else set()
        )
        if are_maps and not duplicates:
            batch = Batch(values, topics, None, arrival, self._dtype)
        else:
            batch = self._sift(topics, payloads, values, duplicates, arrival)
        if batch.records:
            refused: set[int] = set()
            for feed in self._feeds[route]:
                share = batch.select(partial(self._wants, feed)) if route == _JOINED else batch
                refused |= feed.fitting.ingest(share)
            self.counters["bad_messages"] += len(refused)

    def _not_oversized(self, topics: list[bytes], payloads: list[bytes]) -> list[int]:
        kept = []
        for i, payload in enumerate(payloads):
            if len(payload) > self._max_bytes:
                self._refuse(
                    topics[i], f"{len(payload)} bytes is over [limits] max_message_bytes, {self._max_bytes}"
                )
            else:
                kept.append(i)
        return kept

    def _sift(
        self,
        topics: list[bytes],
        payloads: list[bytes],
        values: list[Any],
        duplicates: set[int],
        arrival: Arrival,
    ) -> Batch:
        """Leave out what is malformed or repeated, and open arrays into their records."""
        records: list[dict[Any, Any]] = []
        messages: list[int] = []
        has_arrays = False
        for i, value in enumerate(values):
            if i in duplicates:
                continue
            if type(value) is dict:
                records.append(value)
                messages.append(i)
            elif is_rows(value):
                records += [item if type(item) is dict else _NOT_A_MAP for item in value]
                messages += [i] * len(value)
                has_arrays = True
            else:
                self._refuse(topics[i], explain_payload(value, payloads[i], self.options.format))
        topics, _, own_arrival = _some(messages, topics, payloads, arrival)
        if has_arrays:
            return Batch(records, topics, messages, arrival, self._dtype)
        return Batch(records, topics, None, own_arrival, self._dtype)

    def _refuse(self, topic: bytes, cause: str) -> None:
        self.counters["bad_messages"] += 1
        self.complaints.add(topic, cause)

    def status(self) -> dict[str, Any]:
        return {
            **self.options.model_dump(exclude={"insecure"}),
            "silent_for": None if self._heard is None else self._outside.now - self._heard,
            "counters": {name: self.counters[name] for name in COUNTERS},
            **self.complaints.status(),
        }


_NOT_A_MAP: dict[Any, Any] = {}  # stands for an item of an array that is no record: a row with no fields


def _some(
    chosen: list[int], topics: list[bytes], payloads: list[bytes], arrival: Arrival
) -> tuple[list[bytes], list[bytes], Arrival]:
    times = arrival if isinstance(arrival, tuple) else [arrival[i] for i in chosen]
    return [topics[i] for i in chosen], [payloads[i] for i in chosen], times


def _split_at_space(topics: list[bytes], payloads: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    parts = [(topic or payload).partition(b" ") for topic, payload in zip(topics, payloads, strict=True)]
    return [part[0] for part in parts], [part[2] for part in parts]


def _number(value: Any, field: str) -> Any:
    """An array of rows has a number only if its first and last rows agree on it."""
    if not (type(value) is list and value and type(value[0]) is dict and type(value[-1]) is dict):
        return None
    first, last = value[0].get(field), value[-1].get(field)
    is_nested = type(first) in (list, dict)  # and perhaps too deeply to compare
    return None if is_nested or first != last else first
