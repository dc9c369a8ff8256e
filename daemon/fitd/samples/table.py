"""Lay the fields that one fit reads side by side, as the rows that windows take."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fitd.numerics.clock import NO_TIME, ONE_TIME, OWN_TIMES
from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT
from fitd.samples.batch import Batch
from fitd.samples.fields import NO_Z, Axis, Equals, Field, Has, Record, list_fields
from fitd.samples.options import SampleOptions
from fitd.samples.times import time_reading
from fitd.samples.values import ABSENT, NUMBERS, Array, Column, brief, read_column

MAX_PLAIN_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds


class Table(NamedTuple):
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
        self._options, self._uses_time, self._width = options, uses_time, width
        self._time = None if options.time == "arrival" else Field(options.time)
        self._time_reading = time_reading(options.time_unit or "s")
        self._weight = options.sigma**-2 if isinstance(options.sigma, float) else 1.0
        self.places = places
        self.most_rows = math.inf  # of one message
        self._sources = [source for _, source in places]
        self._reads_sigma = isinstance(options.sigma, str) and WEIGHT in dict(places)
        is_converted = options.missing or options.sample_rate or options.time_unit or self._reads_sigma
        self._is_plain = not is_converted and all(type(source) in (Field, Axis) for source in self._sources)

    def tabulate(
        self, batch: Batch, labels: dict[int, Any] | None = None, inputs: Sequence[Field] = ()
    ) -> Table:
        """`labels` are the batches of the `by` field, which must match the others in length."""
        if len(batch.records) == 1 and self._is_plain and not (labels or inputs):
            arrival = batch.arrival[batch.message_of(0) if isinstance(batch.arrival, list) else 0]
            if table := self._tabulate_lone(batch.records[0], arrival):
                return table
        times = batch.column(self._time, self._time_reading) if self._time else None
        refused: dict[int, str] = {}
        sized: list[tuple[str, dict[int, Any]]] = []
        columns = []
        for source in (*self._sources, *inputs):
            columns.append(column := batch.column(source, NUMBERS))
            sized.append((source.name, column.batches))
            for record, why in column.faults.items():
                refused[record] = f"the field {source.name!r} {why}"
        if labels:
            sized.append((str(self._options.by), labels))
        if times and self._uses_time:
            sized.append((self._options.time, times.batches))
        times, timings = self._check_times(batch, times, refused)
        lengths = _measure(len(batch.records), sized, refused)
        if lengths is not None and lengths.sum() > self.most_rows:
            self._refuse_long(batch, lengths, refused)
        spread = _Spreader(lengths)
        rows = np.empty((len(batch.records) if lengths is None else spread.stops[-1], self._width))
        rows[:, WEIGHT] = self._weight
        for (place, source), column in zip(self.places, columns, strict=False):
            self._fill(rows[:, place], source, column, spread)
        if self._reads_sigma:
            rows[:, WEIGHT] = sigma_to_weight(rows[:, WEIGHT])
        self._fill_times(batch, rows, times, spread)
        table = Table(rows, lengths, timings, refused, {})
        for source in inputs:
            values = table.inputs[source] = np.empty(len(rows))
            self._fill(values, source, batch.column(source, NUMBERS), spread)
            values[np.isinf(values)] = math.nan  # or 1/x would make a reading of it
        return table

    def _refuse_long(self, batch: Batch, lengths: Ints, refused: dict[int, str]) -> None:
        messages = batch.message_numbers()
        too_long = np.flatnonzero(np.bincount(messages, lengths)[messages] > self.most_rows)
        cause = f"has over {self.most_rows} rows, the most that [limits] max_message_bytes allows this fit"
        refused.update(dict.fromkeys(too_long.tolist(), f"the message {cause}"))
        lengths[too_long] = 0

    def _tabulate_lone(self, record: Record, arrival: float) -> Table | None:
        """A short cut for one message whose values need no conversion, as at a low rate most do."""
        time: Any = (
            record.get(self._time.name, None if self._uses_time else arrival) if self._time else arrival
        )
        values: list[tuple[int, Any]] = [(TIME, time)]
        for place, source in self.places:
            value = record.get(source.name)
            if type(source) is Axis:
                if type(value) is not np.ndarray:
                    return None
                value = source.coordinate(value, None)
            values.append((place, value))
        length = None
        for _, value in values:
            if (
                type(value) is np.ndarray
                and value.ndim == 1
                and value.dtype.char == "d"
                and length in (None, len(value))
            ):
                length = len(value)
            elif type(value) not in (float, int) or not -1e18 < value < 1e18:
                return None
        if type(time) is np.ndarray:
            if not (self._uses_time and length):
                return None
            time = max(time[time.argmax()], -time[time.argmin()])
        if not abs(time) < MAX_PLAIN_SECONDS or (length and length > self.most_rows):
            return None
        rows = np.zeros((1 if length is None else length, self._width))
        for place, value in [(WEIGHT, self._weight), *values]:
            rows[:, place] = value
        return Table(rows, None if length is None else np.array([length]), None, {}, {})

    def _fill(self, target: Floats, source: Field, column: Column, spread: "_Spreader") -> None:
        spread.fill(target, column)
        if self._options.missing and not isinstance(source, Equals | Has):
            may_be_absent = isinstance(source, Axis) and source.may_lack_z and source.axis == 2
            absent = (target == 0) & np.signbit(target) if may_be_absent else slice(0)
            blank_missing(target, self._options.missing)
            target[absent] = NO_Z

    def _check_times(
        self, batch: Batch, times: Column | None, refused: dict[int, str]
    ) -> tuple[Column, Ints | None]:
        """Give each record a time, or refuse it."""
        timings = np.full(len(batch.records), ONE_TIME) if self._options.sample_rate else None
        if times is None or self._time is None:
            return Column(batch.arrivals(), {}, {}), timings
        limit = math.inf if self._options.time_unit else MAX_PLAIN_SECONDS
        if timings is not None:
            timings[list(times.batches)] = OWN_TIMES
        if not times.batches and np.abs(times.singles).max() < limit:
            return times, timings
        if not self._uses_time and timings is None:
            return times, timings
        singles, values = times.singles.copy(), self._time.values(batch.records, batch.dtype)
        for record in np.flatnonzero(~(np.abs(singles) < limit)).tolist():
            seconds = np.abs(times.batches.get(record, singles[record : record + 1]))
            if values[record] is ABSENT and timings is not None:
                singles[record], timings[record] = 0.0, NO_TIME
            elif not self._uses_time:
                continue
            elif values[record] is ABSENT:
                refused[record] = (
                    f"no time field {self._time.name!r} among {list_fields(batch.records[record])}: "
                    'name the right one with `time`, or set time = "arrival"'
                )
            elif record in times.faults:
                refused[record] = f"the time field {self._time.name!r} {times.faults[record]}"
            elif not (seconds < limit).any() and np.isfinite(seconds).any():
                refused[record] = _too_large(seconds[np.isfinite(seconds)][0])
        return Column(singles, times.batches, {}), timings

    def _fill_times(self, batch: Batch, rows: Floats, times: Column, spread: "_Spreader") -> None:
        seconds = rows[:, TIME]
        if times.singles.dtype.kind == "c" or any(part.dtype.kind == "c" for part in times.batches.values()):
            wide = np.empty(len(rows), np.complex128)
            spread.fill(wide, times)
            seconds[:], rows[:, TIME_LOW] = wide.real, wide.imag
        else:
            spread.fill(seconds, times)
            rows[:, TIME_LOW] = 0
        limit = math.inf if self._options.time_unit else MAX_PLAIN_SECONDS
        if len(rows) and not np.abs(seconds).max() < limit:
            unusable = ~(np.abs(seconds) < limit)
            stamps = np.full(len(rows), math.nan)
            if not self._uses_time:
                spread.fill(stamps, Column(batch.arrivals(), {}, {}))
            seconds[unusable], rows[unusable, TIME_LOW] = stamps[unusable], 0

    def explain(self, batch: Batch, record: int, row: Floats) -> str:
        """Why a row was skipped."""
        sources = self.places + ([(TIME, self._time)] if self._time and self._uses_time else [])
        for place, source in sources:
            if math.isfinite(row[place]):
                continue
            if place != TIME:
                return explain_field(source, batch, record)
            values = source.values([batch.records[record]], batch.dtype)
            number = read_column(values, self._time_reading, batch.dtype).singles[0].real
            if math.isfinite(number):
                return _too_large(number)
            return explain_field(source, batch, record, "time (a number, ISO 8601 text or a timestamp)")
        if row[WEIGHT] < 0:
            return f"the weight {self._options.weight!r} is negative: {row[WEIGHT]:g}"
        return f"a weighted term is beyond 1e140, in the row {brief(row[TIME + 1 :].tolist())}"


def explain_field(source: Field, batch: Batch, record: int, wanted: str = "number") -> str:
    if isinstance(source, Equals):
        source, wanted = Field(source.name), "text"
    (value,) = source.values([batch.records[record]], batch.dtype)
    if value is ABSENT:
        return f"no field {source.name!r} among {list_fields(batch.records[record])}"
    is_batch = isinstance(value, np.ndarray)  # whose first values say nothing of the row at fault
    return f"the field {source.name!r} has no usable {wanted}" + ("" if is_batch else f": {brief(value)}")


def sigma_to_weight(sigma: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(sigma > 0, sigma**-2, math.nan)


class _Spreader:
    """Writes a column of records into a column of rows."""

    def __init__(self, lengths: Ints | None) -> None:
        self._lengths = lengths
        self.stops: list[int] = [] if lengths is None else lengths.cumsum().tolist()

    def fill(self, target: Array, column: Column) -> None:
        if len(column.batches) < len(column.singles):
            target[:] = column.singles if self._lengths is None else column.singles.repeat(self._lengths)
        stops = self.stops or range(1, len(target) + 1)
        for record, numbers in column.batches.items():
            start, stop = stops[record - 1] if record else 0, stops[record]
            target[start:stop] = numbers if len(numbers) == stop - start else math.nan


def _measure(count: int, sized: list[tuple[str, dict[int, Any]]], refused: dict[int, str]) -> Ints | None:
    """How many rows each record has."""
    found: dict[int, tuple[str, int]] = {}
    for name, batches in sized:
        for record, numbers in batches.items():
            first, length = found.setdefault(record, (name, len(numbers)))
            if length != len(numbers):
                refused[record] = (
                    f"batches differ in length: {first!r} has {length}, and {name!r} has {len(numbers)}"
                )
    if not found and not refused:
        return None
    lengths = np.ones(count, np.int64)
    lengths[list(found)] = [length for _, length in found.values()]
    if refused:
        lengths[list(refused)] = 0
    return lengths


def blank_missing(values: Floats, missing: list[float]) -> None:
    with np.errstate(over="ignore"):  # a sender of float32 has only the nearest one
        values[np.isin(values, [*missing, *np.array(missing, np.float32)])] = math.nan


def _too_large(seconds: float) -> str:
    return f'the time {seconds:.6g} is too large to be seconds: set `time_unit` to "ms", "us" or "ns"'
