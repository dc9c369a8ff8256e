"""Summarise one part of an archive on a worker, and add that to what came before it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fitd.files.slices import Outcome
from fitd.files.source import WHOLE, Slice
from fitd.numerics.compiler import Floats, Wides
from fitd.numerics.layout import CENTER, COUNT, EARLIEST, TIME, WEIGHT, Layout
from fitd.numerics.merging import merge_each
from fitd.numerics.readings import PROBE
from fitd.numerics.summary import make_block
from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.parallel.job import Book, Findings, Job, check_in_reach, too_many_keys
from fitd.windows.bank import Runs, WindowBank

# A row with no usable time is stamped with a count of rows, and a part can't know how many came before it.
# It counts from here, so that its stamps can be told from real times.
_FIRST_STAMP = -(2.0**52)


class Summary(NamedTuple):
    """Of one fit in one part. The arrays are by the part's slots."""

    findings: Findings
    sums: Wides
    points: Floats
    probes: dict[int, Floats]  # of keys with no sample here: the last row that says where to evaluate the fit
    rows: int
    lacks_time: bool
    lacked_room: bool


class Part(NamedTuple):
    summaries: dict[str, Summary]
    notes: list[str]
    outcome: Outcome | None


def summarise(job: Job, file: File, size: int, part: Slice) -> Part | None:
    """None for a slice that can't stand alone. The whole file then shows any fault, at its true line."""
    check_in_reach(file, size)
    run, feeds, book = job.start([file], lambda feed, result: None)
    probes: dict[FileFeed, dict[int, Floats]] = {feed: {} for feed in feeds}
    for feed in feeds:
        run.readers[feed].first_arrival = _FIRST_STAMP
        feed.fitting.on_rows = partial(_keep_probes, feed.fitting.windows, probes[feed], feed.fitting.on_rows)
    try:
        table = run.read_table(file, part)
    except ValueError:
        if part == WHOLE:
            raise
        return None
    if part != WHOLE and any(reader.reversal for reader in run.readers.values()):
        return None
    summaries = {}
    for feed in feeds:
        reader, slots, windows = run.readers[feed], feed.fitting.live_slots(), feed.fitting.windows
        for _ in windows.read(slots):  # which sums the rows that still wait
            pass
        summaries[feed.name] = Summary(
            Findings.of(feed, book),
            windows.store.sums[slots],
            windows.store.points[slots],
            probes[feed],
            reader.rows,
            reader.lacks_time,
            feed.lacked_room,
        )
    return Part(summaries, run.notes, table.outcome() if table else None)


def _keep_probes(
    windows: WindowBank, probes: dict[int, Floats], also: Callable[[Runs], None] | None, runs: Runs
) -> None:
    """A window passes over rows that lack only y until it has a sample, but an earlier part may have one."""
    if also:
        also(runs)
    is_empty = (runs.slots >= 0) & (windows.store.keys["accepted"][np.maximum(runs.slots, 0)] == 0)
    if is_empty.any():
        lengths = np.diff(runs.stops, prepend=0)
        rows, slots = runs.rows[is_empty.repeat(lengths)], runs.slots[is_empty].repeat(lengths[is_empty])
        mended = rows.copy()
        mended[:, [WEIGHT, windows.layout.first_column + windows.layout.columns - 1]] = 0
        places = np.flatnonzero(windows.usable(mended))
        for slot, place in dict(zip(slots[places].tolist(), places.tolist(), strict=True)).items():
            probes[slot] = rows[place].copy()


class Merger:
    """Takes a fit's summaries in the order of their rows, and leaves its feed as one pass would."""

    def __init__(self, feed: FileFeed, book: Book | None) -> None:
        self._feed, self._book = feed, book
        self._block = make_block(feed.fitting.windows.layout)
        self._rows = self._earlier_rows = 0  # taken, and of those in earlier files

    def begin_file(self) -> None:
        self._earlier_rows = self._rows

    def add(self, summary: Summary) -> None:
        feed, findings, windows = self._feed, summary.findings, self._feed.fitting.windows
        slots = np.array([feed.fitting.keys.slot_for(name) for name in findings.keys], np.int64)
        if summary.lacked_room or (slots < 0).any():
            raise too_many_keys(feed)
        windows.reserve(len(feed.fitting.keys.names))
        retime = partial(_retimed, self._rows, summary.lacks_time)
        sums, points, store = summary.sums.copy(), summary.points.copy(), windows.store
        points[..., TIME] = retime(points[..., TIME])
        sums.real[:, _times_in(windows.layout)] = retime(sums.real[:, _times_in(windows.layout)])
        merge_each(windows.layout, store.sums, slots, sums, self._block)
        counts = sums[:, COUNT].real.astype(np.int64)
        store.points[slots[counts > 0]] = points[counts > 0]
        store.keys["accepted"][slots] += counts
        for slot, row in summary.probes.items():
            if not counts[slot] and store.keys["accepted"][slots[slot]]:
                store.points[slots[slot], PROBE] = row
                store.points[slots[slot], PROBE, TIME] = retime(row[TIME])
        findings.count_in(feed)
        for cause, place in findings.causes.items():
            feed.add_cause(cause, place and place._replace(row=place.row + self._rows - self._earlier_rows))
        for slot, sketch in findings.sketches.items():
            assert self._book
            self._book.extend(feed, int(slots[slot]), sketch, retime)
        self._rows += summary.rows


def _retimed(rows_before: int, lacks_time: bool, times: Floats) -> Floats:
    is_stamp = (times >= _FIRST_STAMP) & (times < _FIRST_STAMP * (1 - 2**-10))
    return np.where(is_stamp, times - _FIRST_STAMP + rows_before, times + rows_before * lacks_time)


def _times_in(layout: Layout) -> list[int]:
    """Places in a summary. A time that is a count of rows has no powers summed, so its centre is free to move."""
    if layout.first_column != TIME:
        return [EARLIEST]
    return [EARLIEST, CENTER, *range(layout.extremes, layout.gram, max(layout.spanned, 1))]
