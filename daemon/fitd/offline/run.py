"""Run fits over files, which are read in turn as one stream."""

from collections.abc import Callable, Mapping

from fitd.files import Table
from fitd.files.fields import Spec
from fitd.files.source import WHOLE, Slice
from fitd.fits.memory import Budget
from fitd.offline.choices import Plan
from fitd.offline.columns import Columns
from fitd.offline.feed import FileFeed, Show
from fitd.offline.files import File
from fitd.offline.recordings import Replay
from fitd.offline.setup import Setup
from fitd.offline.tables import TableReader

Progress = Callable[[float | None], None]  # takes the share that is done, if that is known


class Run:
    def __init__(self, plans: Mapping[str, Plan], files: list[File], setup: Setup, show: Show) -> None:
        limits = setup.limits
        self.feeds = [FileFeed(name, plan.model, limits, show) for name, plan in plans.items()]
        self.notes: list[str] = []  # about the files
        Budget(limits.max_memory, [feed.fitting.account for feed in self.feeds])
        self._files, self._replay = files, Replay(self.feeds, setup)
        self.readers = {
            feed: TableReader(feed, plans[feed.name].time, files, self._note) for feed in self.feeds
        }

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def read(self, progress: Progress = lambda share: None) -> None:
        """Take in all the files. Results that are due go out on the way."""
        total, done = sum(file.size for file in self._files), 0
        for file in self._files:

            def tell(share: float | None, before: int = done, size: int = file.size) -> None:
                progress(None if share is None or not total else (before + share * size) / total)

            self.read_file(file, tell)
            done += file.size
        self.close_files()

    def read_file(self, file: File, progress: Progress = lambda share: None) -> None:
        if file.is_recording:
            self.notes += self._replay.play(file, progress)
        else:
            self.read_table(file, WHOLE, progress)

    def close_files(self) -> None:
        for reader in self.readers.values():
            if not reader.only_counts:
                reader.finish()
        self.notes += self._replay.remarks()

    def finish(self) -> None:
        """Give the last results."""
        for feed in self.feeds:
            feed.finish()

    def read_table(self, file: File, part: Slice, progress: Progress = lambda share: None) -> Table | None:
        """Returns the table, unless it is only a joined one."""
        readers = [reader for feed, reader in self.readers.items() if file.is_for(feed.model)]
        if not readers:
            if not any(file.topic in feed.model.joined_topics for feed in self.feeds):
                raise ValueError(f"{file.label or file.path}: no fit reads its topic, {file.topic!r}")
            return None
        table = file.open()
        wanted = {reader: reader.begin(file.topic, table) for reader in readers}
        # Fits may mean different columns by one name, and one column by different names.
        shared: Columns = {_key(column): column for each in wanted.values() for column in each.values()}
        for chunk in table.chunks(shared, part=part):
            for reader, columns in wanted.items():
                reader.take({name: chunk[_key(column)] for name, column in columns.items()})
            progress(table.fraction)
        for reader in readers:
            reader.end()
        for note in table.notes():
            self._note(note)
        return table


def _key(column: Spec) -> str:
    return column if isinstance(column, str) else repr(column)
