"""Share out the keys of the fits that can't be merged, and put what the workers found in one order."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from secrets import token_hex
from tempfile import TemporaryFile

from distributed import Client, as_completed

from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.parallel.job import Book, Job
from fitd.offline.parallel.shares import Done, Fitted, Shown, fit_share
from fitd.offline.parallel.spools import fetch, remove_spools
from fitd.offline.parallel.tasks import result_of, submit
from fitd.offline.parallel.ways import Share


@contextmanager
def fit_shares(
    client: Client, job: Job, files: list[File], shares: list[Share]
) -> Iterator[tuple[list[Done], Iterator[Shown]]]:
    folder_name, sizes = f"fitd-{token_hex(8)}", [file.size for file in files]
    sent = [file.for_elsewhere() for file in files]
    futures = [submit(client, fit_share, job, sent, sizes, share, folder_name) for share in shares]
    with ExitStack() as stack:
        done, streams = {}, {}
        try:
            for future in as_completed(futures, loop=client.loop):
                done[future] = result_of(future, "a share of the keys")
                streams[future] = fetch(client, done[future].spool, stack.enter_context(TemporaryFile()))
        finally:
            if shares:
                remove_spools(client, folder_name)
        yield (
            list(map(done.__getitem__, futures)),
            heapq.merge(*map(streams.__getitem__, futures), key=attrgetter("turn")),
        )


def gather(feed: FileFeed, shares: list[Fitted], files: list[File], book: Book | None) -> None:
    """Leave a feed with the keys, counts and sketches of all its shares."""
    keys = sorted(
        (file, slot, name)
        for share in shares
        for slot, (file, name) in enumerate(zip(share.first_files, share.findings.keys, strict=True))
    )
    feed.fitting.keys.restore(list(dict.fromkeys(name for _, _, name in keys)))
    sketches = {}
    for share in shares:
        share.findings.count_in(feed)
        feed.statuses |= share.statuses
        feed.cut_short += share.cut_short
        for slot, sketch in share.findings.sketches.items():
            sketches[feed.fitting.keys.slots[share.findings.keys[slot]]] = sketch
    for slot in sorted(sketches):
        assert book
        book.adopt(feed, slot, sketches[slot])
    order = {str(file.path): place for place, file in enumerate(files)}
    causes = [cause for share in shares for cause in share.findings.causes.items()]
    for cause, place in sorted(
        causes, key=lambda each: (order[each[1].file], each[1].row) if each[1] else ()
    ):
        feed.add_cause(cause, place)
