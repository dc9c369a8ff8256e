"""Let rows into their keys' windows: bad rows, late ones, tumbling and `every`.

Rows come in *runs*: the rows of one message for one key. The kernel can't allocate or call a model, so when
it needs either it returns why, and is called again to go on from its progress.
"""

import numpy as np

from fitd.numerics.compiler import Floats, Ints, Record, Records, inner, kernel, spliced
from fitd.numerics.holding import review
from fitd.numerics.lanes import copy_rows
from fitd.numerics.layout import COUNT, EPOCH, TIME
from fitd.numerics.readings import NEWEST, PROBE
from fitd.numerics.summary import BLOCK
from fitd.windows.arena import LEAST_SPARE
from fitd.windows.follow import Follower, follow
from fitd.windows.jumps import begin_jump, judge_jump
from fitd.windows.rule import FADING, MESSAGES, SAMPLES, SECONDS, SLIDING, TUMBLING, whole_spans
from fitd.windows.screening import has_complete_x, is_usable, lead, uneventful
from fitd.windows.store import BEFORE_JUMP, Bank, copy_row, relocate
from fitd.windows.sums import is_expired, newest_clock, newest_scale, newest_time, settle, summarise, time_of
from fitd.windows.watch import SCALE, STATE, examine, renew_if_due

DONE, READINGS_DUE, ARENA_FULL, JUMPED_BACK, CHANGED = range(5)  # why `admit` returned
UNTOUCHED, PROBED, SAMPLED = range(3)  # what a run did to its key
AS_DUE, EACH_ROW, EACH_RUN = range(3)  # when to take readings

PROGRESS = np.dtype(
    [
        (name, np.int64)
        for name in (
            "run",
            "row",
            "readings",  # taken and not yet collected
            "wanted",  # rows of arena, after ARENA_FULL
            "examined",  # rows that the watch has seen
            "samples",
            "bad_samples",
            "late",
            "strays",
            "last_bad_row",
        )
    ]
)


@kernel
def admit(
    bank: Bank,
    progresses: Records,
    rows: Floats,
    slots: Ints,
    stops: Ints,
    effects: Ints,
    rows_are_messages: bool,  # for the time rules
    reading: int,
    follower: Follower | None,
) -> int:
    """A run with a negative slot is passed over. `effects` is written. Following is compiled only if it is used."""
    rule, progress = bank.rule, progresses[0]
    if follower is not None:
        follower.state[0].left = 0  # anything may have happened to the window since the last call
    while progress.run < len(slots):
        run = progress.run
        slot, stop = slots[run], stops[run]
        if slot < 0:
            progress.row, progress.run = stop, run + 1
            continue
        key = bank.store.keys[slot]
        while True:
            row = progress.row
            if progress.readings + (4 if row < stop else 1) > len(bank.readings.marks):
                return READINGS_DUE
            if row == stop:
                break
            if is_usable(bank, rows, row):
                ahead = lead(bank, slot, rows, row)
                if key.stop == key.end or key.jumped or key.behind or not 0 <= ahead <= rule.max_jump:
                    halt = _prepare(bank, slot, rows, stop, progress, rows_are_messages)
                    if halt != DONE:
                        return halt
                    ahead = lead(bank, slot, rows, row)
                key.in_message = not rows_are_messages
                if ahead < 0 and is_expired(rule, key, newest_time(bank, slot), time_of(rows, row)):
                    progress.late += 1
                else:
                    if (rule.loss or rule.detects) and progress.examined <= row:
                        progress.examined = row + 1
                        if not key.jumped:
                            renew_if_due(bank, slot)
                        if examine(bank, slot, rows[row], 0 <= ahead <= rule.max_jump and not key.jumped):
                            return CHANGED
                    if rule.kind >= TUMBLING or ahead > rule.max_jump:
                        _advance(bank, slot, rows, ahead, progress)
                    key.messages += effects[run] != SAMPLED
                    effects[run] = SAMPLED
                    count = 1
                    if row + 1 < stop and ahead >= 0 and reading == AS_DUE:
                        count = uneventful(bank, slot, rows, row, stop)
                    _append(bank, slot, rows, row, count, ahead >= 0)
                    progress.samples, row = progress.samples + count, row + count - 1
                    if rule.every_clock and _falls_due(bank, slot):
                        _take(bank, slot, progress)
            else:
                progress.bad_samples, progress.last_bad_row = progress.bad_samples + 1, row
                effects[run] = max(effects[run], _probe(bank, slot, rows, row))
            wants_reading = reading == EACH_ROW
            if follower is not None:
                wants_reading = not follow(bank, slot, rows, row, follower)
            if wants_reading:
                _take(bank, slot, progress).row = row
            if (
                rule.kind == TUMBLING
                and rule.clock == SAMPLES
                and key.accepted == (key.pane + 1) * rule.span.real
            ):
                _close_pane(bank, slot, progress)
            progress.row = row + 1
        key.in_message = False
        if (
            rule.kind == TUMBLING
            and rule.clock == MESSAGES
            and key.messages == (key.pane + 1) * rule.span.real
        ):
            _close_pane(bank, slot, progress)
        if reading == EACH_RUN or (rule.every_clock == MESSAGES and effects[run] != UNTOUCHED):
            _take(bank, slot, progress)
        progress.run = run + 1
    return DONE


