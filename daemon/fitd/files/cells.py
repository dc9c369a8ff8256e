"""What kind of thing a cell or a column holds."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from fitd.files.dates import is_date, parse_formatted_date
from fitd.files.numbers import is_number, split_unit
from fitd.files.options import ReadOptions
from fitd.files.records import SPREADSHEET_ERRORS

Kind = Literal["empty", "number", "date", "text"]

_EMPTY = frozenset(
    ["", "-", "--", "–", "—", "?", "NA", "N/A", "n/a", "NaN", "nan", "-nan", "NAN", "NaT", "<NA>"]
).union(["null", "NULL", "None"], SPREADSHEET_ERRORS)


def is_empty(cell: str, options: ReadOptions) -> bool:
    return cell in _EMPTY or cell in options.empty


def cell_kind(cell: str, options: ReadOptions) -> Kind:
    if is_empty(cell, options):
        return "empty"
    if options.date_format and _has_format(cell, options.date_format):
        return "date"
    if is_date(cell):
        return "date"
    return "number" if is_number(split_unit(cell)[0]) else "text"


def column_kind(cells: Iterable[str], options: ReadOptions) -> Kind:
    """That of most cells. Text loses a tie, so that a stray word is reported."""
    counts = Counter(cell_kind(cell, options) for cell in cells)
    kinds: tuple[Kind, ...] = ("number", "date", "text")
    most = max(kinds, key=counts.__getitem__)
    return most if counts[most] else "empty"


def _has_format(cell: str, date_format: str) -> bool:
    try:
        parse_formatted_date(cell, date_format)
    except ValueError:
        return False
    return True
