"""The newest result of every key, kept packed until somebody looks at it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgpack

from fitd_client.parameters import Fields
from fitd_client.wire import pack, result_topic
from fitd_dashboard.history import History

_KEYS_WITH_HISTORY = 64
_REMOVED = pack("status") + pack("removed")


class Name(NamedTuple):
    fit: str
    key: str


@dataclass
class Entry:
    name: Name
    payload: bytes
    version: int  # of the store, when this came

    def result(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgpack.unpackb(self.payload)
        return fields

    @cached_property
    def state(self) -> str:
        """The status, or `alerting` for a key that is otherwise `ok`."""
        result = self.result()
        return "alerting" if result["ok"] and result.get("alerting") else str(result["status"])

    @property
    def status(self) -> str:
        return "ok" if self.state == "alerting" else self.state


class Choice(NamedTuple):
    fit: str | None = None
    key: str | None = None
    search: str = ""  # words that must all be in the fit's name or the key, in any case
    status: str | None = None

    def named(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        words = self.search.casefold().split()
        for entry in entries:
            fit, key = entry.name
            if self.fit in (None, fit) and self.key in (None, key):
                if not words or all(word in f"{fit} {key}".casefold() for word in words):
                    yield entry

    def has_status(self, entry: Entry) -> bool:
        return self.status is None or self.status in (entry.state, entry.status)


class Store:
    def __init__(self) -> None:
        self.version = 0
        self._entries: dict[bytes, Entry] = {}
        self._order: list[bytes] | None = None
        self._histories: dict[bytes, History] = {}  # the least recently viewed first
        self._recorded = 0  # the version that the histories have seen

    def put(self, topic: bytes, payload: bytes) -> None:
        if _REMOVED in payload and msgpack.unpackb(payload)["status"] == "removed":
            self._remove(topic)
            return
        self.version += 1
        if old := self._entries.get(topic):
            name = old.name
        else:
            result = msgpack.unpackb(payload)
            name, self._order = Name(result["fit"], result["key"]), None
            if len(self._histories) < _KEYS_WITH_HISTORY:
                self._histories[topic] = History()
        self._entries[topic] = Entry(name, payload, self.version)

    def replace(self, results: Iterable[Fields]) -> None:
        current = {result_topic(each["fit"], each["key"]): each for each in results}
        for topic in self._entries.keys() - current.keys():
            self._remove(topic)
        for topic, result in current.items():
            self.put(topic, pack(dict(result)))

    def _remove(self, topic: bytes) -> None:
        self.version += 1
        self._entries.pop(topic, None)
        self._histories.pop(topic, None)
        self._order = None

    def find(self, name: Name) -> Entry | None:
        return self._entries.get(result_topic(*name))

    def select(self, choice: Choice) -> list[Entry]:
        """By fit, then by key, with `oven/9` before `oven/10`."""
        if choice.fit is not None and choice.key is not None:
            entries = list(filter(None, [self.find(Name(choice.fit, choice.key))]))
        else:
            if self._order is None:
                self._order = sorted(self._entries, key=lambda topic: _natural(self._entries[topic].name))
            entries = [self._entries[topic] for topic in self._order]
        return [entry for entry in choice.named(entries) if choice.has_status(entry)]

    def history(self, entry: Entry) -> History:
        """From now on it is kept, in place of that of the key which has gone unseen for longest."""
        topic = result_topic(*entry.name)
        history = self._histories[topic] = self._histories.pop(topic, History())
        if len(self._histories) > _KEYS_WITH_HISTORY:
            del self._histories[next(iter(self._histories))]
        return history

    def record_histories(self) -> None:
        for topic, history in self._histories.items():
            if (entry := self._entries[topic]).version > self._recorded:
                history.add(entry.result())
        self._recorded = self.version


def _natural(name: Name) -> tuple[str, str]:
    return name.fit, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.key.casefold())
