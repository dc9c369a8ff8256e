"""Play recordings through the daemon's own decoding, with the recorded arrivals as the clock."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from fitd.engine.feed import Feed
from fitd.engine.outside import nowhere
from fitd.engine.source import Source
from fitd.files.recording import Message, Recording
from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.setup import Setup, decoding, within
from fitd.options import as_list, suggest

_MOST_MESSAGES, _MOST_BYTES = 2048, 2**22  # in a batch
_COUNTS = {
    "bad_messages": "messages that could not be used",
    "unrouted": "messages on topics that no fit reads",
    "duplicates": "duplicate messages dropped",
    "lost": "messages missing, by their `seq`",
    "restarts": "restarts of a sender, by its `seq`",
}


class Replay:
    def __init__(self, feeds: list[FileFeed], setup: Setup) -> None:
        self._feeds, self._setup = feeds, setup
        self._sources: dict[str, Source] = {}

    def play(self, file: File, progress: Callable[[float | None], None]) -> list[str]:
        """Returns the recording's notes."""
        recording = Recording(file.path, file.label)
        for feed in self._feeds:
            feed.locate, feed.goes_by_key = lambda record, row: None, False
        source_of = cache(lambda name: self._source(name, recording.inputs[name]))
        for name, messages in groupby(recording, attrgetter("input")):
            while batch := list(_some(messages)):
                topics, payloads = map(list, zip(*map(Message.topic_and_payload, batch), strict=True))
                source_of(name).receive(topics, payloads, [message.arrival_ns / 10**9 for message in batch])
                progress(recording.fraction)
        return recording.notes()

    def _source(self, recorded: str, decoded_as: dict[str, Any]) -> Source:
        """The config's input of this name, or its only one, overrides what the recording says of decoding."""
        inputs = self._setup.inputs
        name = next(iter(inputs)) if len(inputs) == 1 else recorded
        if name not in inputs:
            raise ValueError(f"the config lacks the recording's input {name!r}; {suggest(name, inputs)}")
        options = within(f"[input.{name}]", decoding, decoded_as | inputs[name])
        if (source := self._sources.get(recorded)) is None or source.options != options:
            own: list[Feed] = [
                feed
                for feed in self._feeds
                if feed.model.input is None or (name or recorded) in as_list(feed.model.input)
            ]
            fresh = Source(name, options, own, [*self._feeds], self._setup.limits, nowhere())
            if source:
                fresh.take_over(source)
            self._sources[recorded] = fresh
        return self._sources[recorded]

    def remarks(self) -> Iterator[str]:
        for source in self._sources.values():
            for name, meaning in _COUNTS.items():
                if source.counters[name]:
                    yield f"{meaning}: {source.counters[name]:,}"
            if complaint := source.status()["complaint"]:
                yield f"  {complaint}"


def _some(messages: Iterator[Message]) -> Iterator[Message]:
    size = 0
    for message in islice(messages, _MOST_MESSAGES):
        yield message
        if (size := size + sum(map(len, message.frames))) > _MOST_BYTES:
            return
