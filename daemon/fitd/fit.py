"""`fitd.Fit`: the daemon's fits, in your own process."""

import copy
import math
import secrets
import time
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from fitd.fits.fitting import Fitting
from fitd.fits.frame_fitting import make_fitting
from fitd.fits.tracing import Tracer
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.models.base import Fields
from fitd.numerics.compiler import Ints
from fitd.numerics.readings import Trace
from fitd.options import OptionError, suggest
from fitd.samples.batch import Batch
from fitd.samples.fields import Record, list_fields
from fitd.samples.times import PER_SECOND
from fitd.samples.timing import MAX_PLAIN_SECONDS
from fitd.windows.bank import Tracing
from fitd_client import Result

__all__ = ["Fit", "Trace"]

_PLAIN = frozenset([float, int, np.float64])
_AS_THEY_ARE = _PLAIN | {np.ndarray}
_MOST_WAITING = 1024
_NO_LIMITS = Limits(max_keys=2**62, max_message_bytes=2**62, max_window_samples=2**62)


class Fit:
    """One fit, with the options of a `[fit.NAME]` table as keywords.

    >>> fit = Fit(model="polynomial", degree=1, x="x", y="y", window=500)
    >>> _ = fit.update({"x": [0, 1, 2], "y": [1, 3, 5]})
    >>> fit.result().coef
    [1.0, 2.0]
    """

    def __init__(self, **options: Any) -> None:
        self._options = {name: _plain(value) for name, value in options.items()}
        self._model = parse_fit(self._options)
        self._has_series = bool(self._model.every or self._model.tumbling)
        self._collector = _Collector(self._has_series)
        self._fitting = make_fitting("fit", secrets.token_hex(8), self._model, _NO_LIMITS, self._collector)
        self._collector.fitting = self._fitting
        self._names_checked = False
        self._tracer: Tracer | None = None
        self._has_one_key = not self._model.by and None in self._model.design().columns
        self._waiting: list[Record] = []
        self._arrivals: list[float] = []
        self._most_waiting = 0.0  # until the fields' names have been checked
        self._times: tuple[float, float] | None = None  # between which a sample can wait
        self._needs_time = (
            any(intake.uses_time for intake in self._fitting.intakes) and self._model.time != "arrival"
        )
        if self._has_one_key:
            self._fitting.keys.slot_for("")

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, int]]:
        """For pickle and copy. The kernels hold addresses, so a copy is restored as from a checkpoint."""
        self._catch_up()
        return self._options, copy.deepcopy(self._fitting.save()), dict(self._fitting.counters)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any], dict[str, int]]) -> None:
        options, saved, counters = state
        Fit.__init__(self, **options)
        self._fitting.restore(saved)
        self._fitting.counters.update(counters)

    def __repr__(self) -> str:
        return f"Fit({', '.join(f'{name}={value!r}' for name, value in self._options.items())})"

    @property
    def counters(self) -> dict[str, int]:
        """How many rows were accepted, and how many were not, by cause."""
        self._catch_up()
        names = ["samples", "bad_samples", "late", "strays"]
        names += ["filtered"] * bool(self._model.when) + ["unmatched"] * bool(self._model.join)
        return {name: self._fitting.counters[name] for name in names}

    @property
    def complaint(self) -> str | None:
        """Why the last skipped row was skipped."""
        self._catch_up()
        return self._collector.complaint

    def update(self, data: Any, topic: str | None = None) -> list[Result]:
        """Take one message: a map of numbers or arrays, a list of such maps, or a data frame.

        Returns the results that fell due through `every` or `tumbling`. Raises ValueError where the daemon
        would refuse the message, or if a field has never been seen. With a `topic`, the rows are that join's.
        """
        if topic is not None:
            if topic.encode() not in self._fitting.joined_topics:
                topics = [join.topic for join in self._model.join.values()]
                raise ValueError(f"topic: this fit joins no {topic!r}; {suggest(topic, topics)}")
            self._ingest(data, None, topic.encode())
            return []
        if type(data) is dict and self._can_wait(data):
            self._waiting.append(data.copy())
            self._arrivals.append(time.time())
            return []
        self._ingest(data, None)
        return self._collector.take()

    def _can_wait(self, record: Record) -> bool:
        """A kernel call costs as much as many samples, so lone ones that can't be refused wait for more."""
        if not (
            len(self._waiting) + 1 < self._most_waiting and _PLAIN.issuperset(map(type, record.values()))
        ):
            return False
        if self._times is None:
            return True
        since, until = self._times
        if not since < (now := record.get(self._model.time, math.inf)) < until:
            return False
        if self._has_series:
            self._times = now, until
        return True

    def _look_ahead(self) -> None:
        """Settle which samples can wait: none that could be refused, or make a result fall due."""
        limit = math.inf if self._model.time_unit else MAX_PLAIN_SECONDS
        self._most_waiting, since, until = _MOST_WAITING, -limit, limit
        if self._has_series:
            is_foreseeable = self._has_one_key and self._model.time != "arrival"
            samples, first, last = self._fitting.windows.horizon(0) if is_foreseeable else (0, 0, 0)
            unit = PER_SECOND[self._model.time_unit or "s"]
            self._most_waiting, since, until = (
                min(samples, _MOST_WAITING),
                max(first * unit, since),
                min(last * unit, until),
            )
        self._times = (since, until) if self._needs_time else None

    def _catch_up(self) -> None:
        if self._waiting:
            batch = Batch(self._waiting, [b""] * len(self._waiting), None, self._arrivals)
            self._waiting, self._arrivals = [], []
            self._fitting.ingest(batch, rows_are_messages=True)
            if self._has_series:
                self._look_ahead()

    def trace(self, data: Any) -> Trace:
        """Like `update`, and returns the fit after each row."""
        if not self._has_one_key:
            raise OptionError("trace follows one key: make a Fit for each, without `by` or a list as `y`")
        if self._tracer is None:
            self._tracer = Tracer(self._fitting.windows, self._fitting.reporter, not self._model.min_span)
        self._ingest(data, Tracing(self._tracer.write, self._tracer.begin))
        self._collector.take()
        return self._tracer.finish()

    def result(self, key: str | None = None) -> Result:
        """The fit as it stands, or of the last tumbling window to close. Name a key if there are several."""
        self._catch_up()
        slots = self._fitting.keys.slots
        if key is None and len(slots) == 1:
            (key,) = slots
        if key not in slots:
            raise KeyError(f"name one of this fit's keys: {suggest(str(key), slots)}")
        readings = self._fitting.windows.read_few(np.array([slots[key]]))
        return self._hand_out(*self._fitting.results_of(readings)[0])

    def results(self) -> dict[str, Result]:
        """The result of each key, where `by` or a list as `y` makes several."""
        self._catch_up()
        current = self._fitting.current(self._fitting.live_slots())
        return {result["key"]: self._hand_out(slot, result) for slot, result in current}

    def flush(self) -> list[Result]:
        """At the end of the data, the results of the tumbling windows that are still open."""
        self._catch_up()
        if self._model.tumbling:
            self._fitting.close_panes(self._fitting.live_slots())
        return self._collector.take()

    def reset(self) -> None:
        """Forget all samples."""
        self._catch_up()
        for slot in self._fitting.keys.slots.values():
            self._fitting.reset(slot)
            self._collector.changed.add(slot)
        if self._names_checked:
            self._look_ahead()

    def _hand_out(self, slot: int, result: Fields) -> Result:
        reporter, changed = self._fitting.reporter, self._collector.changed
        if slot not in changed:
            return Result(reporter.peek(slot, result))
        changed.remove(slot)
        return Result(reporter.issue(slot, result))

    def _ingest(self, data: Any, tracer: Tracing | None, topic: bytes = b"") -> None:
        self._catch_up()
        records = [_record(item) for item in data] if isinstance(data, list) else [_record(data)]
        if not records:
            return
        if not (self._names_checked or topic):
            self._check_names(records)
        now = time.time()
        batch = Batch(
            records, [topic] * len(records), [0] * len(records) if len(records) > 1 else None, (now, now)
        )
        refused = self._fitting.ingest(batch, rows_are_messages=True, tracer=tracer)
        if self._has_series and self._names_checked:
            self._look_ahead()
        if refused:
            raise ValueError(self._collector.refusal)

    def _check_names(self, records: list[Record]) -> None:
        for field in self._fitting.fields(records):
            if not field.occurs(records):
                raise ValueError(f"no field {field.name!r} among {list_fields(records[0])}")
        self._names_checked = True
        self._look_ahead()


