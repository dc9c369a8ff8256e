"""`fitd send` of a table: its rows as messages."""

import argparse
import math
import time
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from fitd.cli.destination import find_destination, open_sender
from fitd.cli.read_flags import read_options
from fitd.cli.text import counted, printable, warn
from fitd.files import Table, open_table
from fitd.files.days import epoch_seconds
from fitd.files.fields import Spec, Used
from fitd.files.source import Array
from fitd.time_units import MAX_PLAIN_SECONDS, PER_SECOND

Fields = Mapping[str, Spec] | None


def send_table(args: argparse.Namespace) -> int:
    table = open_table(args.file, read_options(args))
    fields, pace = _fields(table, args), None
    if args.speed or args.time:
        names = args.time or ["t"]
        pace = _Pace("t" if len(names) > 1 else table.require(names[0], "--time")[0], args)
    topic = Path(args.file.name.removesuffix(".gz")).stem if args.topic is None else args.topic
    destination = find_destination(args, [topic])
    if table.rereadable:  # so that a bad row stops it before anything is sent
        for _ in table.chunks(fields):
            pass
        _warn_of_notes(table)
    size = math.ceil(table.sample_rate / 10) if table.sample_rate and args.batch == 1 else args.batch
    rows, sent, constants = _rows(table, fields), 0, dict(args.set)
    with open_sender(args, destination) as sensor:
        sensor.wait_for_subscriber(topic, args.timeout)
        while batch := list(islice(rows, size)):
            if pace:
                pace.wait_for(batch[-1])
            sensor.send(topic, (batch[0] if size == 1 else _as_columns(batch)) | constants)
            sent += len(batch)
    if not table.rereadable:
        _warn_of_notes(table)
    print(f"sent {counted(sent, 'row')} as topic '{printable(topic)}' on {printable(sensor.endpoints[0])}")
    return 0


def _warn_of_notes(table: Table) -> None:
    for note in table.notes():
        warn(note)


def _fields(table: Table, args: argparse.Namespace) -> Fields:
    """None for all columns as they are."""
    made: dict[str, Spec] = dict(args.gather)
    used = {column for _, span in args.gather for column in table.require(span, "--gather")}
    if args.time and len(args.time) > 1:
        made["t"] = [column for name in args.time for column in table.require(name, "--time")]
    elif args.time or args.speed:
        name = table.require((args.time or ["t"])[0], "--time")[0]
        made |= {name: Used(name, "time")} if table.glance(name)[0] else {}
    return {name: name for name in table.names if name not in used} | made if made else None


def _rows(table: Table, fields: Fields) -> Iterator[dict[str, Any]]:
    for chunk in table.chunks(fields, padded=True):
        for row in zip(*map(_plain, chunk.values()), strict=True):
            yield dict(zip(chunk, row, strict=True))


def _as_columns(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain(*rows))}


def _plain(values: Array) -> list[Any]:
    """Nil where empty, dates as ISO 8601 text, and whole numbers as integers."""
    if values.dtype.kind in "Mf":
        empty = np.isnan(values)
        if values.dtype.kind == "M":
            whole = (empty | (values == values.astype("datetime64[s]"))).all()
            values = np.datetime_as_string(values, "s" if whole else "ns")
        elif (empty | ((values == np.floor(values)) & (np.abs(values) < 2**53))).all():
            values = np.nan_to_num(values).astype(np.int64)
        values = np.where(empty, np.array(None), values)
    elif values.dtype == object and values.ndim == 1:
        return [_plain_number(cell) if isinstance(cell, float) else cell for cell in values]
    cells: list[Any] = values.tolist()
    return cells


def _plain_number(cell: float) -> float | None:
    return None if math.isnan(cell) else int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell


class _Pace:
    """Holds each row until its time has come, counted from the first row. Any other goes at once."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self._name = name
        self._unit = args.time_unit
        self._speed = args.speed or 1
        self._start: tuple[float, float] | None = None  # in the file, and on the clock

    def wait_for(self, row: Mapping[str, Any]) -> None:
        if (cell := row.get(self._name)) is None or not math.isfinite(seconds := self._seconds(cell)):
            return
        first, began = self._start = self._start or (seconds, time.monotonic())
        time.sleep(max(0.0, began + (seconds - first) / self._speed - time.monotonic()))

    def _seconds(self, cell: float | str) -> float:
        if isinstance(cell, str):
            try:
                return epoch_seconds(cell)
            except ValueError:
                raise ValueError(f"--time: {cell!r} in {self._name!r} is not a number or a date") from None
        if self._unit is None and MAX_PLAIN_SECONDS < abs(cell) < math.inf:
            raise ValueError(f"--time: {cell} in {self._name!r} is too large for seconds: give --time-unit")
        return cell / PER_SECOND[self._unit or "s"]
