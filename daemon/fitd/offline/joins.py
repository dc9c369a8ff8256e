"""Read a joined file just ahead of the rows that need it, so that each gets the nearest on either side."""

import math
from collections.abc import Callable, Iterator, Sequence

from fitd.fits.fitting import Fitting
from fitd.numerics.compiler import Floats
from fitd.offline.batches import Chunk, as_columns, as_rows, is_flat, pieces, without_dates
from fitd.offline.columns import Columns, require, time_columns
from fitd.offline.files import File
from fitd.samples.columns import read_column
from fitd.samples.times import time_reading


def seconds_of(chunk: Chunk, time: str, unit: str | None) -> Floats:
    """NaN where a row has no one time."""
    reading = time_reading(unit or "s")
    times = reading.all_at_once(chunk[time]) if chunk[time].ndim == 1 else None
    return (read_column(list(chunk[time]), reading, None).apart().numbers if times is None else times).real


class JoinedFiles:
    """All that one fit reads of one topic. `time` may list several columns that join into the fit's time."""

    def __init__(
        self,
        fitting: Fitting,
        fields: dict[str, list[str]],
        time: Sequence[str],
        files: list[File],
        note: Callable[[str], None],
    ) -> None:
        model, self._fitting, self._note = fitting.model, fitting, note
        joins = [model.join[name] for name in fields]
        join = joins[0]
        if not files:
            raise ValueError(
                f"join.{next(iter(fields))}: no file has the topic {join.topic!r}; add one as {join.topic}=FILE"
            )
        self._topic, self._time = join.topic.encode(), join.time or model.time
        self._unit = join.time_unit or (None if join.time else model.time_unit)
        names = [name for each in fields.values() for name in each]
        names += [each.time for each in joins if each.time]
        clock = [] if join.time else time or [model.time]
        self._chunks = self._read(files, names, clock, max(min(each.keep for each in joins) // 2, 1))
        self.horizon = -math.inf  # rows before this time have all their references

    def _read(self, files: list[File], names: list[str], clock: Sequence[str], most: int) -> Iterator[Chunk]:
        for file in files:
            table = file.open()
            columns: Columns = {**require(names, table)}
            columns |= time_columns(self._time, clock, table)
            for chunk in table.chunks(columns):
                yield from pieces(without_dates(chunk, self._time, None), most)
            for note in table.notes():
                self._note(note)

    def advance(self) -> None:
        if (chunk := next(self._chunks, None)) is None:
            self.horizon = math.inf
            return
        self._fitting.ingest((as_columns if is_flat(chunk) else as_rows)(chunk, self._topic))
        times = seconds_of(chunk, self._time, self._unit)
        if len(times := times[times == times]):
            self.horizon = times[-1]

    def finish(self) -> None:
        """Read on to the end, where the reader says what it left out."""
        for _ in self._chunks:
            pass
