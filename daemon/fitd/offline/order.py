"""Turn round a file that has its newest row first."""

import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from fitd.files.source import Array
from fitd.offline.batches import Chunk, length


def _steps(times: Array | None) -> Array:
    """How many go back, and how many forward."""
    if times is None or times.ndim > 1 or times.dtype == object:
        return np.zeros(2, int)
    return np.array([(times[1:] < times[:-1]).sum(), (times[1:] > times[:-1]).sum()])


def _are_backwards(steps: Array) -> bool:
    """A few may go forward: from jitter, or where one key's rows follow another's."""
    return bool(steps[0] > max(1, 4 * steps[1]))


def runs_backwards(times: Array | None) -> bool:
    return _are_backwards(_steps(times))


class Reversal:
    """The chunks of a file that starts backwards wait on disk, until the whole file shows its order."""

    def __init__(self, time: str) -> None:
        self._time, self._steps, self._rows = time, np.zeros(2, int), 0
        self._file = TemporaryFile()  # noqa: SIM115
        self._starts: list[int] = []

    @property
    def is_backwards(self) -> bool:
        return _are_backwards(self._steps)

    def add(self, chunk: Chunk) -> None:
        self._steps += _steps(chunk[self._time])
        self._rows += length(chunk)
        self._starts.append(self._file.tell())
        pickle.dump(chunk, self._file)

    def oldest_first(self) -> Iterator[Chunk]:
        step = -1 if self.is_backwards else 1
        with self._file:
            for start in self._starts[::step]:
                self._file.seek(start)
                yield {name: column[::step].copy() for name, column in pickle.load(self._file).items()}

    def row_in_file(self, taken: int) -> int:
        return self._rows + 1 - taken if self.is_backwards else taken
