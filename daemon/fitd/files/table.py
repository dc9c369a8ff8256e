"""A file as named columns, read in chunks of numpy arrays."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock

import pyarrow as pa

from fitd.files.cells import Kind, Survey
from fitd.files.clues import Clues
from fitd.files.columns import Column
from fitd.files.fields import Field, Read, Spec, Used, gather
from fitd.files.formats import open_source
from fitd.files.joined_time import RunningClock, join_time
from fitd.files.names import Names
from fitd.files.options import ReadOptions
from fitd.files.slices import Outcome
from fitd.files.source import WHOLE, AmbiguousError, Array, BadCellsError, Batch, Slice
from fitd.files.stream import STANDARD_INPUT
from fitd.files.totals import Chunk, Totals

_CELL_MENDS = "--empty TEXT if it means no value, --text COLUMN if the column is text, or "
_NAMES_LISTED = 30


class Table:
    """Holds a block of the file at a time. One that is not a pipe can be read again."""

    def __init__(self, path: Path, options: ReadOptions, label: str = "") -> None:
        self.label = label or ("standard input" if path == STANDARD_INPUT else str(path))
        self._survey = Survey(options)
        with self._labelled_errors():
            self._source = source = open_source(path, options, self._survey)
        self.names = source.names
        self.has_header = source.has_header
        self.rereadable = source.rereadable
        self.sample_rate = source.sample_rate
        self.most_slices = source.most_slices
        self._names = Names(source.paths())
        self._options = replace(
            options,
            text=[column for name in options.text for column in self.require(name, "--text")],
            serial_dates=[c for name in options.serial_dates for c in self.require(name, "--serial-dates")],
        )
        self._clues = Clues(source)
        self._columns: dict[str, Column] = {}
        self._totals = Totals()
        self._fields: Mapping[str, Field] = {}
        self._bad_rows = 0
        self._first_bad_row: tuple[int, str] | None = None
        self._lock = Lock()  # rows are rejected by the thread that reads ahead, too

    @property
    def fraction(self) -> float | None:
        """How much has been read. None for a pipe."""
        return self._source.fraction

    def resolve(self, name: str) -> str | None:
        """A column's, a nested field's or a range's name as the file spells it."""
        if (column := self._names.column(name)) is not None:
            return column
        span = self._names.span(name)
        return f"{span[0]}..{span[-1]}" if span else None

    def require(self, name: str, flag: str) -> list[str]:
        """The column, or the range of them, that a flag names."""
        column = self._names.column(name)
        if columns := (self._names.span(name) if column is None else [column]):
            return columns
        listed = ", ".join(map(repr, self.names[:_NAMES_LISTED])) + ", …" * (len(self.names) > _NAMES_LISTED)
        hint = "" if self.has_header else ". It has no header: name its columns with --columns"
        raise ValueError(f"{flag}: {self.label} has no column {name!r}, only {listed}{hint}")

    def glance(self, name: str) -> tuple[Kind | None, list[str]]:
        """What a column of a text table seems to hold, and some of its cells. This uses up no pipe."""
        cells = self._source.sample(name)
        return (None, []) if cells is None else (self._survey.column_kind(cells), cells)

    def chunks(
        self, fields: Mapping[str, Spec] | None = None, *, padded: bool = False, part: Slice = WHOLE
    ) -> Iterator[Chunk]:
        """Each field is a column, a range (rows × columns), or several columns that join into one time.

        Arrays are float64 with NaN, int64 where floats would lose digits, datetime64[ns] in UTC with NaT, or
        objects: text, nested values, and such large integers where some are missing. With `padded`, a column's cells
        such as 007 stay text.
        """
        read = Column.read_padded if padded else Column.read
        wanted = (
            None if fields is None else {name: self._field(name, spec, read) for name, spec in fields.items()}
        )
        names = None if wanted is None else {name for field in wanted.values() for name in field.columns}
        self._bad_rows, self._totals, self._fields = 0, Totals(), wanted or {}
        is_text = self._source.separator is not None
        batches = self._source.batches(names, self._reject, part)
        batches = _read_ahead(batches) if self.rereadable and pa.cpu_count() > 1 else batches
        converted = (
            found
            for batch in (self._totals.without_labelled(batches) if is_text else batches)
            if (
                found := self._convert(
                    batch, wanted or {name: Field([name], None, read) for name in batch.columns}
                )
            )
        )
        with self._labelled_errors():
            yield from self._totals.without_sums(converted) if is_text else (chunk for chunk, _ in converted)

    def notes(self) -> list[str]:
        """What the last pass left out or could not be sure of, for the user to see."""
        notes = self._source.notes()
        if totals := self._totals.lines:
            notes.append(f"passed over {len(totals)} row(s) of totals at the end, from line {min(totals)}")
        if self._bad_rows and self._first_bad_row:
            notes.append(f"skipped {self._bad_rows} bad row(s). The first: {self._first_bad_row[1]}")
        for name, column in self._columns.items():
            notes += column.notes(first=name == self.names[0])
        return [f"{self.label}: {note}" for note in notes]

    def outcome(self) -> Outcome:
        """Of the last pass."""
        combines = [field.combine for field in self._fields.values()]
        counts_days = any(isinstance(each, RunningClock) and each.is_running for each in combines)
        return Outcome(
            not (self._bad_rows or self._totals.lines or self._source.comments or counts_days),
            {name: column.settled for name, column in self._columns.items()},
            self._totals.sums,
            self._totals.last_row,
        )

    def _field(self, name: str, spec: Spec, read: Read) -> Field:
        if isinstance(spec, Used):
            if (field := self._field(name, spec.column, Column.read)).combine:
                return field
            return (
                Field(field.columns, RunningClock())
                if spec.use == "time"
                else field._replace(read=Column.read_labels)
            )
        parts = [spec] if isinstance(spec, str) else spec
        columns = [column for part in parts for column in self.require(part, name)]
        if len(parts) > 1:
            return Field(columns, join_time)
        return Field(columns, gather) if self._names.column(parts[0]) is None else Field(columns, None, read)

    def _convert(self, batch: Batch, fields: Mapping[str, Field]) -> tuple[Chunk, Array] | None:
        """With each row's place. Starts again without the bad rows, where those are to be skipped."""
        while len(batch.places):
            chunk = {}
            at: Sequence[str] = ()
            try:
                for name, field in fields.items():
                    parts = []
                    for column in field.columns:
                        at = [column]
                        parts.append(field.read(self._column(column), batch))
                    at = field.columns
                    chunk[name] = field.combine(parts) if field.combine else parts[0]
            except BadCellsError as error:
                self._reject_cells(batch, at, error)
                batch = batch.without(error.rows)
            else:
                return chunk, batch.places
        return None

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            typed = self._source.separator is None
            self._columns[name] = Column(name, self._options, self._survey, self._clues, typed=typed)
        return self._columns[name]

    def _reject_cells(self, batch: Batch, columns: Sequence[str], error: BadCellsError) -> None:
        row = int(error.rows.argmax())
        text = " ".join(str(batch.columns[name][row].as_py()).strip() for name in columns)
        fault = f", column {' + '.join(map(repr, columns))}: {text[:60]!r} {error}"
        if isinstance(error, AmbiguousError):
            raise ValueError(f"{self._source.place} {batch.places[row]}{fault}")
        self._reject(batch.places[row], fault, int(error.rows.sum()), _CELL_MENDS)

    def _reject(self, place: int, fault: str, count: int = 1, mends: str = "") -> None:
        fault = f"{self._source.place} {place}{fault}"
        if not self._options.skip_bad_rows:
            raise ValueError(f"{fault}. Mend it, or give {mends}--skip-bad-rows")
        with self._lock:
            self._bad_rows += count
            self._first_bad_row = min(self._first_bad_row or (place, fault), (place, fault))

    @contextmanager
    def _labelled_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None
        except OSError as error:  # Arrow's word for a damaged page names no file
            raise (
                OSError(f"{self.label}: {error.strerror or error}") if error.filename is None else error
            ) from None


def open_table(path: Path, options: ReadOptions, label: str = "") -> Table:
    """`Path("-")` is standard input. The label stands for the path in messages."""
    return Table(path, options, label)


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Splits the next block on another core while this one is converted and used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
