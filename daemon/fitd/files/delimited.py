"""CSV, TSV and aligned text, split into cells of text by Arrow."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fitd.files import lines
from fitd.files.cells import Survey
from fitd.files.layout import Layout, NoRowsError, find_layout
from fitd.files.options import ReadOptions
from fitd.files.source import WHOLE, Array, Batch, Reject, Slice, Source, columns_of, to_mask, to_numpy
from fitd.files.stream import BLOCK_BYTES, LONGEST_ROW, TextStream

_HEAD_LINES, _SAMPLE_CELLS = 2000, 50


class Delimited(Source):
    place = "line"
    separator: str

    def __init__(self, path: Path, options: ReadOptions, survey: Survey) -> None:
        self._stream = TextStream(path, options.encoding)
        self.rereadable, self.most_slices = self._stream.rereadable, self._stream.most_slices
        self._layout = layout = self._find_layout(options, survey)
        self.separator = layout.separator
        self.has_header = any(layout.names)
        names = (layout.names + [""] * layout.width)[: layout.width]
        # A column with neither a name nor data is a spare separator.
        self._index = {
            name or f"column{index + 1}": index
            for index, name in enumerate(names)
            if name or layout.samples[index]
        }
        self.names = list(self._index)
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise ValueError(f"{count} columns are named {name!r}. Rename them with --columns")

    def batches(self, names: Collection[str] | None, reject: Reject, part: Slice = WHOLE) -> Iterator[Batch]:
        line, rest, comments = self._layout.first_line, "", 0
        for block in lines.after(self._stream.blocks(part), 0 if part.number else line - 1):
            self.fraction = self._stream.fraction
            block, count = lines.blank_comments(block)
            self.comments = comments = comments + count
            text, rest = lines.whole_rows(rest + block, self.separator)
            if text:
                batch, line = self._split(text, line, reject)
                yield self._named(batch, reject)
            if rest and (len(rest) > LONGEST_ROW or not lines.ends_in_quotes(rest, self.separator)):
                break
        if rest:
            raise ValueError(f"line {line} is not valid CSV: check its quotes")

    def sample(self, name: str) -> list[str]:
        cells = self._layout.samples[self._index[name]]
        return cells[:: len(cells) // _SAMPLE_CELLS + 1]

    def notes(self) -> list[str]:
        notes = []
        if not self.has_header:
            notes.append(
                "has no header, so its columns are column1, column2 and so on (--columns names them)"
            )
        if skipped := self._layout.skipped:
            notes.append(f"passed over {len(skipped)} line(s) above the data, from line {skipped[0]}")
        if self.comments:
            notes.append(f"passed over {self.comments} comment line(s) among the data")
        return notes

    def _find_layout(self, options: ReadOptions, survey: Survey) -> Layout:
        count = (options.header_line or 0) + _HEAD_LINES
        head = self._stream.head(count)
        if re.match(r'\s*\{\s*"', head):
            raise ValueError("looks like JSON Lines: give --format jsonl")
        while True:
            try:
                return find_layout([f"{line}\n" for line in head.split("\n", count)[:-1]], options, survey)
            except NoRowsError:  # a pipe may have sent only its header yet
                if len(head) > BLOCK_BYTES or head == (head := self._stream.head(count)):
                    if head.strip():
                        raise
                    raise ValueError("is empty") from None

    def _split(self, text: str, line: int, reject: Reject) -> tuple[Batch, int]:
        """The rows of a text that starts at this line, and the line after them."""
        table, misfits = self._parse(text)
        fits = np.ones(len(table) + len(misfits), bool)
        fits[[row.number - 1 for row in misfits]] = False
        starts = np.arange(line, line + len(fits) + 1)
        if '"' in text and text.count("\n") > len(fits):  # some cells hold line ends
            breaks = np.zeros(len(fits), int)
            breaks[fits] = sum(to_numpy(pc.count_substring(c, "\n")) for c in columns_of(table).values())
            breaks[~fits] = [row.text.count("\n") for row in misfits]
            starts[1:] += breaks.cumsum()
        places = starts[:-1][fits] if misfits else starts[:-1]
        mended = {}
        for row in misfits:
            place = int(starts[row.number - 1])
            if refitted := self._refit(row):
                mended[place] = refitted
            elif row.text.replace(self.separator, "").strip():
                reject(place, f" has {row.actual_columns} cell(s), but the header has {len(self.names)}")
        if mended:
            places = np.append(places, list(mended))
            order = places.argsort()
            table = pa.concat_tables([table, self._parse("".join(mended.values()))[0]]).take(order)
            places = places[order]
        return Batch(columns_of(table), places), int(starts[-1])

    def _parse(self, text: str) -> tuple[pa.Table, list[csv.InvalidRow]]:
        """A row for every line, empty ones too, apart from those with another number of cells."""
        misfits = []

        def set_aside(row: csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        data = lines.single_spaced(text) if self.separator == " " else text.encode()
        names = [str(index) for index in range(self._layout.width)]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return table, misfits

    def _refit(self, row: csv.InvalidRow) -> str | None:
        """With the usual separators at its end. None if a cell is lacking or spare, as the rest may have shifted."""
        spare = row.actual_columns - row.expected_columns
        if spare < 0:
            whole = row.actual_columns > max(self._index.values()) and self.separator != " "
            return f"{row.text}{self.separator * -spare}\n" if whole else None
        end = re.search(rf"(?:{re.escape(self.separator)} *){{{spare}}}\Z", row.text)
        return f"{row.text[: end.start()]}\n" if end else None

    def _named(self, batch: Batch, reject: Reject) -> Batch:
        cells = list(batch.columns.values())
        dropped = np.ones(len(batch.places), bool)
        for column in cells:
            dropped &= _is_blank(column)
            if not dropped.any():
                break
        for index in set(range(len(cells))).difference(self._index.values()):
            stray = ~_is_blank(cells[index]) & ~dropped
            for place in batch.places[stray]:
                reject(place, f" has a cell in column {index + 1}, which has no name (--columns gives one)")
            dropped |= stray
        batch = Batch({name: cells[index] for name, index in self._index.items()}, batch.places)
        return batch.without(dropped) if dropped.any() else batch


def _is_blank(cells: pa.Array) -> Array:
    return to_mask(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.ascii_is_space(cells)))
