"""Hand a table's rows to one fit."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from fitd.files import Table
from fitd.models.edges.model import Edges
from fitd.offline.batches import Chunk, as_columns, as_rows, is_flat, length, part, pieces, without_dates
from fitd.offline.columns import Columns, find_columns, list_columns, time_columns
from fitd.offline.feed import FileFeed, Place
from fitd.offline.files import File
from fitd.offline.joins import JoinedFiles, seconds_of
from fitd.offline.order import Reversal, runs_backwards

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
        self.rows = self._earlier_rows = 0  # taken, and of those in earlier files
        self.only_counts = False  # the rows are fitted elsewhere
        self.first_arrival = 0.0  # a row with no usable time gets this, plus the count of rows
        self.reversal: Reversal | None = None  # of the file in hand
        self._frame: list[Chunk] = []  # edge points whose frame may go on
        self._topic, self._label = b"", ""
        self.lacks_time = False

    def begin(self, topic: str, table: Table) -> Columns:
        """Returns the columns that `take` needs."""
        self._topic, self._label, self._earlier_rows = topic.encode(), table.label, self.rows
        self.reversal = None
        columns, joined = find_columns(self._model, table)
        if self._joins is None and not self.only_counts:
            self._joins = self._open_joins(joined)
        time = self._find_time(table, columns)
        self.lacks_time = not time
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
        if self.only_counts:
            self.rows += length(chunk)
            return
        chunk = without_dates(chunk, model.time, model.by)
        if model.time in chunk and chunk[model.time].dtype.kind == "M":
            self._feed.clock = "dates"
        is_first = self.rows == self._earlier_rows and not (self._frame or self.reversal)
        if is_first and runs_backwards(chunk.get(model.time)):
            self.reversal = Reversal(model.time)
        if self.reversal:
            self.reversal.add(chunk)
        else:
            self._pass_on(chunk)

    def end(self) -> None:
        """Of a file."""
        if self.reversal:
            if self.reversal.is_backwards:
                self._note(f"{self._label}: its times run backwards, so it was read from its last row up")
            for chunk in self.reversal.oldest_first():
                self._pass_on(chunk)
        self._end_frame()

    def _pass_on(self, chunk: Chunk) -> None:
        model = self._model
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
            self._end_frame()
            start = stop
        self._frame.append(part(chunk, start, None))

    def _end_frame(self) -> None:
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
        first, count = self.rows - self._earlier_rows + 1, length(chunk)
        if self.lacks_time and not self._model.sample_rate:
            self._feed.clock = "rows"
            chunk = {**chunk, self._model.time: np.arange(self.rows + 1.0, self.rows + count + 1)}
        self.rows += count
        self._feed.locate = lambda record, row: self._place(first + (row if by_column else record))
        self._feed.goes_by_key = by_column
        batch = as_columns(chunk, self._topic) if by_column else as_rows(chunk, self._topic, messages)
        batch.arrival = (self.first_arrival + self.rows,) * 2
        self._feed.fitting.ingest(batch, rows_are_messages=by_column)

    def _place(self, taken: int) -> Place:
        return Place(self.reversal.row_in_file(taken) if self.reversal else taken, self._label)
