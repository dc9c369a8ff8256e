"""Leave out the totals that a spreadsheet has below its data. Such rows wait, and count if more data follow."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from fitd.files.source import Array, Batch

Chunk = dict[str, Array]

_TOTAL = re.compile(
    r"((grand |sub)?totals?|totale|totaal|sum|suma|summe|somme|gesamt(ergebnis|summe)?|ergebnis"
    r"|average|avg|mean|mittelwert|durchschnitt|moyenne)\W*",
    re.IGNORECASE,
)
# These also name rows of data, so they count only beside a total.
_STATISTIC = re.compile(r"(min(imum)?|max(imum)?|median|count|anzahl|std?\.? ?(dev)?|sd)\W*", re.IGNORECASE)
_MOST_ROWS = 12
_LEAST_SUMMED = 8  # rows. Fewer can add up by chance


class Totals:
    """For one pass over a table."""

    def __init__(self) -> None:
        self.lines: list[int] = []  # of the rows that were left out
        self.sums: dict[str, float] = {}
        self.last_row: Chunk = {}

    def without_labelled(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Last rows that start with a word such as `Total`, unless rows further up have it too."""
        above: list[Batch] = []
        waiting: list[Batch] = []
        seen: set[tuple[str, str]] = set()  # labels that data followed
        for batch in batches:
            count = len(batch.places)
            start = count
            while start > max(0, count - _MOST_ROWS) and _is_summary(_label(batch, start - 1)[1]):
                start -= 1
            if start:
                seen.update(_label(row, 0) for row in waiting)
                yield from waiting
                above, waiting = [*above[-1:], batch.part(0, start)], []
                yield above[-1]
            waiting += [batch.part(row, row + 1) for row in range(start, count)]
            if len(waiting) >= _MOST_ROWS:
                yield from waiting
                above, waiting = waiting, []
        labels = [_label(row, 0) for row in waiting]
        is_data = not above or any(label in seen or _has(above, *label) for label in labels)
        if is_data or not any(_TOTAL.fullmatch(text) for _, text in labels):
            yield from waiting
        else:
            self.lines += [int(row.places[0]) for row in waiting]

    def without_sums(self, chunks: Iterator[tuple[Chunk, Array]]) -> Iterator[Chunk]:
        """A last row with no label, whose values are the sums of their columns. Each chunk comes with its lines."""
        sums, count, waiting, line = self.sums, 0, None, 0
        for chunk, lines in chunks:
            if waiting:
                yield waiting
            count, waiting, line = count + len(lines), None, int(lines[-1])
            for name, values in chunk.items():
                if values.dtype == float and values.ndim == 1:
                    sums[name] = sums.get(name, 0) + _sum(values)
            self.last_row = {name: values[-1:] for name, values in chunk.items()}
            if count > _LEAST_SUMMED and ends_in_sums(chunk, sums):
                waiting = self.last_row
                chunk = {name: values[:-1] for name, values in chunk.items()}
            if not waiting or len(lines) > 1:
                yield chunk
        self.lines += [line] * bool(waiting)


def _label(batch: Batch, row: int) -> tuple[str, str]:
    """A row's first cell that holds anything, after its column's name."""
    cells = ((name, column[row].as_py().strip()) for name, column in batch.columns.items())
    return next((cell for cell in cells if cell[1]), ("", ""))


def _has(batches: list[Batch], name: str, text: str) -> bool:
    return any(pc.equal(pc.utf8_trim_whitespace(rows.columns[name]), text).true_count for rows in batches)


def _is_summary(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label))


def _sum(values: Array) -> float:
    with np.errstate(all="ignore"):
        return float(total if (total := values.sum()) == total else np.nansum(values))


def ends_in_sums(chunk: Chunk, sums: dict[str, float]) -> bool:
    """The sums include the last row. Two must match, as one can in a column of small counts."""
    matches = set()
    for name, values in chunk.items():
        if values.ndim > 1:
            return False
        if (last := values[-1]) is None or last != last or (last == 0 and not sums.get(name)):
            continue
        if values.dtype != float or not abs(sums[name] - 2 * float(last)) < 1e-6 * abs(last):
            return False
        matches.add(last)
    return len(matches) > 1
