"""Give a fit's rows the fields of another topic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME
from fitd.samples.batch import Batch
from fitd.samples.fields import Field
from fitd.samples.options import SampleOptions
from fitd.samples.references import References
from fitd.samples.table import Tabulator, record_of, row_messages

Complain = Callable[[bytes, str, bool], None]  # the topic, the cause, and whether a message was refused


class Joiner:
    """`fields` are the joined topic's, by what the fit's expressions look them up as."""

    def __init__(self, name: str, options: SampleOptions, fields: dict[Any, Field]) -> None:
        join = options.join[name]
        clock = join if join.time else options
        reading = SampleOptions(
            time=join.time or options.time,
            time_unit=join.time_unit or clock.time_unit,
            missing=options.missing,
        )
        self.topic, self._name, self._within = join.topic.encode(), name, join.within
        read = {used: field for used, field in fields.items() if field != Field(reading.time)}
        self._places = dict.fromkeys(fields, TIME) | {used: i for i, used in enumerate(read, TIME + 1)}
        width = TIME + 1 + len(read)
        self._tabulator = Tabulator(reading, list(enumerate(read.values(), TIME + 1)), True, width)
        self.references = References(width, join.within, join.keep)
        self._heard = False
        self._waiting_since = math.inf  # in sample time

    def offer(self, batch: Batch, complain: Complain) -> set[int]:
        """Rows that lack a field are no references. Returns the messages that were refused."""
        self._heard = True
        table = self._tabulator.tabulate(batch)
        for cause in table.refused.values():
            complain(self.topic, f"join.{self._name}: {cause}", True)
        usable = np.isfinite(table.rows).all(axis=1)
        self.references.offer(table.rows[usable], row_messages(batch, table)[usable])
        if len(table.rows) and not (self.references.received or usable.any()):
            cause = self._tabulator.explain(batch, record_of(table, 0), table.rows[0])
            complain(self.topic, f"join.{self._name}: {cause}", False)
        return set(map(batch.message_of, table.refused))

    def match(self, rows: Floats, messages: Ints, values: dict[Any, Any], complain: Complain) -> Any:
        """Add the joined fields to the values, and return which rows have no match."""
        found = self.references.match(rows, messages)
        values.update({used: found[place] for used, place in self._places.items()})
        timed = np.isfinite(rows[:, TIME])
        if not (self._heard or self.references.received) and timed.any():
            self._note_silence(rows[timed, TIME], complain)
        return np.isnan(found[TIME]) & timed

    def _note_silence(self, times: Floats, complain: Complain) -> None:
        """Rows that merely come before the first reference are no fault."""
        self._waiting_since = min(self._waiting_since, times.min())
        if times.max() - self._waiting_since > max(2 * self._within, 60):
            complain(
                b"", f"join.{self._name}: no message has come on the topic {self.topic.decode()!r}", False
            )
