"""Find a table's separator, header and first row from the top of its file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from fitd.files.cells import cell_kind, column_kind
from fitd.files.options import ReadOptions
from fitd.files.records import Record, is_comment, split_records

_SEPARATORS = "\t;|, "  # the comma is late as it also marks decimals, the space as it is inside names
_ONE_COLUMN = "\x1f"  # a separator that no file has
_SAMPLE_ROWS = 200
_UNIT = re.compile(
    r"|-+|[\[(].*[\])]|.*[/°%²³µΩ].*|[numkMGhc]?(s|m|g|V|A|W|Wh|Hz|Pa|N|T|J|l|L|bar)"
    r"|[CFK]|deg ?[CF]?|rad|sec|min|h|pp[mb]|rpm|psi|dBm?|lux|UTC"
)


class Layout(NamedTuple):
    separator: str
    names: list[str]  # empty where a column has none
    first_line: int  # of the data
    skipped: list[int]  # lines above the data that are neither comments nor the header


class _Body(NamedTuple):
    """The rows under one separator."""

    separator: str
    records: list[Record]
    width: int
    value_columns: list[int]  # those of numbers or dates
    start: int  # the index of the first record that looks like data


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    bodies = [body for mark in _separators(lines, options) if (body := _find_body(lines, mark, options))]
    if not bodies:
        raise ValueError(
            "found no rows of numbers or dates. If it has some, give --separator and --header-line"
        )
    for body in bodies:
        if layout := _with_header(body, lines, options):
            return layout
    first = bodies[0].records[bodies[0].start]
    if options.columns:
        raise ValueError(
            f"--columns names {len(options.columns)} columns, but line {first.line} has {bodies[0].width}"
        )
    raise ValueError(
        f"found no header that names the {bodies[0].width} columns of line {first.line}. Name them with "
        "--columns, or give --header-line or --separator. Decimal commas between commas need quotes"
    )


def _separators(lines: Sequence[str], options: ReadOptions) -> str:
    declared = re.match(r'"?sep=([^"\r\n])', lines[0]) if lines else None  # as Excel reads it
    return options.separator or (declared[1] if declared else _SEPARATORS + _ONE_COLUMN)


def _find_body(lines: Sequence[str], separator: str, options: ReadOptions) -> _Body | None:
    records: list[Record] = []
    with suppress(csv.Error):  # a wrong separator can cause it, and the full read reports a real one
        records.extend(split_records(lines, separator, first_line=(options.header_line or 0) + 1))
    # The lower half is past any titles.
    lower = records[len(records) // 2 :][:_SAMPLE_ROWS]
    if not lower:
        return None
    width = Counter(len(record.cells) for record in lower).most_common(1)[0][0]
    if width == 1 and separator != _ONE_COLUMN and not options.separator:
        return None
    columns = zip(*(record.cells for record in lower if len(record.cells) == width), strict=True)
    values = [i for i, cells in enumerate(columns) if column_kind(cells, options) in ("number", "date")]
    if separator == " " and not options.separator and 2 * len(values) <= width:
        return None  # prose
    for start, record in enumerate(records):
        if len(record.cells) == width:
            kinds = {cell_kind(record.cells[i], options) for i in values}
            if "text" not in kinds and kinds - {"empty"}:
                return _Body(separator, records, width, values, start)
    return None


def _with_header(body: _Body, lines: Sequence[str], options: ReadOptions) -> Layout | None:
    above = body.records[: body.start]
    data_line = body.records[body.start].line
    if options.header_line:
        header = _record_at(lines, options.header_line, body.separator)
    elif options.columns:
        header = Record(above[-1].line if above else 0, [])
    else:
        header = _named_row(body, options) or _commented_header(body, lines, options)
    if header is None:
        return None
    names = list(options.columns or header.cells)
    if not _spans(names, body):
        return None
    # A row with a stray word does not look like data, but below the header it must be reported as such.
    strays = (record.line for record in above if record.line > header.line and not _is_units(record))
    first_line = next(strays, data_line)
    skipped = [record.line for record in above if record.line < first_line]
    return Layout(
        body.separator, names, first_line, [n for n in skipped if n != header.line or not header.cells]
    )


def _spans(names: Sequence[str], body: _Body) -> bool:
    """Either the header or the rows may end in spare separators."""
    if len(names) >= body.width:
        return not any(names[body.width :])
    return not any(any(record.cells[len(names) :]) for record in body.records[body.start :][:_SAMPLE_ROWS])


def _named_row(body: _Body, options: ReadOptions) -> Record | None:
    rows = [record for record in body.records[: body.start] if _spans(record.cells, body)]
    named = [record for record in rows if _names_values(record, body, options)]
    named = [record for record in named if not _is_units(record)] or named[:1]
    if (
        len(named) > 1
        and body.width > 1
        and named[-2].line + 1 == named[-1].line
        and all(named[-2].cells[:2])
    ):
        raise ValueError(
            f"lines {named[-2].line} and {named[-1].line} could each be the header: "
            "choose one with --header-line"
        )
    if named:
        return named[-1]
    # Some columns may be named by numbers, such as wavelengths, or not at all.
    rows = [record for record in rows if cell_kind(record.cells[0], options) == "text"]
    return rows[-1] if rows and len(rows[-1].cells) > 1 and rows[-1].cells[1] else None


def _names_values(record: Record, body: _Body, options: ReadOptions) -> bool:
    """The first column may have no name, as pandas writes its index."""
    cells = [record.cells[i] for i in body.value_columns if i or record.cells[i]]
    return bool(cells) and all(cell and cell_kind(cell, options) in ("text", "empty") for cell in cells)


def _is_units(record: Record) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in record.cells)


def _commented_header(body: _Body, lines: Sequence[str], options: ReadOptions) -> Record | None:
    """`# t,y` right above the data, as numpy.savetxt writes it."""
    line = body.records[body.start].line - 1
    if line < 1 or not is_comment(lines[line - 1]):
        return None
    header = _record_at(lines, line, body.separator)
    return header if header and _spans(header.cells, body) and _names_values(header, body, options) else None


def _record_at(lines: Sequence[str], line: int, separator: str) -> Record | None:
    record = next(split_records([lines[line - 1].lstrip("# ")], separator), None)
    return record and Record(line, record.cells)
