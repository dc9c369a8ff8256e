"""A model in a window, for any number of keys: batches in, results out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from fitd.fits.memory import Account, Holder
from fitd.fits.recent import RecentRows, Watched
from fitd.fits.results import Reporter
from fitd.fits.skips import PAUSED, Skips
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.numerics.clock import space_out
from fitd.numerics.compiler import Ints
from fitd.numerics.layout import make_layout
from fitd.numerics.readings import Readings
from fitd.samples.batch import Batch
from fitd.samples.fields import Field, Record
from fitd.samples.intake import Intake, sort_into_runs
from fitd.samples.keys import REFUSED, Keys
from fitd.samples.table import Table, per_row
from fitd.windows.admit import PROBED
from fitd.windows.bank import Listener, Runs, Tracing, WindowBank
from fitd.windows.storage import grown


class Owner(Holder, Protocol):
    """Whoever drives a `Fitting`."""

    def result_due(self, slot: int, result: Fields) -> None:
        """`every` has come round, or a tumbling window has closed."""

    def keys_touched(self, slots: Ints, effects: Ints) -> None: ...


class Fitting:
    def __init__(self, name: str, run: str, model: Model, limits: Limits, owner: Owner) -> None:
        design = model.design()
        columns = design.timed + len(next(iter(design.columns.values()))) - design.carried
        layout = make_layout(design.degree, columns, design.timed, design.spanned, model.is_fading)
        rule = model.rule(
            degree=design.degree,
            form=design.form,
            wants_rows=design.wants_rows,
            needs_rows=design.needs_rows,
            max_rows=limits.max_window_samples,
        )
        self.model, self._owner, self._prepare = model, owner, design.prepare
        self.keys = Keys(limits.max_keys)
        self.windows = WindowBank(rule, layout, design.carried)
        self.watched = Watched()
        self.recent = RecentRows(self.windows, self.watched)
        self._logs_rows = model.tumbling or not rule.keeps_rows
        self.reporter = Reporter(name, run, model, layout, self.keys)
        self.intakes = [
            Intake(model, self.keys, fields, [] if y is None else [y], model.uses_time, self.windows.width)
            for y, fields in design.columns.items()
        ]
        for intake in self.intakes:
            intake.tabulator.most_rows = limits.most_cells // (self.windows.width * len(self.intakes))
        self.joined_topics = {join.topic.encode() for join in model.join.values()}
        self._derivers = [intake.deriver for intake in self.intakes if intake.deriver]
        self._joiners = [joiner for deriver in self._derivers for joiner in deriver.joiners]
        self.counters: Counter[str] = Counter()
        self.changes = 0  # grows whenever there is something new to save
        self.account = Account(self.keys, self.windows, self._derivers, self.counters, owner)
        self.paused: set[int] = set()
        self.all_paused = False  # and with it the keys yet to come
        self._rows_received = np.zeros(1, np.int64)  # by slot, for `sample_rate`
        self.closed: dict[int, Fields] = {}  # each key's last tumbling result
        self.skips = Skips(self.counters, self.windows, self.account, owner.complain)
        self.leaves_to_others: Callable[[Ints], Any] | None = (
            None  # marks the slots that are fitted elsewhere
        )
        self.on_rows: Callable[[Runs], None] | None = None  # sees every row that a window is offered
        self._listener = Listener(self._report, self._note_clock_reset, self._note_change)

    def fields(self, records: Sequence[Record] = ()) -> list[Field]:
        return [field for intake in self.intakes for field in intake.fields(records)]

    def ingest(
        self, batch: Batch, rows_are_messages: bool = False, tracer: Tracing | None = None
    ) -> set[int]:
        """Returns the messages that were refused."""
        refused: set[int] = set()
        if self.joined_topics:
            refused = self._offer_references(batch)
            batch = batch.select(lambda topic: topic not in self.joined_topics)
        for intake in self.intakes if batch.records else ():
            table, sources, slot_a_row = intake.tabulate(batch)
            for record, cause in table.refused.items():
                refused.add(batch.message_of(record))
                self._owner.complain(batch.topics[record], cause, True)
            if len(table.rows):
                slots = self._find_slots(intake, batch, table, sources, slot_a_row)
                self._admit(intake, batch, table, slots, slot_a_row, rows_are_messages, tracer)
        for joiner in self._joiners:
            joiner.references.settle()
        if refused:
            self.counters["bad_messages"] += len(refused)
        return refused

    def _offer_references(self, batch: Batch) -> set[int]:
        refused: set[int] = set()
        for joiner in self._joiners:
            if (references := batch.select(joiner.topic.__eq__)).records:
                refused |= joiner.offer(references, self._owner.complain)
                self.changes += joiner.references.has_offers
        return refused

    def _find_slots(self, intake: Intake, batch: Batch, table: Table, sources: Any, slot_a_row: bool) -> Ints:
        slots = intake.slots(sources)
        if self.keys.was_full:
            new = np.flatnonzero(slots == REFUSED)
            if self._owner.make_room(slots[slots >= 0], len({sources[i] for i in new.tolist()})):
                slots = intake.slots(sources)
            self.keys.was_full = False
        self.account.busy = slots
        self.windows.reserve(len(self.keys.names))
        if self.all_paused:
            self.paused.update(slots[slots >= 0].tolist())
        if self.paused:
            are_paused = [slot in self.paused for slot in slots.tolist()]
            self._forget_past(slots[are_paused])  # a lag must not reach across the gap
            slots[are_paused] = PAUSED
        if self.leaves_to_others:
            slots[self.leaves_to_others(slots)] = PAUSED
        if slots[slots.argmin()] < 0:  # quicker than min
            self.skips.count_homeless(intake, batch, table, slots if slot_a_row else per_row(table, slots))
        return slots

    def _admit(
        self,
        intake: Intake,
        batch: Batch,
        table: Table,
        slots: Ints,
        slot_a_row: bool,
        rows_are_messages: bool,
        tracer: Tracing | None,
    ) -> None:
        if self.model.sample_rate and table.timings is not None:
            self._rows_received = grown(self._rows_received, len(self.keys.names))
            lengths = np.ones(len(table.rows), np.int64) if table.lengths is None else table.lengths
            row_slots = slots if slot_a_row else per_row(table, slots)
            space_out(
                table.rows, lengths, table.timings, row_slots, self._rows_received, self.model.sample_rate
            )
        verdict = None
        if intake.deriver:
            row_slots = slots if slot_a_row else per_row(table, slots)
            verdict = intake.deriver.derive(batch, table, row_slots, self._owner.complain)
        if self._prepare:
            self._prepare(table.rows)
        rows, slots, stops, order = sort_into_runs(batch, table, slots, slot_a_row)
        runs = Runs(rows, slots, stops, np.zeros(len(slots), np.int64))
        listener = self._listener._replace(tracer=tracer) if tracer else self._listener
        samples, bad_samples, late, strays, last_bad_row = self.windows.admit(
            runs, listener, rows_are_messages
        )
        if self.on_rows:
            self.on_rows(runs)
        if self._logs_rows and samples:
            self.recent.add(runs)
        skipped = bad_samples - (self.skips.count_excused(verdict, runs, order) if verdict else 0)
        if samples or late or self._left_a_trace(intake, runs):
            self.changes += 1
        self._owner.keys_touched(slots, runs.effects)
        self.counters["samples"] += samples
        if late or strays:
            self.counters.update(late=late, strays=strays)
        if skipped:
            self.counters["bad_samples"] += skipped
            row = last_bad_row if order is None else order[last_bad_row]
            self.skips.complain_of_row(intake, batch, table, verdict, row)

    def _left_a_trace(self, intake: Intake, runs: Runs) -> bool:
        """Rows that are no samples may still move the place of `value`, a lag or the count for `sample_rate`."""
        counts_rows = self.model.sample_rate or (intake.deriver and intake.deriver.past)
        return bool((runs.effects == PROBED).any() or (counts_rows and runs.slots.max() >= 0))

    def _forget_past(self, slots: Ints) -> None:
        for deriver in self._derivers:
            deriver.past.forget(slots)

    def _report(self, readings: Readings) -> None:
        for slot, result in self.reporter.compose(readings, self.windows.store.rows, to_send=True):
            if self.model.tumbling:
                self.closed[slot] = dict(result)
            self._owner.result_due(slot, result)

    def _note_clock_reset(self, slot: int) -> None:
        self.counters["clock_resets"] += 1
        self.reporter.note(slot, "clock_reset")

    def _note_change(self, slot: int) -> None:
        self.counters["model_changes"] += 1
        self.reporter.note(slot, "change")
        if self.model.detect_change == "reset":
            self.windows.clear(slot)

    def current(self, slots: Ints, to_send: bool = False) -> Iterator[tuple[int, Fields]]:
        """Each key's result as it stands. For a tumbling window, that is the last to close."""
        for readings in self.windows.read(slots):
            yield from self.results_of(readings, to_send)

    def results_of(self, readings: Readings, to_send: bool = False) -> list[tuple[int, Fields]]:
        results = self.reporter.compose(readings, self.windows.store.rows, self.model.tumbling, to_send)
        if not self.closed:
            return results
        return [(slot, dict(self.closed.get(slot, result))) for slot, result in results]

    def close_panes(self, slots: Ints) -> None:
        """Report the open tumbling windows of these keys. One that gets more samples is reported again."""
        unreported = self.windows.store.keys["unreported"]
        slots = slots[unreported[slots]]
        unreported[slots] = False
        self.changes += len(slots)
        for readings in self.windows.read(slots):
            readings.marks["complete"] = True
            self._report(readings)

    def reset(self, slot: int) -> None:
        self.windows.clear(slot)
        self._forget_past(np.array([slot]))
        self.closed.pop(slot, None)
        self.reporter.reader.memory.pop(slot, None)
        self.reporter.note(slot, "reset")

    def remove(self, slot: int) -> None:
        self.reset(slot)
        self.reporter.forget(slot)
        self.paused.discard(slot)
        self._rows_received[slot : slot + 1] = 0
        self.keys.remove(slot)
        self.account.note_removal()

    def live_slots(self) -> Ints:
        return np.fromiter(self.keys.slots.values(), np.int64, len(self.keys.slots))

    def save(self) -> dict[str, Any]:
        """A copy of all state, with keys in the order of `keys`."""
        slots = self.live_slots()
        places = dict(zip(slots.tolist(), range(len(slots)), strict=True))
        return {
            "keys": list(self.keys.slots),
            "windows": self.windows.save(slots),
            "rows_received": grown(self._rows_received, len(self.keys.names))[slots],
            "memory": [[places[slot], kept] for slot, kept in self.reporter.reader.memory.items()],
            "closed": [[places[slot], result] for slot, result in self.closed.items()],
            "paused": [places[slot] for slot in self.paused],
            "all_paused": self.all_paused,
            "derived": [deriver.save(slots) for deriver in self._derivers],
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Into a new fitting. All keys come back, even if the limit has been lowered."""
        self.keys.restore(saved["keys"])
        self.windows.restore(saved["windows"])
        self._rows_received = saved["rows_received"].copy()
        self.reporter.reader.memory.update(saved["memory"])
        self.closed = {slot: self.reporter.adopt(result) for slot, result in saved["closed"]}
        for deriver, state in zip(self._derivers, saved["derived"], strict=True):
            deriver.restore(state)
        self.paused, self.all_paused = set(saved["paused"]), saved["all_paused"]
