"""Lay the fields that one fit reads side by side, as the rows that windows take."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT
from fitd.samples.batch import Batch
from fitd.samples.columns import Column, plain_column
from fitd.samples.fields import NO_Z, Axis, Equals, Field, Has, explain_field
from fitd.samples.lengths import fitted_to, measure, refuse_long, shared_lengths
from fitd.samples.options import SampleOptions
from fitd.samples.rows import FEW_CELLS, for_each_row, interleave
from fitd.samples.timing import Timing
from fitd.samples.values import NUMBERS, brief
from fitd.time_units import MAX_PLAIN_SECONDS

_FLOAT = np.dtype(np.float64)


@dataclass(slots=True)
class Table:
    rows: Floats
    lengths: Ints | None  # rows of each record; None if that is one each
    timings: Ints | None  # of each record, where there is a sample rate
    refused: dict[int, str]  # record: cause. These have no rows
    inputs: dict[Field, Floats]  # fields that have no place in the rows, for computing those that do


def per_row(table: Table, values: Ints) -> Ints:
    """From one value a record."""
    return values if table.lengths is None else values.repeat(table.lengths)


def record_of(table: Table, row: int) -> int:
    return row if table.lengths is None else int(table.lengths.cumsum().searchsorted(row, "right"))


def row_messages(batch: Batch, table: Table) -> Ints:
    return per_row(table, batch.message_numbers())


class Tabulator:
    def __init__(
        self, options: SampleOptions, places: list[tuple[int, Field]], uses_time: bool, width: int
    ) -> None:
        self._options, self._timing, self.places = options, Timing(options, uses_time), places
        self.most_rows = math.inf  # of one message
        self._width, self._weight = width, options.sigma**-2 if isinstance(options.sigma, float) else 1.0
        self._places, self._sources = [place for place, _ in places], [source for _, source in places]
        self._reads_sigma = isinstance(options.sigma, str) and WEIGHT in self._places
        is_converted = options.missing or options.sample_rate or options.time_unit or self._reads_sigma
        self._is_plain = not is_converted and all(type(source) in (Field, Axis) for source in self._sources)

    def tabulate(
        self, batch: Batch, labels: Mapping[int, Sized] | None = None, inputs: Sequence[Field] = ()
    ) -> Table:
        """`labels` are the batches of the `by` field, which must match the others in length."""
        if len(batch.records) == 1 and self._is_plain and not labels:
            if table := self._tabulate_lone(batch, inputs):
                return table
        refused: dict[int, str] = {}
        sources = [*self._sources, *inputs]
        columns = [batch.column(source, NUMBERS) for source in sources]
        times, timings, are_usable = self._timing.read(batch, refused)
        is_even, shared = shared_lengths([*columns, times])
        if is_even and times.lengths and not self._timing.uses_time:  # then the times make no rows
            is_even = any(column.lengths for column in columns)
        if is_even and not (refused or labels) and sum(shared or ()) <= self.most_rows:
            lengths = None if shared is None else np.array(shared)
        else:
            columns, times, are_usable = [column.apart() for column in columns], times.apart(), False
            lengths = self._measure(batch, dict(zip(sources, columns, strict=True)), labels, times, refused)
            columns, times = [fitted_to(column, lengths) for column in columns], fitted_to(times, lengths)
        if not are_usable:
            times = self._timing.mend(batch, times, lengths)
        table = Table(
            self._lay_out(columns, times, len(batch.records), lengths), lengths, timings, refused, {}
        )
        for i, source in enumerate(inputs, len(self._sources)):
            self._add_input(table, source, for_each_row(columns[i], lengths))
        return table

    def _tabulate_lone(self, batch: Batch, inputs: Sequence[Field]) -> Table | None:
        """One small record that needs no conversion, as at a low rate most are. It takes a third of the time."""
        record, timing = batch.records[0], self._timing
        time: Any = batch.arrival[batch.message_of(0) if isinstance(batch.arrival, list) else 0]
        if timing.field:
            time = record.get(timing.field.name, None if timing.uses_time else time)
        cells: dict[int, Any] = {TIME: time}
        for place, source in self.places:
            cells[place] = value = record.get(source.name)
            if type(source) is Axis:
                cells[place] = source.coordinate(value, None) if type(value) is ndarray else None
        given = [record.get(each.name) if type(each) is Field else None for each in inputs] if inputs else ()
        length = None
        for value in (*cells.values(), *given):
            if (kind := type(value)) is ndarray:
                if value.dtype != _FLOAT or value.ndim != 1 or length not in (None, len(value)):
                    return None
                length = len(value)
            elif not (kind is float or (kind is int and abs(value) < 2**63)):
                return None
        if length and (length * self._width > FEW_CELLS or length > self.most_rows):
            return None
        if type(time) is ndarray:
            time = abs(time).max() if timing.uses_time and length else math.nan
        if not abs(time) < MAX_PLAIN_SECONDS:
            return None
        rows = np.zeros((1 if length is None else length, self._width))
        columns = rows[0] if length is None else rows.T
        columns[WEIGHT] = self._weight
        for place, value in cells.items():
            columns[place] = value
        table = Table(rows, None if length is None else np.array([length]), None, {}, {})
        for i, value in enumerate(given):
            self._add_input(table, inputs[i], value)
        return table

    def _add_input(self, table: Table, source: Field, given: Any) -> None:
        values = table.inputs[source] = np.full(len(table.rows), given, np.float64)
        self._blank_missing(values, source)
        values[np.isinf(values)] = math.nan  # or 1/x would make a reading of it

    def _measure(
        self,
        batch: Batch,
        columns: dict[Field, Column],
        labels: Mapping[int, Sized] | None,
        times: Column,
        refused: dict[int, str],
    ) -> Ints | None:
        faults = {
            record: f"the field {source.name!r} {why}"
            for source, column in columns.items()
            for record, why in column.faults.items()
        }
        refused.update(faults | refused)
        sized: list[tuple[str, Mapping[int, Sized]]] = [
            (source.name, column.batches) for source, column in columns.items()
        ]
        if labels:
            sized.append((str(self._options.by), labels))
        if self._timing.uses_time:
            sized.append((self._options.time, times.batches))
        lengths = measure(len(batch.records), sized, refused)
        if lengths is not None and lengths.sum() > self.most_rows:
            refuse_long(batch, lengths, self.most_rows, refused)
        return lengths

    def _lay_out(self, columns: list[Column], times: Column, records: int, lengths: Ints | None) -> Floats:
        placed = [(place, columns[i]) for i, place in enumerate(self._places)]
        if times.numbers.dtype.kind == "c":
            placed.append((TIME_LOW, plain_column(times.numbers.imag, times.lengths)))
            times = plain_column(times.numbers.real, times.lengths)
        placed.append((TIME, times))
        rows = interleave(self._width, self._weight, placed, records, lengths)
        for place, source in self.places if self._options.missing else ():
            self._blank_missing(rows[:, place], source)
        if self._reads_sigma:
            rows[:, WEIGHT] = sigma_to_weight(rows[:, WEIGHT])
        return rows

    def _blank_missing(self, values: Floats, source: Field) -> None:
        if self._options.missing and not isinstance(source, Equals | Has):
            may_be_absent = isinstance(source, Axis) and source.may_lack_z and source.axis == 2
            absent = (values == 0) & np.signbit(values) if may_be_absent else slice(0)
            blank_missing(values, self._options.missing)
            values[absent] = NO_Z

    def explain(self, batch: Batch, record: int, row: Floats) -> str:
        """Why a row was skipped."""
        for place, source in self.places:
            if not math.isfinite(row[place]):
                return explain_field(source, batch.records[record], batch.dtype)
        if not math.isfinite(row[TIME]) and (cause := self._timing.explain(batch, record)):
            return cause
        if row[WEIGHT] < 0:
            return f"the weight {self._options.weight!r} is negative: {row[WEIGHT]:g}"
        return f"a weighted term is beyond 1e140, in the row {brief(row[TIME + 1 :].tolist())}"


def sigma_to_weight(sigma: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(sigma > 0, sigma**-2, math.nan)


def blank_missing(values: Floats, missing: list[float]) -> None:
    with np.errstate(over="ignore"):  # a sender of float32 has only the nearest one
        values[np.isin(values, [*missing, *np.array(missing, np.float32)])] = math.nan
