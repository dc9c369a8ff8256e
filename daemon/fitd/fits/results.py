"""Make whole results from a model's fields: the header, warming up, numbering and events."""

import math
from typing import Any

import numpy as np

from fitd.fits.packing import Stencil
from fitd.models.base import HEADER_FIELDS, Fields, Model
from fitd.models.regression import RegressionReader
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import EARLIEST, Layout
from fitd.numerics.readings import Readings
from fitd.samples.keys import Keys
from fitd_client.wire import PROTOCOL_VERSION

WINDOW = "window to fit"  # in a draft
_COUNT, _COMPLETE = 1, 3  # in a mark


class Reporter:
    def __init__(self, name: str, run: str, model: Model, layout: Layout, keys: Keys) -> None:
        self._model, self._layout, self._keys = model, layout, keys
        self.reader = model.reader(layout)
        self.drafts_only = False  # someone else runs the reader, and calls `finish`
        self._blank = {"status": "warming_up", **model.blank()}
        constants = {"v": PROTOCOL_VERSION, "fit": name, "model": model.model, "run": run, "seq": 0}
        self._header = dict.fromkeys(HEADER_FIELDS) | constants | {"status": "ok"}
        self.stencil: Stencil | None = None
        self._alert, self._min_span = model.alert, model.min_span
        self._least = model.min_samples or model.design().parameters  # in a window that is complete
        self.enough = model.min_samples or self._least + model.design().spare
        self._unwanted = (
            [] if model.fields is None else [name for name in model.blank() if name not in model.fields]
        )
        self._pane_seconds = (
            model.window.amount if model.window and model.tumbling and model.is_by_time else None
        )
        self._numbers: dict[int, int] = {}  # each key's last `seq`
        self.interrupted: dict[str, int] = {}  # on workers: the same by name, from before a shard's restart
        self._events: dict[int, list[str]] = {}  # that no result has shown yet
        self._shown_events: dict[int, list[str]] = {}  # in the key's last result

    def use_stencil(self) -> None:
        """For results that are only packed, where nothing else reads the model's fields."""
        if type(self.reader) is RegressionReader and not (self._alert or self._model.tumbling):
            self.stencil = Stencil(self.reader, self._layout, self._unwanted)

    def ready(self, readings: Readings, marks: list[Any] | None = None) -> list[bool]:
        """Which readings have warmed up."""
        marks = marks or readings.marks.tolist()
        ready = [mark[_COUNT] >= (self._least if mark[_COMPLETE] else self.enough) for mark in marks]
        if span := self._min_span:
            if span.unit == "seconds":
                spans = readings.marks["time"] - readings.sums[:, EARLIEST].real
            else:
                extremes = readings.sums[:, self._layout.extremes : self._layout.gram].real
                spans = np.fmax.reduce(extremes, axis=1) - np.fmin.reduce(extremes, axis=1)
            ready = (ready & (spans >= float(span.amount))).tolist()
        return ready

    def compose(
        self, readings: Readings, rows: Floats, blank: bool = False, to_send: bool = False
    ) -> list[tuple[int, Fields]]:
        """Each reading's slot and result, not yet numbered."""
        marks = readings.marks.tolist()
        ready = [False] * len(marks) if blank else self.ready(readings, marks)
        if self.drafts_only:
            found = [self._draft(readings, rows, i) if is_ready else None for i, is_ready in enumerate(ready)]
        else:
            reader = self.stencil if to_send and self.stencil else self.reader
            found = reader.read(readings, rows, ready) if True in ready else [None] * len(marks)
        results = []
        for i, fields in enumerate(found):
            slot, count, time, _, truncated, pane = marks[i][:6]
            result = self._header.copy()
            result["key"], result["events"] = self._keys.names[slot], []
            result["t"], result["n"] = time if count else None, count
            if truncated:
                result["status"] = "truncated"
            self.finish(result, fields or self._blank)
            if self._pane_seconds:
                bounds = [
                    float((math.floor(pane) + end) * self._pane_seconds) if count else None for end in (0, 1)
                ]
                result["window_start"], result["window_end"] = bounds
            results.append((slot, result))
        return results

    def finish(self, result: Fields, fields: Fields) -> None:
        """Add a model's fields to a result. A fault of the fit outranks a cut window, but not silence."""
        before = result["status"]
        result |= fields
        if self._alert:
            result.update(self._alert.assess(result))
        if before != "ok" and (before != "truncated" or result["status"] == "ok"):
            result["status"] = before
        result["ok"] = result["status"] == "ok" and WINDOW not in result

    def _draft(self, readings: Readings, rows: Floats, i: int) -> Fields:
        """In place of a fit, what a job needs for it. A tumbling window's is kept, so it can't be a view."""
        mark = readings.marks[i]
        window = {name: getattr(readings, name)[i] for name in Readings._fields[1:]}
        window.update(mark=list(mark.item()), rows=rows[mark["start"] : mark["stop"]])
        if self._model.tumbling:
            window = {name: part.copy() for name, part in window.items()}
        return {**self._blank, "status": "ok", WINDOW: window}

    def adopt(self, result: Fields) -> Fields:
        """A result that an earlier run made."""
        return {**result, "run": self._header["run"]}

    def issue(self, slot: int, result: Fields) -> Fields:
        """Number a result that is going out, and give it the key's new events."""
        result["seq"] = self._numbers[slot] = (self._numbers.get(slot) or self._resume(slot)) + 1
        if self._events or self._shown_events:
            self._shown_events.pop(slot, None)
            if slot in self._events:
                result["events"] = self._shown_events[slot] = self._events.pop(slot)
        return self._trim(result) if self._unwanted else result

    def peek(self, slot: int, result: Fields) -> Fields:
        """For a result that is asked for: it has the number of the last that went out."""
        result["seq"] = self._numbers.get(slot) or self._resume(slot)
        result["events"] = self._events.get(slot) or self._shown_events.get(slot, [])
        return self._trim(result)

    def _resume(self, slot: int) -> int:
        if not self.interrupted or (number := self.interrupted.pop(self._keys.names[slot], None)) is None:
            return 0
        self._numbers[slot] = number
        self.note(slot, "gap")
        return number

    def _trim(self, result: Fields) -> Fields:
        for name in self._unwanted:
            result.pop(name, None)
        return result

    def note(self, slot: int, event: str) -> None:
        if event not in (events := self._events.setdefault(slot, [])):
            events.append(event)

    def take_over(self, old: "Reporter", old_slots: list[int]) -> None:
        """Go on with another's numbers and events. Its keys now have the first slots, in this order."""
        self.interrupted = old.interrupted
        for slot, old_slot in enumerate(old_slots):
            self._numbers[slot] = old._numbers.get(old_slot, 0)
            if old_slot in old._events:
                self._events[slot] = old._events[old_slot]

    def forget(self, slot: int) -> None:
        for by_slot in (self._numbers, self._events, self._shown_events):
            by_slot.pop(slot, None)
