"""Give each row of a fit its time, or refuse its record."""

import math

import numpy as np

from fitd.numerics.clock import NO_TIME, ONE_TIME, OWN_TIMES
from fitd.numerics.compiler import Ints
from fitd.samples.batch import Batch
from fitd.samples.columns import Column, plain_column
from fitd.samples.fields import Field, explain_field, list_fields
from fitd.samples.options import SampleOptions
from fitd.samples.rows import for_each_row
from fitd.samples.times import time_reading
from fitd.samples.values import ABSENT
from fitd.time_units import MAX_PLAIN_SECONDS


class Timing:
    def __init__(self, options: SampleOptions, uses_time: bool) -> None:
        self.field = None if options.time == "arrival" else Field(options.time)
        self.uses_time, self._has_rate = uses_time, bool(options.sample_rate)
        self._reading = time_reading(options.time_unit or "s")
        self._limit = math.inf if options.time_unit else MAX_PLAIN_SECONDS

    def read(self, batch: Batch, refused: dict[int, str]) -> tuple[Column, Ints | None, bool]:
        """The times, each record's timing if there is a sample rate, and whether all times are usable."""
        timings = np.full(len(batch.records), ONE_TIME) if self._has_rate else None
        if self.field is None or not (self.uses_time or self._has_rate or self.field.occurs(batch.records)):
            return plain_column(batch.arrivals()), timings, True
        times = batch.column(self.field, self._reading)
        if timings is not None:
            timings[slice(None) if times.lengths else list(times.batches)] = OWN_TIMES
        if not times.batches and self._are_usable(times):
            return times, timings, True
        if self.uses_time or timings is not None:
            times = self._check_each(batch, self.field, times.apart(), timings, refused)
        return Column(times.numbers, times.lengths, times.batches, {}), timings, False

    def _are_usable(self, times: Column) -> bool:
        seconds, limit = times.numbers.real, self._limit
        # Quicker than min and max. Both stop at a NaN.
        return not len(seconds) or bool(
            -limit < seconds[seconds.argmin()] and seconds[seconds.argmax()] < limit
        )

    def _check_each(
        self, batch: Batch, field: Field, times: Column, timings: Ints | None, refused: dict[int, str]
    ) -> Column:
        singles, values = times.numbers.copy(), field.values(batch.records, batch.dtype)
        for record in np.flatnonzero(~(np.abs(singles) < self._limit)).tolist():
            if values[record] is ABSENT and timings is not None:
                singles[record], timings[record] = 0.0, NO_TIME
            elif not self.uses_time:
                continue
            elif values[record] is ABSENT:
                refused[record] = (
                    f"no time field {field.name!r} among {list_fields(batch.records[record])}: "
                    'name the right one with `time`, or set time = "arrival"'
                )
            elif record in times.faults:
                refused[record] = f"the time field {field.name!r} {times.faults[record]}"
            else:
                seconds = np.abs(times.batches.get(record, singles[record : record + 1]))
                if not (seconds < self._limit).any() and np.isfinite(seconds).any():
                    refused[record] = _too_large(seconds[np.isfinite(seconds)][0])
        return Column(singles, None, times.batches, {})

    def mend(self, batch: Batch, times: Column, lengths: Ints | None) -> Column:
        """An unusable time becomes NaN in a fit that uses time, and the time of arrival in any other."""
        stamps = math.nan if self.uses_time else batch.arrivals()
        if times.lengths and not isinstance(stamps, float):
            stamps = for_each_row(plain_column(stamps), lengths)
        usable = np.abs(times.numbers.real) < self._limit
        return plain_column(np.where(usable, times.numbers, stamps), times.lengths)

    def explain(self, batch: Batch, record: int) -> str | None:
        """Why a row of this record has no time, if its time field is the cause."""
        if not (self.field and self.uses_time):
            return None
        alone = Batch([batch.records[record]], [b""], dtype=batch.dtype)
        if math.isfinite(number := alone.column(self.field, self._reading).apart().numbers[0].real):
            return _too_large(number)
        wanted = "time (a number, ISO 8601 text or a timestamp)"
        return explain_field(self.field, batch.records[record], batch.dtype, wanted)


def _too_large(seconds: float) -> str:
    return f'the time {seconds:.6g} is too large to be seconds: set `time_unit` to "ms", "us" or "ns"'
