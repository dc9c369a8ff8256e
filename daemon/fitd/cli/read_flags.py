"""The flags that say how to read a table."""

import argparse
import csv
import dataclasses
from typing import TYPE_CHECKING

from fitd.cli.arguments import positive_integer

if TYPE_CHECKING:
    from fitd.files import ReadOptions

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def add_read_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the file", "An error names the one that a file needs."
    ).add_argument
    add("--format", choices=("csv", "jsonl", "parquet", "wav"), help="(default: by its extension, else csv)")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--separator", type=_separator, metavar="CHAR", help="one character, `tab` or `space`")
    add("--header-line", type=positive_integer, metavar="N", help="the line with the column names")
    add("--columns", type=_names, metavar="A,B", help="names for the columns, in place of any header")
    add("--decimal", type=_decimal_mark, metavar="point|comma", help="the decimal mark in 1.234 and 1,234")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="the order in dates like 01/02/2024")
    add("--date-format", metavar="FORMAT", help="a strptime format, for any other spelling")
    add("--serial-dates", action="append", metavar="COLUMN", help="a column of spreadsheet day numbers")
    add("--text", action="append", metavar="COLUMN", help="a column to keep as text")
    add("--empty", action="append", metavar="TEXT", help="a cell text that means no value")
    add("--skip-bad-rows", action="store_true", help="count rows that cannot be read, and go on")


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from fitd.files import ReadOptions

    flags = {field.name: getattr(args, field.name) for field in dataclasses.fields(ReadOptions)}
    return ReadOptions(**{name: value for name, value in flags.items() if value is not None})


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is no separator: give one character, `tab` or `space`")
    return separator


def _decimal_mark(text: str) -> str:
    if text not in _DECIMAL_MARKS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither `point` nor `comma`")
    return _DECIMAL_MARKS[text]


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]
