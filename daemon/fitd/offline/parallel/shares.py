"""Fit a share of the keys on a worker, each key's rows in their order."""

import pickle
from bisect import bisect_right
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from fitd.numerics.compiler import Ints
from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.parallel.job import Findings, Job, check_in_reach, too_many_keys
from fitd.offline.parallel.spools import Spool, open_spool
from fitd.offline.parallel.ways import Share
from fitd_client import Result


class Shown(NamedTuple):
    """A result. Sorted by their turns, those of all shares come as in one pass."""

    turn: tuple[float, ...]  # starts with the file; for a last result, with the count of files and the fit
    fit: str
    fields: dict[str, Any]


class Fitted(NamedTuple):
    """One fit's share."""

    findings: Findings
    first_files: list[int]  # by slot: where the key turned up
    statuses: set[str]
    cut_short: int


class Done(NamedTuple):
    fits: dict[str, Fitted]
    notes: list[tuple[int, str]]  # each with its file
    spool: Spool


def fit_share(job: Job, files: list[File], sizes: list[int], share: Share, folder_name: str) -> Done:
    spool, target = open_spool(folder_name)
    with target:
        return Done(*_Sharer(job, files, share, target).fit(sizes), spool)


class _Sharer:
    def __init__(self, job: Job, files: list[File], share: Share, target: IO[bytes]) -> None:
        self._job, self._files, self._share, self._target = job, files, share, target
        self._run, self._feeds, self._book = job.start(files, self._show)
        self._key_counts: dict[FileFeed, list[int]] = {feed: [] for feed in self._feeds}  # after each file
        self._file = 0
        for place, feed in enumerate(self._feeds if share.among > 1 else ()):
            feed.fitting.leaves_to_others = partial(_are_foreign, share, place)

    def fit(self, sizes: list[int]) -> tuple[dict[str, Fitted], list[tuple[int, str]]]:
        run, notes = self._run, list[tuple[int, str]]()
        chosen = self._choose_files()
        for place in chosen:
            check_in_reach(self._files[place], sizes[place])
        for place, file in enumerate(self._files):
            self._file = place
            if place in chosen:
                for feed in self._feeds:
                    run.readers[feed].only_counts = not self._owns(file)
                run.read_file(file)
            notes += [(self._file, note) for note in run.notes[len(notes) :]]
            for feed, counts in self._key_counts.items():
                counts.append(len(feed.fitting.keys.names))
        self._file = len(self._files)
        run.close_files()
        notes += [(self._file, note) for note in run.notes[len(notes) :]]
        for feed in self._feeds:
            feed.finish()
        return {feed.name: self._sum_up(feed) for feed in self._feeds}, notes

    def _owns(self, file: File) -> bool:
        return self._share.topics is None or file.topic in self._share.topics

    def _choose_files(self) -> set[int]:
        """Where a result's `t` may be a row's number, the rows of other topics before it must be counted."""
        own = {place for place, file in enumerate(self._files) if self._owns(file)}
        if all(feed.model.sample_rate or feed.fitting.intakes[0].uses_time for feed in self._feeds):
            return own
        return set(range(max(own) + 1))

    def _show(self, feed: FileFeed, result: Result) -> None:
        slot = feed.fitting.keys.slots[result.key]
        turn: tuple[float, ...]
        if self._file == len(self._files):
            turn = self._file, self._run.feeds.index(feed), bisect_right(self._key_counts[feed], slot), slot
        else:
            batches = sum(each.batches for each in self._feeds)
            turn = self._file, batches, 0 if feed.goes_by_key else result.t or 0, slot
        pickle.dump(Shown(turn, feed.name, dict(result)), self._target)

    def _sum_up(self, feed: FileFeed) -> Fitted:
        if feed.lacked_room and feed.fitting.counters["refused_keys"]:
            raise too_many_keys(feed)
        counters, keys = feed.fitting.counters, range(len(feed.fitting.keys.names))
        del counters["ignored"]
        if self._share.number:  # each share has refused the same
            del counters["bad_messages"]
        first_files = [bisect_right(self._key_counts[feed], slot) for slot in keys]
        return Fitted(Findings.of(feed, self._book), first_files, feed.statuses, feed.cut_short)


def _are_foreign(share: Share, fit: int, slots: Ints) -> Any:
    """Rows that have no key fall to the first share."""
    return np.where(slots < 0, 0, (slots + fit) % share.among) != share.number