@inner
def _probe(bank: Bank, slot: int, rows: Floats, row: int) -> int:
    """A row that lacks only its y still says where to evaluate the fit."""
    if (
        bank.store.keys[slot].accepted
        and has_complete_x(bank, rows, row)
        and lead(bank, slot, rows, row) >= 0
    ):
        copy_row(rows, row, bank.store.points[slot], PROBE)
        return PROBED
    return UNTOUCHED


@spliced
def _prepare(
    bank: Bank, slot: int, rows: Floats, stop: int, progress: Record, rows_are_messages: bool
) -> int:
    """Make room and check the clock, for a row that needs either. What precedes a halt may be done twice."""
    key, row = bank.store.keys[slot], progress.row
    if bank.rule.reads_rows and progress.readings:
        return READINGS_DUE
    if key.stop == key.end:
        progress.wanted = _make_room(bank, slot, stop - row)
        if progress.wanted:
            return ARENA_FULL
    if key.jumped:
        progress.strays += judge_jump(bank, slot, time_of(rows, row))
    if key.in_message:
        return DONE
    for later in range(row, row + 1 if rows_are_messages else stop):
        if is_usable(bank, rows, later) and lead(bank, slot, rows, later) >= -bank.rule.max_jump:
            key.behind = 0
            return DONE
    key.behind, key.in_message = key.behind + 1, True
    return JUMPED_BACK


