"""Turn a batch of records into runs of rows: the rows of one message for one key."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME, WEIGHT
from fitd.samples.batch import Batch
from fitd.samples.derived import Deriver, is_derived
from fitd.samples.fields import Field, Record, list_fields
from fitd.samples.keys import Keys, key_name, label_text
from fitd.samples.options import SampleOptions
from fitd.samples.table import Table, Tabulator, per_row, row_messages
from fitd.samples.values import ABSENT, Unreadable, brief, unpack


class Intake:
    """Reads one set of columns. A fit with several `y` has one intake for each."""

    def __init__(
        self,
        options: SampleOptions,
        keys: Keys,
        columns: Sequence[Field],
        suffix: list[str],
        uses_time: bool,
        width: int,
    ) -> None:
        places = list(enumerate(columns, TIME + 1))
        if isinstance(weigher := options.weight or options.sigma, str):
            places.append((WEIGHT, Field(weigher)))
        derived = [place for place in places if is_derived(place[1], options)]
        self.deriver = Deriver(options, derived) if derived or options.when else None
        self.uses_time = uses_time or bool(self.deriver and self.deriver.uses_time)
        self.tabulator = Tabulator(options, [p for p in places if p not in derived], self.uses_time, width)
        self._by = Field(options.by) if options.by else None
        self._suffix = suffix
        self._slot_of: Callable[[Any], int] = keys.lookup(self._name).__getitem__

    def fields(self, records: Sequence[Record] = ()) -> list[Field]:
        """All that it needs of these records, but for the time."""
        plain = [source for _, source in self.tabulator.places] + ([self._by] if self._by else [])
        return plain + (self.deriver.needs(records) if self.deriver else [])

    def _name(self, source: Any) -> str | None:
        if source is None:
            return None
        if self._by is None:
            return key_name(source, *self._suffix)
        label = label_text(source[1])
        return None if label is None else key_name(source[0], label, *self._suffix)

    def tabulate(self, batch: Batch) -> tuple[Table, Sequence[Any], bool]:
        """The table, what names each key, and whether there is one such name a row or one a record."""
        inputs = self.deriver.inputs(batch.records) if self.deriver else ()
        if self._by is None:
            table = self.tabulator.tabulate(batch, None, inputs)
            return table, _of_those_with_rows(table, batch.topics), False
        labels = self._by.values(batch.records, batch.dtype)
        are_single = set(map(type, labels)) <= {str, int, float}
        batches = {} if are_single else _unpack_labels(labels, batch, self.tabulator.most_rows)
        table = self.tabulator.tabulate(batch, batches, inputs)
        if not batches or table.lengths is None:
            return table, _of_those_with_rows(table, list(zip(batch.topics, labels, strict=True))), False
        sources: list[tuple[bytes, Any]] = []
        for record, length in enumerate(table.lengths.tolist()):
            each = batches.get(record) or repeat(labels[record])
            sources += zip(repeat(batch.topics[record], length), each, strict=False)
        return table, sources, True

    def slots(self, sources: Sequence[Any]) -> Ints:
        return np.fromiter(map(self._slot_of, sources), np.int64, len(sources))

    def explain_label(self, batch: Batch, record: int) -> str:
        assert self._by is not None
        (label,) = self._by.values([batch.records[record]], batch.dtype)
        if label is ABSENT:
            return f"no field {self._by.name!r} among {list_fields(batch.records[record])}"
        if cells := _unpack_labels([label], batch, math.inf).get(0):
            label = next((cell for cell in reversed(cells) if label_text(cell) is None), label)
        return f"the field {self._by.name!r} can't name a key: {'it is empty' if label is None else brief(label)}"


def _of_those_with_rows(table: Table, sources: Sequence[Any]) -> Sequence[Any]:
    """A refused or empty record names no key, lest it make one and evict another."""
    if table.lengths is None or 0 not in (lengths := table.lengths.tolist()):
        return sources
    return [source if length else None for source, length in zip(sources, lengths, strict=True)]


def _unpack_labels(labels: list[Any], batch: Batch, most_rows: float) -> dict[int, Sequence[Any]]:
    """Make every label hashable, and return those that are batches."""
    batches: dict[int, Sequence[Any]] = {}
    for record, label in enumerate(labels):
        if isinstance(label, dict) or (isinstance(label, bytes) and batch.dtype):
            with suppress(Unreadable):
                label = unpack(label, batch.dtype)
        if isinstance(label, np.ndarray) and label.size > most_rows:
            batches[record] = range(label.size)  # enough to have it refused
        elif isinstance(label, np.ndarray):
            label = label.ravel().tolist()
        if isinstance(label, list | tuple):
            batches[record] = [
                item if isinstance(item, str | int | float | bytes) else None for item in label
            ]
        labels[record] = label if isinstance(label, str | int | float | bytes | np.generic) else None
    return batches


def sort_into_runs(
    batch: Batch, table: Table, slots: Ints, slot_a_row: bool
) -> tuple[Floats, Ints, Ints, Ints | None]:
    """The rows, each run's slot and stop, and each row's place in the table if that has changed."""
    if batch.messages is None and not slot_a_row:
        if (lengths := table.lengths) is None:
            return table.rows, slots, np.arange(1, len(slots) + 1), None
        return table.rows, slots, lengths if len(lengths) == 1 else np.add.accumulate(lengths), None
    messages = row_messages(batch, table)
    slots = slots if slot_a_row else per_row(table, slots)
    order = np.lexsort((slots, messages))
    slots = slots[order]
    stops = np.flatnonzero(np.diff(slots, append=slots[-1:] + 1) | np.diff(messages, append=0)) + 1
    return table.rows[order], slots[stops - 1], stops, order
