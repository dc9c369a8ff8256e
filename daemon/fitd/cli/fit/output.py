"""The results of `fitd fit` as JSON lines, CSV or text."""

import csv
import json
import re
import sys
from collections.abc import Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any, Protocol

from fitd.cli.fit import prose
from fitd.cli.text import json_line, printable
from fitd.offline.feed import FileFeed
from fitd_client import Result
from fitd_client.parameters import parameters

_IN_MEMORY = 2**22  # bytes of rows
_FEW_KEYS = 4  # each of which is shown in full
_NOT_IN_CSV = {
    "v",
    "model",
    "run",
    "seq",
    "ok",
    "names",
    "coef",
    "stderr",
    "cov",
    "local",
    "breaks",
    "origin_low",
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


class Output(Protocol):
    def add(self, feed: FileFeed, result: Result) -> None: ...

    def close(self) -> None: ...


class JsonOutput:
    def add(self, feed: FileFeed, result: Result) -> None:
        print(json_line(result), flush=True)

    def close(self) -> None:
        pass


class Spool:
    """Rows that wait on disk, as the columns and their widths are known only after the last."""

    def __init__(self) -> None:
        self.columns: dict[str, None] = {}
        self._file = SpooledTemporaryFile(_IN_MEMORY, "w+")  # noqa: SIM115

    def add(self, row: Mapping[str, Any]) -> None:
        if not row.keys() <= self.columns.keys():
            self.columns = dict.fromkeys(
                [*row, *self.columns] if len(row) > len(self.columns) else [*self.columns, *row]
            )
        self._file.write(json.dumps(row) + "\n")

    def rows(self) -> Iterator[dict[str, Any]]:
        self._file.seek(0)
        return map(json.loads, self._file)

    def close(self) -> None:
        self._file.close()


class CsvOutput:
    def __init__(self) -> None:
        self._spool = Spool()

    def add(self, feed: FileFeed, result: Result) -> None:
        row = {name: result[name] for name in ("fit", "key", "status", "t", "n")}
        if feed.clock == "dates":
            row["date"] = prose.moment(result.t, feed.clock)
        for name, value, stderr in parameters(result):
            row |= {f"coef[{name}]": value, f"stderr[{name}]": stderr}
        row |= dict(_cells(result))
        for line in result.get("lines") or [{}]:
            self._spool.add(row | {f"line.{name}": value for name, value in _cells(line)})

    def close(self) -> None:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        if self._spool.columns:
            writer.writerow(map(_as_text, self._spool.columns))
        for row in self._spool.rows():
            writer.writerow(_as_text(row.get(name)) for name in self._spool.columns)
        self._spool.close()


def _cells(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in fields:
        if name not in _NOT_IN_CSV and name != "lines":
            yield from _flat(name, " ".join(fields[name]) or None if name == "events" else fields[name])


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for i, item in enumerate(value):
            yield from _flat(f"{name}[{i}]", item)
    elif value is not None:
        yield name, value


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, or that follows its own separator."""
    if not isinstance(cell, str):
        return cell
    cell = re.sub(rf"(?<=;)(?={_FORMULA.pattern})", "'", printable(cell))
    return f"'{cell}" if _FORMULA.match(cell) else cell


class TextOutput:
    """A few last results in full, and else a row for each."""

    def __init__(self) -> None:
        self._few: dict[FileFeed, list[Result]] = {}
        self._spools: dict[FileFeed, Spool] = {}

    def add(self, feed: FileFeed, result: Result) -> None:
        few = self._few.setdefault(feed, [])
        few.append(result)
        if feed.model.has_series or feed in self._spools or len(few) > _FEW_KEYS:
            if feed not in self._spools:
                self._spools[feed] = Spool()
            while few:
                self._spools[feed].add(prose.row(feed, few.pop(0)))

    def close(self) -> None:
        for i, line in enumerate(self._lines()):
            if i:  # each part starts with an empty line
                print(line)

    def _lines(self) -> Iterator[str]:
        for feed, few in self._few.items():
            for result in few:
                yield from ["", *prose.in_full(feed, result)]
            if spool := self._spools.get(feed):
                yield from ["", prose.title(feed), ""]
                yield from prose.aligned(list(spool.columns), spool.rows)
                spool.close()
