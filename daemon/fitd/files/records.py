"""The top of a text file as rows of any length, from which its layout is found."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

SPREADSHEET_ERRORS = (
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#NV",
    "#WERT!",
    "#BEZUG!",
    "#ZAHL!",
)
# A code fence counts, and a spreadsheet error such as #N/A in the first column does not.
COMMENT = rf"[ \t]*(?!{'|'.join(map(re.escape, SPREADSHEET_ERRORS))})(?:#|```).*"
_match_comment = re.compile(COMMENT).match


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]  # stripped of surrounding space


def is_comment(line: str) -> bool:
    return bool(_match_comment(line))


def split_records(lines: Iterable[str], separator: str, *, first_line: int = 1) -> Iterator[Record]:
    """The rows that hold anything, from this line on."""
    # Comments become empty lines, which keeps the numbering and hides their quotes.
    kept = ("" if _match_comment(line) else line for line in islice(lines, first_line - 1, None))
    if separator == " ":
        kept = (line.replace("\t", " ").strip() for line in kept)
    reader = csv.reader(kept, delimiter=separator, skipinitialspace=True)
    line = first_line
    with suppress(csv.Error):  # a wrong separator can cause it, and the full read reports a real one
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield Record(line, cells)
            line = first_line + reader.line_num
