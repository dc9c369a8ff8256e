"""Decoded messages that are handled together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd.samples.columns import Column, read_column
from fitd.samples.fields import Field, Record
from fitd.samples.values import Reading

# On the wall clock: of the first and last message, or a list of each one's by its number.
Arrival = tuple[float, float] | list[float]


@dataclass(slots=True)
class Batch:
    """A *record* is one map: a whole payload, or one item of a payload that is an array."""

    records: Sequence[Record]
    topics: Sequence[bytes]  # one a record
    messages: Sequence[int] | None = None  # each record's message; None if each is a message of its own
    arrival: Arrival = (0.0, 0.0)
    dtype: np.dtype[Any] | None = None  # of bare bytes
    _columns: dict[tuple[Field, Reading], Column] = field(default_factory=dict)

    def column(self, source: Field, reading: Reading) -> Column:
        """Fits that read the same field share the work."""
        if (column := self._columns.get((source, reading))) is None:
            column = read_column(source.values(self.records, self.dtype), reading, self.dtype)
            self._columns[source, reading] = column
        return column

    def message_numbers(self) -> Ints:
        return np.arange(len(self.records)) if self.messages is None else np.array(self.messages)

    def select(self, wanted: Callable[[bytes], bool]) -> "Batch":
        """The records of some topics, which keep their messages' numbers and times of arrival."""
        topics = set(self.topics)
        if (chosen := set(filter(wanted, topics))) == topics:
            return self
        if not chosen:
            return Batch([], [])
        mask = list(map(chosen.__contains__, self.topics))
        numbers = self.messages or range(len(mask))
        records, messages = list(compress(self.records, mask)), list(compress(numbers, mask))
        if isinstance(arrival := self.arrival, tuple):
            first, last = arrival
            arrival = first, first + (last - first) * (messages[-1] + 1) / (numbers[-1] + 1)
        return Batch(records, list(compress(self.topics, mask)), messages, arrival, self.dtype)

    def arrivals(self) -> Floats:
        """Of each record. Messages that were read in one go are stamped evenly across that moment."""
        if isinstance(self.arrival, list):
            return np.array(self.arrival)[self.message_numbers()]
        first, last = self.arrival
        if self.messages is None and len(self.records) == 1:
            return np.array([first], np.float64)
        order = self.message_numbers()
        return first + (last - first) / (int(order[-1]) + 1) * order

    def message_of(self, record: int) -> int:
        return record if self.messages is None else self.messages[record]
