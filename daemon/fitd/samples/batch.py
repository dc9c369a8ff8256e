"""Decoded messages that are handled together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitd.samples.fields import Field, Record
from fitd.samples.values import Column, Reading, read_column


@dataclass(slots=True)
class Batch:
    """A *record* is one map: a whole payload, or one item of a payload that is an array."""

    records: Sequence[Record]
    topics: Sequence[bytes]  # one a record
    messages: Sequence[int] | None = None  # each record's message; None if each is a message of its own
    arrival: Sequence[float] = (0.0, 0.0)  # on the wall clock: of each message, or of the first and last
    dtype: np.dtype[Any] | None = None  # of bare bytes
    _columns: dict[tuple[Field, Reading], Column] = field(default_factory=dict)

    def column(self, source: Field, reading: Reading) -> Column:
        """Fits that read the same field share the work."""
        if (column := self._columns.get((source, reading))) is None:
            column = read_column(source.values(self.records, self.dtype), reading, self.dtype)
            self._columns[source, reading] = column
        return column

    def message_of(self, record: int) -> int:
        return record if self.messages is None else self.messages[record]
