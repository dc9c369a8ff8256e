"""Finish a slow fit's results in other processes, in order, with one job in flight for each key."""

from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from fitd.engine.outside import Outside
from fitd.fits.results import WINDOW, Reporter
from fitd.models.base import Fields, Model, Reader
from fitd.numerics.layout import Layout
from fitd.numerics.readings import MARK, Readings

_JOB_WINDOWS, _JOB_ROWS = 64, 50_000  # a job takes windows until it has this many, or this many rows
_BACKLOG_WINDOWS, _BACKLOG_ROWS = 20_000, 5_000_000
_FAILED: Fields = {"status": "failed"}

_Outcome = tuple[list[Fields | None], dict[int, Any]]  # the fits, and what the reader remembers

_readers: dict[str, Reader] = {}  # in a worker


class _Order(NamedTuple):
    result: Fields
    window: dict[str, Any] | None
    deliver: Callable[[Fields | None], None]  # gets None if the key is removed first


def fit_windows(
    model: Model, layout: Layout, windows: list[tuple[int, dict[str, Any]]], memory: dict[int, Any]
) -> _Outcome:
    """Runs in a worker."""
    if (reader := _readers.get(repr(model))) is None:
        reader = _readers[repr(model)] = model.reader(layout)
    reader.memory = memory
    found = []
    for slot, window in windows:
        rows, marks = window["rows"].copy(), np.array([tuple(window["mark"])], MARK)
        marks["slot"], marks["start"], marks["stop"] = slot, 0, len(rows)
        readings = Readings(marks, *(window[part][None].copy() for part in Readings._fields[1:]))
        found += reader.read(readings, rows, [True])
    return found, reader.memory


class Jobs:
    def __init__(self, model: Model, layout: Layout, reporter: Reporter, outside: Outside) -> None:
        self._fit = partial(fit_windows, model, layout)
        self._reporter, self._outside = reporter, outside
        self._waiting: dict[int, deque[_Order]] = {}  # longest waiting key first
        self._running: dict[int, list[_Order]] = {}
        self._last: dict[int, tuple[int, Fields]] = {}  # a digest of each key's last window, and its fit
        self._jobs = self._backlog_windows = self._backlog_rows = 0
        self.on_idle: Callable[[int], None] = lambda slot: None

    def is_busy(self, slot: int) -> bool:
        return slot in self._running or slot in self._waiting

    @property
    def has_free_worker(self) -> bool:
        return self._jobs < self._outside.workers

    @property
    def is_overloaded(self) -> bool:
        return self._backlog_windows >= _BACKLOG_WINDOWS or self._backlog_rows >= _BACKLOG_ROWS

    def order(self, slot: int, result: Fields, deliver: Callable[[Fields | None], None]) -> None:
        if window := result.pop(WINDOW, None):
            window = {name: part.copy() for name, part in window.items()}
        self._waiting.setdefault(slot, deque()).append(order := _Order(result, window, deliver))
        self._count(order, 1)

    def latest(self, slot: int, result: Fields) -> Fields:
        """The result with the key's last fit, for when there is no time to wait."""
        if result.pop(WINDOW, None) and slot in self._last:
            self._reporter.finish(result, self._last[slot][1])
        return result

    def cancel(self, slot: int) -> None:
        self._last.pop(slot, None)
        for order in self._waiting.get(slot, ()):
            self._count(order, -1)
        for order in [*self._running.pop(slot, ()), *self._waiting.pop(slot, ())]:
            order.deliver(None)

    def start(self) -> None:
        """Give work to each free worker."""
        while self.has_free_worker and self._waiting and (job := self._gather()):
            windows = [(slot, o.window) for slot, orders in job.items() for o in orders if o.window]
            memory = self._reporter.reader.memory
            self._running.update(job)
            self._jobs += 1
            task = partial(self._fit, windows, {slot: memory[slot] for slot in job if slot in memory})
            self._outside.run_job(task, partial(self._finish, job))

    def _gather(self) -> dict[int, list[_Order]]:
        job: dict[int, list[_Order]] = {}
        emptied, windows, rows = [], 0, 0
        for slot, orders in self._waiting.items():
            while orders and slot not in self._running and windows < _JOB_WINDOWS and rows < _JOB_ROWS:
                self._count(order := orders.popleft(), -1)
                if slot in job or not self._deliver_known(slot, order):
                    job.setdefault(slot, []).append(order)
                    windows, rows = windows + 1, rows + _rows(order)
            if not orders:
                emptied.append(slot)
            if windows >= _JOB_WINDOWS or rows >= _JOB_ROWS:
                break
        for slot in emptied:
            del self._waiting[slot]
            if slot not in job:
                self.on_idle(slot)
        return job

    def _deliver_known(self, slot: int, order: _Order) -> bool:
        if order.window:
            digest, fields = self._last.get(slot, (None, {}))
            if digest != _digest(order.window):
                return False
            self._reporter.finish(order.result, fields)
        order.deliver(order.result)
        return True

    def _finish(self, job: dict[int, list[_Order]], outcome: _Outcome | None) -> None:
        """The outcome is None if the worker failed."""
        self._jobs -= 1
        fits, memory = outcome or ([], {})
        found = chain((fit or _FAILED for fit in fits), repeat(_FAILED))
        for slot, orders in job.items():
            fitted = [next(found) if order.window else {} for order in orders]
            if self._running.get(slot) is not orders:
                continue
            del self._running[slot]
            for order, fields in zip(orders, fitted, strict=True):
                if order.window:
                    self._reporter.finish(order.result, fields)
                order.deliver(order.result)
            if outcome and (window := orders[-1].window):
                self._last[slot] = _digest(window), fitted[-1]
            if slot in memory:
                self._reporter.reader.memory[slot] = memory[slot]
            if slot not in self._waiting:
                self.on_idle(slot)
        self.start()

    def _count(self, order: _Order, sign: int) -> None:
        self._backlog_windows += sign
        self._backlog_rows += sign * _rows(order)


def _rows(order: _Order) -> int:
    return len(order.window["rows"]) if order.window else 0


def _digest(window: dict[str, Any]) -> int:
    return hash((window["rows"].tobytes(), window["points"].tobytes()))
