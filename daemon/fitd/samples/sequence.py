"""Follow the numbers that senders put on their messages, to count losses and drop duplicates."""

from array import array
from collections import Counter
from typing import Any

from fitd.samples.keys import MAX_NAME

_RECENT = 64  # messages in which a duplicate is recognised
_LONGEST_GAP = 2**32  # a longer leap is a new numbering, not a loss
_OPEN_GAPS = 64  # gaps that a late message can still fill


class _Topic:
    __slots__ = ("digests", "expected", "gaps")

    def __init__(self, first: int) -> None:
        self.restart(first)

    def restart(self, first: int) -> None:
        self.expected = first
        self.digests = array("q", bytes(8 * _RECENT))
        self.gaps: tuple[range, ...] = ()

    def fill(self, number: int) -> bool:
        for i, gap in enumerate(self.gaps):
            if number in gap:
                halves = filter(None, (range(gap.start, number), range(number + 1, gap.stop)))
                self.gaps = (*self.gaps[:i], *halves, *self.gaps[i + 1 :])[-_OPEN_GAPS:]
                return True
        return False


class Sequences:
    """The topics of one input."""

    def __init__(self, counters: Counter[str], most_topics: int) -> None:
        self._counters, self._most_topics = counters, most_topics
        self._topics: dict[bytes, _Topic] = {}

    def find_duplicates(self, topics: list[bytes], numbers: list[Any], payloads: list[bytes]) -> set[int]:
        duplicates = set()
        known = self._topics
        for i, number in enumerate(numbers):
            if type(number) is not int and (number := _whole(number)) is None:
                continue
            topic = known.get(topics[i]) or self._start(topics[i], number)
            digest = hash(payloads[i])
            if number == topic.expected:
                topic.expected += 1
            elif number < topic.expected and topic.digests[number % _RECENT] == digest:
                duplicates.add(i)
            else:
                self._break(topic, number)
            topic.digests[number % _RECENT] = digest
        if duplicates:
            self._counters["duplicates"] += len(duplicates)
        return duplicates

    def _start(self, name: bytes, number: int) -> _Topic:
        if len(name) > MAX_NAME:
            return _Topic(number)
        if len(self._topics) >= self._most_topics:
            self._topics.popitem()  # the newest, so that a flood of topics doesn't push out the old ones
        topic = self._topics[name] = _Topic(number)
        return topic

    def _break(self, topic: _Topic, number: int) -> None:
        if 0 < number - topic.expected < _LONGEST_GAP:
            self._counters["lost"] += number - topic.expected
            topic.gaps = (*topic.gaps, range(topic.expected, number))[-_OPEN_GAPS:]
            topic.expected = number + 1
        elif topic.fill(number):
            self._counters["lost"] -= 1
        else:
            self._counters["restarts"] += 1
            topic.restart(number + 1)


def _whole(number: object) -> int | None:
    if isinstance(number, str) and number.isdecimal() and len(number) < 20:
        return int(number)
    return int(number) if isinstance(number, float) and number.is_integer() and abs(number) < 2**63 else None
