"""Hand a table's rows to one fit."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from fitd.files import Table
from fitd.files.source import Array
from fitd.models.edges.model import Edges
from fitd.offline.batches import Chunk, as_columns, as_rows, is_flat, length, part, pieces, without_dates
from fitd.offline.columns import Columns, find_columns, list_columns, time_columns
from fitd.offline.feed import FileFeed
from fitd.offline.files import File
from fitd.offline.joins import JoinedFiles, seconds_of

_MOST_ROWS, _MOST_RECORDS = 2**16, 256  # in a batch


class TableReader:
    """`time` lists the columns that join into the time, if there are several."""

    def __init__(
        self, feed: FileFeed, time: list[str], files: list[File], note: Callable[[str], None]
    ) -> None:
        self._feed, self._model, self._time, self._files, self._note = feed, feed.model, time, files, note
        self._joins: list[JoinedFiles] | None = None
        self._counts_messages = any(
            span and span.unit == "messages" for span in (self._model.window, self._model.every)
        )
        self._rows = self._earlier_rows = 0  # taken, and of those in earlier files
        self._frame: list[Chunk] = []  # edge points whose frame may go on
        self._topic, self._label = b"", ""
        self._lacks_time = False

    def begin(self, topic: str, table: Table) -> Columns:
        """Returns the columns that `take` needs."""
        self._topic, self._label, self._earlier_rows = topic.encode(), table.label, self._rows
        columns, joined = find_columns(self._model, table)
        if self._joins is None:
            self._joins = self._open_joins(joined)
        time = self._find_time(table, columns)
        self._lacks_time = not time
        return (columns | time) or {table.names[0]: table.names[0]}

    def _open_joins(self, joined: dict[str, list[str]]) -> list[JoinedFiles]:
        def topic_of(name: str) -> str:
            return self._model.join[name].topic

        return [
            JoinedFiles(
                self._feed.fitting,
                {name: joined[name] for name in names},
                self._time,
                [file for file in self._files if file.topic == topic],
                self._note,
            )
            for topic, names in groupby(sorted(joined, key=topic_of), topic_of)
        ]

    def _find_time(self, table: Table, columns: Columns) -> Columns:
        model = self._model
        if self._time:
            return time_columns(model.time, self._time, table)
        is_needed = any(intake.uses_time for intake in self._feed.fitting.intakes)
        if model.time == "arrival":
            if is_needed:
                raise ValueError(f"{self._label} has no times of arrival: name its time column with --time")
            return {}
        if "time" in model.model_fields_set:
            return time_columns(model.time, [model.time], table)
        found = table.resolve("t")
        if found and (found == "t" or found not in columns.values()):  # T may be the temperature to fit
            return time_columns("t", ["t"], table)
        if is_needed and not model.sample_rate:
            raise ValueError(
                f"{self._label} has no time column 't': name one with --time, or give --sample-rate; "
                + list_columns(table)
            )
        return {}

    def take(self, chunk: Chunk) -> None:
        model = self._model
        chunk = without_dates(chunk, model.time, model.by)
        if model.time in chunk and chunk[model.time].dtype.kind == "M":
            self._feed.clock = "dates"
        if self._rows == self._earlier_rows and _runs_backwards(chunk.get(model.time)):
            self._note(
                f"{self._label}: its times run backwards, so windows, `value` and the origin end at the "
                "oldest row. Sort it with the oldest first"
            )
        flat = is_flat(chunk)
        if flat and isinstance(model, Edges) and model.points:
            self._gather_frames(chunk)
            return
        by_column = flat and not (self._counts_messages or isinstance(model, Edges))
        for piece in pieces(chunk, _MOST_ROWS if by_column else _MOST_RECORDS):
            while count := length(piece):
                count = self._join_ahead(piece) if self._joins else count
                self._ingest(part(piece, 0, count), by_column)
                piece = part(piece, count, None)

    def _join_ahead(self, chunk: Chunk) -> int:
        """Returns how many of these rows now have their references."""
        times = (
            seconds_of(chunk, self._model.time, self._model.time_unit) if self._model.time in chunk else None
        )
        for join in self._joins or ():
            while join.horizon < np.inf and (times is None or times[0] >= join.horizon):
                join.advance()
        horizon = min((join.horizon for join in self._joins or ()), default=np.inf)
        if times is None or not (waiting := np.flatnonzero(times[1:] >= horizon)).size:
            return length(chunk)
        return int(waiting[0]) + 1

    def _gather_frames(self, chunk: Chunk) -> None:
        """Rows of one time are one frame. Without times, the file is."""
        name = self._model.time
        if name not in chunk:
            self._frame.append(chunk)
            return
        times = chunk[name]
        before = self._frame[-1][name][-1:] if self._frame else times[:1]
        start = 0
        for stop in np.flatnonzero(times != np.concatenate([before, times[:-1]])).tolist():
            self._frame.append(part(chunk, start, stop))
            self.end()
            start = stop
        self._frame.append(part(chunk, start, None))

    def end(self) -> None:
        """Of a file, or of a frame."""
        if parts := self._frame:
            self._frame = []
            frame = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
            if length(frame):
                self._join_ahead(part(frame, 0, 1))
                self._ingest(frame, not self._model.by, [0] * length(frame))

    def finish(self) -> None:
        for join in self._joins or ():
            join.finish()

    def _ingest(self, chunk: Chunk, by_column: bool, messages: list[int] | None = None) -> None:
        first, count = self._rows - self._earlier_rows + 1, length(chunk)
        if self._lacks_time and not self._model.sample_rate:
            self._feed.clock = "rows"
            chunk = {**chunk, self._model.time: np.arange(self._rows + 1.0, self._rows + count + 1)}
        self._rows += count
        self._feed.locate = lambda record, row: (
            f"row {first + (row if by_column else record):,} of {self._label}"
        )
        batch = as_columns(chunk, self._topic) if by_column else as_rows(chunk, self._topic, messages)
        batch.arrival = (float(self._rows),) * 2
        self._feed.fitting.ingest(batch, rows_are_messages=by_column)


def _runs_backwards(times: Array | None) -> bool:
    if times is None or times.ndim > 1 or times.dtype == object:
        return False
    return bool((times[1:] < times[:-1]).sum() > 1 and not (times[1:] > times[:-1]).any())
