"""A CSV file as named columns of numbers, dates and text."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fitd.files.cells import is_empty
from fitd.files.columns import SAMPLE_CELLS, Column, DecimalMark
from fitd.files.layout import Layout, find_layout
from fitd.files.options import AmbiguousError, Cell, ReadOptions
from fitd.files.records import Record, is_comment, read_lines, split_records

_LAYOUT_LINES = 2000


class CsvTable:
    """Holds only a sample of the file, and reads it afresh for each pass."""

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        if path.exists() and not path.is_file():
            raise ValueError(
                f"{path} is not a regular file. A table is read more than once, so save it first"
            )
        self.path = path
        self._options = options or ReadOptions()
        self._layout = self._find_layout()
        self._columns = self._find_columns()
        self.names = [column.name for column in self._columns]
        self._check_names()
        self._bad_rows = 0
        self._first_bad_row = ""
        self._comments = 0

    def rows(self) -> Iterator[list[Cell]]:
        """Each row's values, in the order of `names`."""
        self._bad_rows = 0
        for record in self._records():
            try:
                row = self._read(record)
            except AmbiguousError as error:
                raise ValueError(f"{self.path}: {error}") from None
            except ValueError as error:
                self._pass_over(error)
            else:
                yield row

    def check(self) -> int:
        """Read it all, so that an error comes before any row is used. Returns the number of rows."""
        return sum(1 for _ in self.rows())

    def notes(self) -> list[str]:
        """What the last full pass left out or could not be sure of, for the user to see."""
        notes = []
        if skipped := self._layout.skipped:
            notes.append(f"passed over {len(skipped)} line(s) above the data, from line {skipped[0]}")
        if self._comments:
            notes.append(f"passed over {self._comments} comment line(s) among the data")
        if self._bad_rows:
            notes.append(f"skipped {self._bad_rows} bad row(s). The first: {self._first_bad_row}")
        for column in self._columns:
            if column.unit:
                notes.append(
                    f"dropped the unit {column.unit!r} from column {column.name!r} (--text keeps it)"
                )
            if column.may_be_serial_dates:
                notes.append(
                    f"if {column.name!r} holds a spreadsheet's day numbers, name it in --serial-dates"
                )
        return [f"{self.path}: {note}" for note in notes]

    def require(self, name: str, flag: str) -> int:
        """The place in each row of a column that a flag names."""
        if name not in self.names:
            raise ValueError(
                f"{flag}: {self.path} has no column {name!r}, only {', '.join(map(repr, self.names))}"
            )
        return self.names.index(name)

    def _find_layout(self) -> Layout:
        lines = read_lines(self.path, self._options.encoding)
        head = list(islice(lines, (self._options.header_line or 0) + _LAYOUT_LINES))
        if not any(line.strip() for line in head):
            raise ValueError(f"{self.path} is empty")
        try:
            return find_layout(head, self._options)
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{self.path}: {error}") from None

    def _find_columns(self) -> list[Column]:
        mark = DecimalMark(self._whole_rows, self._layout.separator, self._options)
        return [
            Column(name or f"column{index + 1}", index, sample, self._whole_rows, mark, self._options)
            for index, (name, sample) in enumerate(zip(self._layout.names, self._samples(), strict=True))
            if name or sample
        ]

    def _samples(self) -> list[list[str]]:
        samples: list[list[str]] = [[] for _ in self._layout.names]
        wanting = list(enumerate(samples))
        for row in self._whole_rows():
            for index, sample in wanting:
                if not is_empty(row[index], self._options):
                    sample.append(row[index])
            if not (wanting := [(index, sample) for index, sample in wanting if len(sample) < SAMPLE_CELLS]):
                break
        return samples

    def _check_names(self) -> None:
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self.path}: {count} columns are named {name!r}. Rename them with --columns")
        for flag, names in (("--text", self._options.text), ("--serial-dates", self._options.serial_dates)):
            for name in names:
                self.require(name, flag)

    def _records(self) -> Iterator[Record]:
        try:
            yield from split_records(
                self._counted_lines(), self._layout.separator, first_line=self._layout.first_line, strict=True
            )
        except csv.Error as error:
            raise ValueError(f"{self.path}: {error}") from None

    def _counted_lines(self) -> Iterator[str]:
        comments = 0
        for number, line in enumerate(read_lines(self.path, self._options.encoding), start=1):
            comments += number > self._layout.first_line and is_comment(line)
            yield line
        self._comments = comments

    def _whole_rows(self) -> Iterator[list[str]]:
        return (cells for record in self._records() if (cells := self._fitted(record)))

    def _fitted(self, record: Record) -> list[str] | None:
        """The cells, one a name. None if any is lacking or spare, as the rest may have shifted."""
        names, cells = self._layout.names, record.cells
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            return None
        return cells + [""] * (len(names) - len(cells))

    def _read(self, record: Record) -> list[Cell]:
        if (cells := self._fitted(record)) is None:
            raise ValueError(
                f"line {record.line} has {len(record.cells)} cell(s), but the header has {len(self.names)}"
            )
        row = []
        for column in self._columns:
            try:
                row.append(column.read(cells[column.index]))
            except ValueError as error:
                place = f"line {record.line}, column {column.name!r}: {cells[column.index][:60]!r}"
                kind = AmbiguousError if isinstance(error, AmbiguousError) else _CellError
                raise kind(f"{place} {error}") from None
        return row

    def _pass_over(self, error: ValueError) -> None:
        if not self._options.skip_bad_rows:
            mends = "--skip-bad-rows"
            if isinstance(error, _CellError):
                mends = f"--empty TEXT if it means no value, --text COLUMN if the column is text, or {mends}"
            raise ValueError(f"{self.path}: {error}. Mend it, or give {mends}") from None
        if not self._bad_rows:
            self._first_bad_row = str(error)
        self._bad_rows += 1


class _CellError(ValueError):
    """A cell is not what the rest of its column is."""
