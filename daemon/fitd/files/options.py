"""What a user can say about a file that the file does not say itself."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each is the flag of the same name. What is None is worked out from the file."""

    format: str | None = None  # "csv", "jsonl", "parquet" or "wav"
    encoding: str = "utf-8-sig"
    separator: str | None = None  # " " stands for any run of spaces and tabs
    header_line: int | None = None  # counted from 1
    columns: Sequence[str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    serial_dates: Sequence[str] = ()  # columns of spreadsheet day numbers
    text: Sequence[str] = ()  # columns to leave as they are
    empty: Sequence[str] = ()  # further spellings of "no value"
    skip_bad_rows: bool = False
