"""`fitd.Fit`: the daemon's fits, in your own process."""

import copy
import secrets
import time
from itertools import compress
from typing import Any

import numpy as np

from fitd.fits.fitting import Fitting
from fitd.fits.frame_fitting import make_fitting
from fitd.fits.tracing import Tracer
from fitd.fits.waiting import WaitingRoom
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.models.base import Fields
from fitd.numerics.compiler import Ints
from fitd.numerics.readings import Trace
from fitd.options import OptionError, suggest
from fitd.samples.batch import Batch
from fitd.samples.fields import Record, list_fields
from fitd.samples.in_memory import as_record
from fitd.windows.bank import Tracing
from fitd_client import Result

__all__ = ["Fit", "Trace"]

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
        self._has_series = self._model.has_series
        self._collector = _Collector(self._has_series)
        self._fitting = make_fitting("fit", secrets.token_hex(8), self._model, _NO_LIMITS, self._collector)
        self._collector.fitting = self._fitting
        self._names_checked = False
        self._tracer: Tracer | None = None
        self._has_one_key = not self._model.by and None in self._model.design().columns
        self._waiting = WaitingRoom(self._fitting, self._has_one_key)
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
        if type(data) is dict and self._waiting.takes(data):
            return []
        self._ingest(data, None)
        return self._collector.take()

    def _catch_up(self) -> None:
        if self._waiting.records:
            self._waiting.empty()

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
            self._waiting.look_ahead()

    def _hand_out(self, slot: int, result: Fields) -> Result:
        reporter, changed = self._fitting.reporter, self._collector.changed
        if slot not in changed:
            return Result(reporter.peek(slot, result))
        changed.remove(slot)
        return Result(reporter.issue(slot, result))

    def _ingest(self, data: Any, tracer: Tracing | None, topic: bytes = b"") -> None:
        self._catch_up()
        records = [as_record(item) for item in data] if isinstance(data, list) else [as_record(data)]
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
            self._waiting.look_ahead()
        if refused:
            raise ValueError(self._collector.refusal)

    def _check_names(self, records: list[Record]) -> None:
        for field in self._fitting.fields(records):
            if not field.occurs(records):
                raise ValueError(f"no field {field.name!r} among {list_fields(records[0])}")
        self._names_checked = True
        self._waiting.look_ahead()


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
