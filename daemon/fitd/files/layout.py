"""Find a table's separator, header and first row from the top of its file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from fitd.files.cells import Survey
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
    width: int  # of most rows, with any spare separators
    samples: list[list[str]]  # of each column, the cells that hold anything
    first_line: int  # of the data
    skipped: list[int]  # lines above the data that are neither comments nor the header


class _Body(NamedTuple):
    """The rows under one separator."""

    separator: str
    records: list[Record]
    width: int
    value_columns: list[int]  # those of numbers or dates
    start: int  # the index of the first record that looks like data
    survey: Survey

    def layout(self, names: list[str], first_line: int, skipped: list[int]) -> Layout:
        rows = [record.cells for record in self.records[self.start :] if len(record.cells) == self.width]
        samples = [list(filter(None, cells)) for cells in zip(*rows, strict=True)]
        return Layout(self.separator, names, self.width, samples, first_line, skipped)


class NoRowsError(ValueError):
    """More of the file may still bring some."""


def find_layout(lines: Sequence[str], options: ReadOptions, survey: Survey) -> Layout:
    if not options.header_line and (line := _labelled_header(lines, survey)):
        lines = [*lines[: line - 1], lines[line - 1].partition(":")[2], *lines[line:]]
        below = find_layout(lines, replace(options, header_line=line), survey)
        return below._replace(skipped=[n for n in range(1, line) if lines[n - 1].strip()])
    bodies = []
    for separator in _separators(lines, options):
        if body := _find_body(lines, separator, options, survey):
            if layout := _with_header(body, lines, options):
                return layout
            bodies.append(body)
    if not bodies:
        raise NoRowsError(
            "has only one line, and no rows of numbers or dates"
            if sum(bool(line.strip()) for line in lines) == 1
            else "found no rows of numbers or dates. If it has some, give --separator and --header-line"
        )
    first = bodies[0].records[bodies[0].start]
    if options.columns:
        raise ValueError(
            f"--columns names {len(options.columns)} columns, but line {first.line} has {bodies[0].width}"
        )
    if bodies[0].start == 0 and not options.header_line:
        return bodies[0].layout([], first.line, [])
    raise ValueError(
        f"found no header that names the {bodies[0].width} columns of line {first.line}. Name them with "
        "--columns, or give --header-line or --separator. Decimal commas between commas need quotes"
    )


def _labelled_header(lines: Sequence[str], survey: Survey) -> int | None:
    """The line of `Data:  y  x` below a description, as in NIST's reference files."""
    for number, (line, below) in enumerate(pairwise(lines), start=1):
        if line.startswith("Data:") and len(line.split()) - 1 == len(cells := below.split()):
            if set(survey.kinds(cells)) == {"number"}:
                return number
    return None


def _separators(lines: Sequence[str], options: ReadOptions) -> str:
    declared = re.match(r'"?sep=([^"\r\n])', lines[0]) if lines else None  # as Excel reads it
    text = "".join(lines)
    present = "".join(mark for mark in _SEPARATORS if mark in text or (mark == " " and "\t" in text))
    return options.separator or (declared[1] if declared else present + _ONE_COLUMN)


def _find_body(lines: Sequence[str], separator: str, options: ReadOptions, survey: Survey) -> _Body | None:
    records = list(split_records(lines, separator, first_line=(options.header_line or 0) + 1))
    # The lower half is past any titles.
    lower = records[len(records) // 2 :][:_SAMPLE_ROWS]
    if not lower:
        return None
    width = Counter(len(record.cells) for record in lower).most_common(1)[0][0]
    if width == 1 and separator != _ONE_COLUMN and not options.separator:
        return None
    survey.learn(cell for record in records[:_SAMPLE_ROWS] + lower for cell in record.cells)
    columns = zip(*(record.cells for record in lower if len(record.cells) == width), strict=True)
    values = [i for i, cells in enumerate(columns) if survey.column_kind(cells) in ("number", "date")]
    if separator == " " and not options.separator and 2 * len(values) <= width:
        return None  # prose
    for start, record in enumerate(records):
        if len(record.cells) == width:
            kinds = set(survey.kinds([record.cells[i] for i in values]))
            if "text" not in kinds and kinds - {"empty"}:
                return _Body(separator, records, width, values, start, survey)
    return None


def _with_header(body: _Body, lines: Sequence[str], options: ReadOptions) -> Layout | None:
    above = body.records[: body.start]
    data_line = body.records[body.start].line
    if options.header_line:
        header = _record_at(lines, options.header_line, body.separator)
    elif options.columns:
        header = Record(above[-1].line if above else 0, [])
    else:
        header = _named_row(body) or _commented_header(body, lines)
    if header is None:
        return None
    names = list(options.columns or header.cells)
    if not _spans(names, body):
        return None
    # A row with a stray word does not look like data, but below the header it must be reported as such.
    strays = (record.line for record in above if record.line > header.line and not _is_units(record))
    first_line = next(strays, data_line)
    skipped = [record.line for record in above if record.line < first_line]
    return body.layout(names, first_line, [n for n in skipped if n != header.line or not header.cells])


def _spans(names: Sequence[str], body: _Body) -> bool:
    """Either the header or the rows may end in spare separators."""
    if len(names) >= body.width:
        return not any(names[body.width :])
    return not any(any(record.cells[len(names) :]) for record in body.records[body.start :][:_SAMPLE_ROWS])


def _named_row(body: _Body) -> Record | None:
    rows = [record for record in body.records[: body.start] if _spans(record.cells, body)]
    named = [record for record in rows if _names_values(record, body)]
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
    rows = [record for record in rows if body.survey.kinds(record.cells[:1]) == ["text"]]
    return rows[-1] if rows and len(rows[-1].cells) > 1 and rows[-1].cells[1] else None


def _names_values(record: Record, body: _Body) -> bool:
    """The first column may have no name, as pandas writes its index."""
    cells = [record.cells[i] for i in body.value_columns if i or record.cells[i]]
    return bool(cells) and all(cells) and set(body.survey.kinds(cells)) <= {"text", "empty"}


def _is_units(record: Record) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in record.cells)


def _commented_header(body: _Body, lines: Sequence[str]) -> Record | None:
    """`# t,y` right above the data, as numpy.savetxt writes it."""
    line = body.records[body.start].line - 1
    if line < 1 or not is_comment(lines[line - 1]):
        return None
    header = _record_at(lines, line, body.separator)
    return header if header and _spans(header.cells, body) and _names_values(header, body) else None


def _record_at(lines: Sequence[str], line: int, separator: str) -> Record | None:
    record = next(split_records([lines[line - 1].lstrip("# ")], separator), None)
    return record and Record(line, record.cells)
