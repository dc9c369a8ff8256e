"""What kind of thing a cell or a column of text holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fitd.files import dates, days, numbers
from fitd.files.options import ReadOptions
from fitd.files.records import SPREADSHEET_ERRORS

Kind = Literal["empty", "number", "date", "text"]

NO_VALUE = (
    *("", "-", "--", "–", "—", "?", "NA", "N/A", "n/a", "NaN", "nan", "-nan", "NAN", "NaT", "<NA>"),
    *("null", "NULL", "None", *SPREADSHEET_ERRORS),
)
FAULTS = (
    "ERR",
    "Err",
    "err",
    "ERROR",
    "Error",
    "error",
)  # no value among numbers, but words like any other in text


def trimmed(cells: pa.Array, empty: Sequence[str]) -> pa.Array:
    """Without surrounding space, and null for each spelling of "no value"."""
    cells = pc.utf8_trim_whitespace(cells)
    is_empty = pc.is_in(cells, pa.array(empty, pa.string()))
    return pc.if_else(is_empty, None, cells) if is_empty.true_count else cells


class Look(NamedTuple):
    kind: Kind
    unit: str = ""
    mark: str = ""  # the decimal mark that the cell proves


class Survey:
    """Looks at samples of cells, many at once since each call has a price, and remembers them."""

    def __init__(self, options: ReadOptions) -> None:
        self.empty = (*NO_VALUE, *options.empty)
        self._date_format = options.date_format
        self._known = dict.fromkeys(self.empty, Look("empty"))

    def learn(self, cells: Iterable[str]) -> None:
        if new := list(set(cells).difference(self._known)):
            bare, units = numbers.split_units(pa.array(new, pa.string()))
            for cell, unit, point, comma in zip(new, units.to_pylist(), *numbers.readable(bare), strict=True):
                if days.is_date(cell) or (self._date_format and dates.formatted(cell, self._date_format)):
                    self._known[cell] = Look("date")
                elif point or comma:
                    self._known[cell] = Look("number", unit, "" if point == comma else "." if point else ",")
                else:
                    self._known[cell] = Look("text")

    def looks(self, cells: Sequence[str]) -> list[Look]:
        self.learn(cells)
        return [self._known[cell] for cell in cells]

    def kinds(self, cells: Sequence[str]) -> list[Kind]:
        return [look.kind for look in self.looks(cells)]

    def column_kind(self, cells: Sequence[str]) -> Kind:
        """That of most cells. Text loses a tie, so that a stray word is reported."""
        counts = Counter(self.kinds(cells))
        kinds: tuple[Kind, ...] = ("number", "date", "text")
        most = max(kinds, key=counts.__getitem__)
        return most if counts[most] else "empty"
