"""A text file as rows of text cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]  # stripped of surrounding space


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. "
            "Save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from None


def is_comment(line: str) -> bool:
    """A code fence counts, and a spreadsheet error such as #N/A in the first column does not."""
    text = line.lstrip()
    return text.startswith(("#", "```")) and not text.startswith(SPREADSHEET_ERRORS)


def split_records(
    lines: Iterable[str], separator: str, *, first_line: int = 1, strict: bool = False
) -> Iterator[Record]:
    """The rows that hold anything, from this line on."""
    # Comments become empty lines, which keeps the numbering and hides their quotes.
    kept = ("" if is_comment(line) else line for line in islice(lines, first_line - 1, None))
    if separator == " ":
        kept = (line.replace("\t", " ").strip() for line in kept)
    reader = csv.reader(kept, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {line} is not valid CSV ({error}): check its quotes") from None
