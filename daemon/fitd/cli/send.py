"""`fitd send`: the rows of a CSV file as messages."""

import argparse
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from fitd.cli.arguments import (
    Subparsers,
    add_command,
    positive_integer,
    positive_number,
)
from fitd.cli.destination import add_destination_flags, find_destination, open_sender
from fitd.cli.read_flags import add_read_flags, read_options
from fitd.cli.text import counted, printable, warn

if TYPE_CHECKING:
    from fitd.files import Cell, CsvTable

_UNITS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LARGEST_SECONDS = 1e11  # anything above is surely a finer unit


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "send", "send the rows of a CSV file to the daemon")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--topic", help="(default: the file's name without its extension)")
    add("--batch", type=positive_integer, default=1, metavar="N", help="rows a message (default: 1)")
    add("--speed", type=positive_number, help="keep the file's own pace, times this (default: flat out)")
    add("--time", metavar="COLUMN", help="the column that sets the pace (default: t)")
    add("--time-unit", choices=_UNITS_A_SECOND, help="of numbers in that column (default: s)")
    add_destination_flags(parser)
    add_read_flags(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.cli.replay import replay
    from fitd.files.recording import is_recording

    return replay(args) if is_recording(args.file) else _send_table(args)


def _send_table(args: argparse.Namespace) -> int:
    from fitd.files import CsvTable

    table = CsvTable(args.file, read_options(args))
    pace = _Pace(table, args) if args.speed or args.time else None
    topic = args.file.stem if args.topic is None else args.topic
    destination = find_destination(args, [topic])
    rows = table.check()
    for note in table.notes():
        warn(note)
    with open_sender(args, destination) as sensor:
        sensor.wait_for_subscriber(topic, args.timeout)
        for batch in _batches(table, args.batch):
            if pace:
                pace.wait_for(batch[-1])
            values = batch[0] if args.batch == 1 else zip(*batch, strict=True)
            sensor.send(topic, dict(zip(table.names, values, strict=True)))
    print(f"sent {counted(rows, 'row')} as topic '{printable(topic)}' on {printable(sensor.endpoints[0])}")
    return 0


def _batches(table: "CsvTable", size: int) -> Iterator[list[list["Cell"]]]:
    rows = table.rows()
    while batch := list(islice(rows, size)):
        yield batch


class _Pace:
    """Holds each row until its time has come, counted from the first row. Any other goes at once."""

    def __init__(self, table: "CsvTable", args: argparse.Namespace) -> None:
        self._name = args.time or "t"
        self._index = table.require(self._name, "--time")
        self._unit = args.time_unit
        self._speed = args.speed or 1
        self._start: tuple[float, float] | None = None  # in the file, and on the clock

    def wait_for(self, row: list["Cell"]) -> None:
        if (cell := row[self._index]) is None or not math.isfinite(seconds := self._seconds(cell)):
            return
        first, began = self._start = self._start or (seconds, time.monotonic())
        time.sleep(max(0.0, began + (seconds - first) / self._speed - time.monotonic()))

    def _seconds(self, cell: float | str) -> float:
        from fitd.files.dates import epoch_seconds

        if isinstance(cell, str):
            try:
                return epoch_seconds(cell)
            except ValueError:
                raise ValueError(f"--time: {cell!r} in {self._name!r} is not a number or a date") from None
        if self._unit is None and _LARGEST_SECONDS < abs(cell) < math.inf:
            raise ValueError(f"--time: {cell} in {self._name!r} is too large for seconds: give --time-unit")
        return cell / _UNITS_A_SECOND[self._unit or "s"]