@spliced
def _make_room(bank: Bank, slot: int, coming: int) -> int:
    """Free at least one row of a key's region. If the arena can't give it, return the size wanted."""
    store, key = bank.store, bank.store.keys[slot]
    if bank.rule.keeps_rows or key.jumped:
        settle(bank, slot)
    else:
        summarise(bank, slot, bank.summary)
    live, offset, capacity = key.stop - key.floor, key.offset, key.end - key.offset
    spare = max(8, min(coming, BLOCK, bank.rule.max_rows))
    enough = min(spare // 2, LEAST_SPARE) if bank.rule.keeps_rows else spare // 2
    if capacity - live < max(enough, live // 12):
        if coming > BLOCK and bank.rule.kind == SLIDING and bank.rule.clock == SAMPLES:
            staying = min(coming, int(min(bank.rule.span.real, bank.rule.max_rows)) - live)
            spare = max(spare, staying + min(coming - staying, staying // 2))  # in one move, and not several
        offset, capacity = store.used[0], live + max(spare, live // 2)
        if offset + capacity > len(store.rows):
            return int(capacity)
        store.used[0] += capacity
        key.pivot = -1
    relocate(key, store.rows, store.rows, offset, capacity)
    return 0


@spliced
def _advance(bank: Bank, slot: int, rows: Floats, ahead: float, progress: Record) -> None:
    """Do what falls between the newest row and the next: a review, the end of a pane, the start of a jump."""
    rule, key = bank.rule, bank.store.keys[slot]
    pane = key.pane
    if rule.kind == FADING and key.accepted and not key.jumped:
        clock = newest_clock(bank, slot).real
        if clock >= key.next_review or key.accepted == 1:
            key.next_review = clock + rule.span.real
            summarise(bank, slot, bank.summary)
            scale = newest_scale(bank, slot, bank.summary[EPOCH])
            review(bank.layout, rule.form, bank.summary, bank.store.holds[slot], scale, bank.system)
    elif rule.kind == TUMBLING and rule.clock == SECONDS and ahead >= 0:
        pane = whole_spans(time_of(rows, progress.row), rule.span)
        if pane != key.pane and key.unreported:
            _close_pane(bank, slot, progress)
    if ahead > rule.max_jump and not key.jumped:
        begin_jump(bank, slot)
    if pane != key.pane:
        key.pane, key.truncated = pane, False


@spliced
def _append(bank: Bank, slot: int, rows: Floats, first: int, count: int, is_newest: bool) -> None:
    store, key = bank.store, bank.store.keys[slot]
    if bank.rule.kind == SLIDING and bank.rule.clock == MESSAGES:
        for row in range(first, first + count):
            rows[row, -1] = key.messages
    copy_rows(rows, first, store.rows, key.stop, count)
    last, points = rows[first + count - 1], store.points[slot]
    for column in range(len(last) if is_newest else 0):
        points[NEWEST, column] = points[PROBE, column] = last[column]
    if key.disordered or not is_newest:
        key.disordered += count
    key.stop += count
    key.accepted += count
    key.unreported = True


@inner
def _falls_due(bank: Bank, slot: int) -> bool:
    rule, key = bank.rule, bank.store.keys[slot]
    if rule.every_clock != SECONDS:
        return bool(rule.every_clock == SAMPLES and key.accepted % int(rule.every.real) == 0)
    tick = whole_spans(newest_time(bank, slot), rule.every)
    due = tick > key.tick and key.accepted > 1
    if tick != key.tick - 1 or key.accepted == 1:  # jitter about a boundary doesn't cross it twice
        key.tick = tick
    return bool(due)


@spliced
def _close_pane(bank: Bank, slot: int, progress: Record) -> None:
    key = bank.store.keys[slot]
    _take(bank, slot, progress).complete = True
    key.unreported = False
    if bank.rule.clock != SECONDS:  # by time, rows leave as they do in a sliding window
        key.floor = key.start = key.stop
        key.pane, key.pivot, key.truncated = key.pane + 1, -1, False


@inner
def _take(bank: Bank, slot: int, progress: Record) -> Record:
    """Take a reading, and return its mark."""
    rule, store, readings, i = bank.rule, bank.store, bank.readings, progress.readings
    key, mark = store.keys[slot], readings.marks[i]
    progress.readings += 1
    summarise(bank, slot, readings.sums[i])
    for point in range(BEFORE_JUMP):
        copy_row(store.points[slot], point, readings.points[i], point)
    for part in range(store.holds.shape[1]):
        copy_row(store.holds[slot], part, readings.holds[i], part)
    mark.slot, mark.row, mark.pane, mark.truncated = slot, -1, key.pane, key.truncated
    mark.start, mark.stop = key.start, key.stop if rule.keeps_rows else key.start
    mark.count, mark.time = readings.sums[i, COUNT].real, store.points[slot, NEWEST, TIME]
    mark.noise = store.watches[slot, STATE, SCALE] if rule.loss else 0.0
    mark.scale = newest_scale(bank, slot, readings.sums[i, EPOCH])
    counted = key.accepted if rule.clock == SAMPLES else key.messages
    mark.complete = rule.kind == SLIDING and (
        key.complete if rule.clock == SECONDS else counted >= rule.span.real
    )
    return mark
