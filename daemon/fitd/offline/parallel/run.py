"""Do the work of a `Run` on a cluster. Its feeds and notes end up as if it had read the files itself."""

from collections.abc import Iterator
from operator import itemgetter

from distributed import Client

from fitd.offline.choices import Plan
from fitd.offline.feed import RUN, FileFeed, Show
from fitd.offline.files import File
from fitd.offline.parallel.job import Book, Job
from fitd.offline.parallel.merged import MergedFits
from fitd.offline.parallel.shares import Shown
from fitd.offline.parallel.spread import fit_shares, gather
from fitd.offline.parallel.ways import count_keys, share_out, why_unmerged
from fitd.offline.run import Progress, Run
from fitd.offline.setup import Setup
from fitd_client import Result


class ClusterRun:
    def __init__(
        self,
        client: Client,
        plans: dict[str, Plan],
        files: list[File],
        setup: Setup,
        run: Run,
        book: Book | None,
    ) -> None:
        self._client, self._files, self._run, self._book = client, files, run, book
        self._workers = workers = max(1, sum(client.nthreads().values()))
        self._causes = {feed: why_unmerged(feed, files, book is not None) for feed in run.feeds}
        self._merged = [feed for feed, cause in self._causes.items() if not cause]
        self._spread = [feed for feed, cause in self._causes.items() if cause]
        merging, self._spreading = (
            Job(plans, setup, [feed.name for feed in feeds], type(book) if book else None)
            for feeds in (self._merged, self._spread)
        )
        self._parts = MergedFits(client, merging, files if self._merged else [], workers)
        models = [feed.model for feed in self._spread]
        self._shares = share_out(models, files, workers) if models else []

    def explain(self) -> Iterator[str]:
        """A line for each fit."""
        for feed, cause in self._causes.items():
            if not cause:
                parts = sum(self._parts.slices)
                way = f"merging {_count(parts, 'part')} from {_count(min(parts, self._workers), 'worker')}"
            elif (keys := count_keys(feed.model, self._files)) == 1:
                way = f"running on one worker: it has one key, and can't be merged as {cause}"
            else:
                workers = _count(min(len(self._shares), keys or self._workers), "worker")
                way = f"spreading by key over {workers}: it can't be merged as {cause}"
            yield f"[{feed.name}] {way}" if len(self._causes) > 1 else way

    def fit(self, show: Show, progress: Progress) -> None:
        """Nothing is shown until every task has succeeded."""
        notes = self._parts.merge(self._merged, self._book, progress)
        with fit_shares(self._client, self._spreading, self._files, self._shares) as (shares, results):
            for feed in self._spread:
                gather(feed, [share.fits[feed.name] for share in shares], self._files, self._book)
            notes += [note for share in shares for note in share.notes]
            self._run.notes += dict.fromkeys(note for _, note in sorted(notes, key=itemgetter(0)))
            self._show_in_turn(results, show)

    def _show_in_turn(self, results: Iterator[Shown], show: Show) -> None:
        feeds: dict[str, FileFeed] = {feed.name: feed for feed in self._spread}
        waiting = [(place, feed) for place, feed in enumerate(self._run.feeds) if feed in self._merged]
        for turn, name, fields in results:
            while waiting and turn > (len(self._files), waiting[0][0]):
                waiting.pop(0)[1].finish()
            show(feeds[name], Result(fields | {"run": RUN}))
        for _, feed in waiting:
            feed.finish()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
