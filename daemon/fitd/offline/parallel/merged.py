"""Cut an archive into parts, and merge their summaries in order as the workers make them."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from distributed import Client, Future

from fitd.files.slices import are_as_one_pass
from fitd.files.source import WHOLE, Slice
from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.parallel.job import Book, Job
from fitd.offline.parallel.summaries import Merger, Part, summarise
from fitd.offline.parallel.tasks import result_of, submit
from fitd.offline.run import Progress

_PARTS_A_WORKER = 4  # of a large archive, so that workers end at about the same time
_WORTH_A_PART = 2**27  # bytes, beside which opening a file costs little
_AHEAD = 16  # parts a worker that are asked for and not yet merged


class MergedFits:
    def __init__(self, client: Client, job: Job, files: list[File], workers: int) -> None:
        self._client, self._job, self._files, self._workers = client, job, files, workers
        self._size = sum(file.size for file in files)
        self._parts = workers * min(max(self._size // (workers * _WORTH_A_PART), 1), _PARTS_A_WORKER)
        self.slices = [self._count_slices(file) for file in files]

    def _count_slices(self, file: File) -> int:
        wanted = round(file.size * self._parts / max(self._size, 1))
        return min(wanted, file.open().most_slices) if wanted > 1 and self._workers > 1 else 1

    def merge(self, feeds: list[FileFeed], book: Book | None, progress: Progress) -> list[tuple[int, str]]:
        """Returns the notes, each with its file."""
        mergers = {feed.name: Merger(feed, book) for feed in feeds}
        notes, done = [], 0.0
        for place, futures in enumerate(self._ask_ahead()):
            file, found = self._files[place], []
            for future in futures:
                found.append(result_of(future, str(file.path)))
                done += file.size / len(futures)
                progress(done / max(self._size, 1))
            parts = self._checked(file, found)
            notes += [(place, note) for note in parts[0].notes]
            for name, merger in mergers.items():
                merger.begin_file()
                for part in parts:
                    merger.add(part.summaries[name])
        return notes

    def _ask_ahead(self) -> Iterator[list[Future[Any]]]:
        """Each file's tasks."""
        asked: deque[list[Future[Any]]] = deque()
        for file, count in zip(self._files, self.slices, strict=True):
            asked.append([self._ask(file, Slice(number, count)) for number in range(count)])
            if len(asked) > _AHEAD * self._workers:
                yield asked.popleft()
        while asked:
            yield asked.popleft()

    def _ask(self, file: File, part: Slice) -> Future[Any]:
        return submit(self._client, summarise, self._job, file.for_elsewhere(), file.size, part)

    def _checked(self, file: File, found: list[Part | None]) -> list[Part]:
        """Slices that may differ from one pass give way to one."""
        parts = [part for part in found if part]
        outcomes = [part.outcome for part in parts if part.outcome]
        if len(found) == 1 or (len(outcomes) == len(found) and are_as_one_pass(outcomes)):
            return parts
        return [result_of(self._ask(file, WHOLE), str(file.path))]