class _Collector:
    """Keeps what a fitting tells its owner until the caller asks."""

    fitting: Fitting

    def __init__(self, has_series: bool) -> None:
        self._has_series = has_series
        self.changed: set[int] = set()
        self.complaint: str | None = None
        self.refusal = ""
        self._due: list[Result] = []

    def take(self) -> list[Result]:
        due, self._due = self._due, []
        return due

    def result_due(self, slot: int, result: Fields) -> None:
        self._due.append(Result(self.fitting.reporter.issue(slot, result)))

    def keys_touched(self, slots: Ints, effects: Ints) -> None:
        if not self._has_series:
            self.changed.update(compress(slots.tolist(), effects.tolist()))

    def make_room(self, busy: Ints, wanted: int) -> bool:
        return False

    def complain(self, topic: bytes, cause: str, refused: bool) -> None:
        if refused:
            self.refusal = cause
        else:
            self.complaint = cause


def _plain(option: Any) -> Any:
    if isinstance(option, np.generic | np.ndarray):
        return option.tolist()
    return [_plain(item) for item in option] if isinstance(option, tuple | list) else option


def _record(data: Any) -> Record:
    if type(data) is dict and _AS_THEY_ARE.issuperset(map(type, data.values())):
        return data.copy()
    if isinstance(data, Mapping):
        return {name: _field(value) for name, value in data.items()}
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if hasattr(data, "columns"):
        return {name: np.asarray(data[name]) for name in getattr(data, "column_names", data.columns)}
    raise TypeError(f"give a map of fields, a list of maps or a data frame, not {type(data).__name__}")


def _field(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE or isinstance(value, np.generic):
        return value
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.float64), math.nan)
    return np.asarray(value) if isinstance(value, range) or hasattr(value, "__array__") else value
