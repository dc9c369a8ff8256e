"""Name a fit's keys, and give each a slot."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

REFUSED = -1  # the slot of a key that there is no room for
UNLABELLED = -2  # the slot of a row whose `by` field is unusable
MAX_NAME = 1024


def key_name(topic: bytes, *parts: str) -> str:
    text = topic[: 4 * MAX_NAME + 1].decode(errors="backslashreplace")  # what is cut is too long either way
    return "/".join([text, *parts] if text else parts)


def label_text(label: Any) -> str | None:
    """A `by` value as part of a key. Some encoders send 7 as 7.0, so whole floats count as integers."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, float):
        return None if label - label else str(int(label) if label.is_integer() else label)
    if isinstance(label, bytes):
        return key_name(label)
    if isinstance(label, int):  # True equals 1 in any map of labels
        return str(int(label))
    if isinstance(label, str):
        return label[: MAX_NAME + 1].encode(errors="backslashreplace").decode()
    return None


def _size(name: str) -> int:
    """Of its text, and that of the topic and label that it is looked up by."""
    return len(name) * (2 if name.isascii() else 8)


class Keys:
    def __init__(self, most: int) -> None:
        self.most = most
        self.slots: dict[str, int] = {}
        self.names: list[str] = []  # by slot; stale where the slot is free
        self.free: list[int] = []
        self.name_bytes = 0
        self.has_room: Callable[[], bool] = lambda: True  # in memory, for one more key
        self.was_full = False  # a name was refused for want of room
        self._lookups: list[Lookup] = []

    def slot_for(self, name: str) -> int:
        """A new name gets a slot if there is room."""
        if (slot := self.slots.get(name)) is not None:
            return slot
        if len(name) > MAX_NAME:
            return REFUSED
        if len(self.slots) >= self.most or not self.has_room():
            self.was_full = True
            return REFUSED
        self.name_bytes += _size(name)
        if self.free:
            slot = self.free.pop()
            self.names[slot] = name
        else:
            slot = len(self.names)
            self.names.append(name)
        self.slots[name] = slot
        return slot

    def restore(self, names: list[str]) -> None:
        self.names, self.slots = names, {name: slot for slot, name in enumerate(names)}
        self.name_bytes = sum(map(_size, names))

    def remove(self, slot: int) -> None:
        del self.slots[self.names[slot]]
        self.name_bytes -= _size(self.names[slot])
        self.free.append(slot)
        for lookup in self._lookups:
            lookup.forget(slot)

    def lookup(self, name_of: Callable[[Any], str | None]) -> "Lookup":
        self._lookups.append(Lookup(self, name_of))
        return self._lookups[-1]


class Lookup(dict[Hashable, int]):
    """Remembers the slot of each topic, or topic and label, so that a message costs one look-up."""

    def __init__(self, keys: Keys, name_of: Callable[[Any], str | None]) -> None:
        self._keys, self._name_of = keys, name_of
        self._sources: dict[int, Hashable] = {}

    def __missing__(self, source: Hashable) -> int:
        name = self._name_of(source)
        slot = UNLABELLED if name is None else self._keys.slot_for(name)
        if slot >= 0:
            self.forget(slot)
            self[source], self._sources[slot] = slot, source
        return slot

    def forget(self, slot: int) -> None:
        self.pop(self._sources.pop(slot, None), None)
