"""A kernel call costs as much as many samples, so a `Fit` lets lone ones wait for more."""

import math
import time

from fitd.fits.fitting import Fitting
from fitd.samples.batch import Batch
from fitd.samples.fields import Record
from fitd.samples.in_memory import PLAIN
from fitd.time_units import MAX_PLAIN_SECONDS, PER_SECOND

_MOST_WAITING = 1024


class WaitingRoom:
    """It takes no sample that could be refused, or make a result fall due; and none until `look_ahead`."""

    def __init__(self, fitting: Fitting, has_one_key: bool) -> None:
        self._fitting, model = fitting, fitting.model
        self._time, self._has_series = model.time, model.has_series
        self._is_foreseeable = has_one_key and model.time != "arrival"
        self._needs_time = any(intake.uses_time for intake in fitting.intakes) and model.time != "arrival"
        self.records: list[Record] = []
        self._arrivals: list[float] = []
        self._most = 0.0
        self._times: tuple[float, float] | None = None  # between which a sample can wait

    def takes(self, record: Record) -> bool:
        if not (len(self.records) + 1 < self._most and PLAIN.issuperset(map(type, record.values()))):
            return False
        if self._times:
            since, until = self._times
            if not since < (now := record.get(self._time, math.inf)) < until:
                return False
            if self._has_series:
                self._times = now, until
        self.records.append(record.copy())
        self._arrivals.append(time.time())
        return True

    def empty(self) -> None:
        batch = Batch(self.records, [b""] * len(self.records), None, self._arrivals)
        self.records, self._arrivals = [], []
        self._fitting.ingest(batch, rows_are_messages=True)
        if self._has_series:
            self.look_ahead()

    def look_ahead(self) -> None:
        """Where results fall due, this is needed after each change of the window."""
        unit = self._fitting.model.time_unit
        limit = math.inf if unit else MAX_PLAIN_SECONDS
        self._most, since, until = _MOST_WAITING, -limit, limit
        if self._has_series:
            samples, first, last = self._fitting.windows.horizon(0) if self._is_foreseeable else (0, 0, 0)
            self._most, per_second = min(samples, _MOST_WAITING), PER_SECOND[unit or "s"]
            since, until = max(first * per_second, since), min(last * per_second, until)
        self._times = (since, until) if self._needs_time else None
