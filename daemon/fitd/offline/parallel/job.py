"""What every task is told, and what every task tells of a fit."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from fitd.numerics.compiler import Floats
from fitd.offline.choices import Plan
from fitd.offline.feed import Clock, FileFeed, Place, Show
from fitd.offline.files import File
from fitd.offline.run import Run
from fitd.offline.setup import Setup


class Book(Protocol):
    """Keeps sketches of some keys, for a picture."""

    sketches: dict[FileFeed, dict[int, Any]]  # by slot

    def __init__(self, feeds: list[FileFeed]) -> None: ...

    def adopt(self, feed: FileFeed, slot: int, sketch: Any) -> None: ...

    def extend(self, feed: FileFeed, slot: int, sketch: Any, retime: Callable[[Floats], Floats]) -> None: ...


class Job(NamedTuple):
    """All plans go with it, as a bad cell of one fit's column skips its row for every fit."""

    plans: dict[str, Plan]
    setup: Setup
    own: list[str]  # the fits that its tasks work on
    book: type[Book] | None

    def start(self, files: list[File], show: Show) -> tuple[Run, list[FileFeed], Book | None]:
        run = Run(self.plans, files, self.setup, show)
        for feed, reader in run.readers.items():
            reader.only_counts = feed.name not in self.own
        feeds = [feed for feed in run.feeds if feed.name in self.own]
        return run, feeds, self.book(feeds) if self.book else None


class Findings(NamedTuple):
    keys: list[str]  # by slot
    counters: Counter[str]
    causes: dict[str, Place | None]
    clock: Clock
    sketches: dict[int, Any]

    @classmethod
    def of(cls, feed: FileFeed, book: Book | None) -> "Findings":
        sketches = book.sketches[feed] if book else {}
        return cls(feed.fitting.keys.names, feed.fitting.counters, feed.causes, feed.clock, sketches)

    def count_in(self, feed: FileFeed) -> None:
        feed.fitting.counters.update(self.counters)
        if self.clock != "seconds":
            feed.clock = self.clock


def too_many_keys(feed: FileFeed) -> ValueError:
    """Which keys one pass would have refused, no worker can tell."""
    return ValueError(
        f"the fit {feed.name!r} has more keys than max_keys or max_memory allows: "
        "raise that under [limits] in a --config"
    )


def check_in_reach(file: File, size: int) -> None:
    """On a worker. The size is the one that the command saw."""
    if not file.path.is_file():
        raise ValueError(f"a worker has no file {file.path}: workers must see the files at the same paths")
    if (own := file.path.stat().st_size) != size:
        raise ValueError(f"{file.path} has {own:,} bytes for a worker, and had {size:,} here: is it growing?")
