"""`fitd send`: the rows of a CSV file as messages."""

import argparse
import math
import time
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fitd.cli.arguments import (
    Subparsers,
    add_command,
    add_control,
    key_arguments,
    open_control,
    positive_integer,
    positive_number,
)
from fitd.cli.discovery import End, other_end
from fitd.cli.read_flags import add_read_flags, read_options
from fitd.cli.text import counted, printable, warn

if TYPE_CHECKING:
    from fitd.files import Cell, CsvTable

_SENDER_FOR: dict[str, Literal["pub", "push"]] = {"sub": "pub", "pull": "push"}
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
    where = parser.add_mutually_exclusive_group().add_argument
    where("--connect", metavar="ENDPOINT", help="for an input that binds (default: ask the daemon)")
    where("--bind", metavar="ENDPOINT", help="for an input that connects")
    where("--input", metavar="NAME", help="which of the daemon's inputs, if it has several")
    add("--socket", choices=("pub", "push"), help="pub for a sub input (the default), push for a pull input")
    add_control(parser, timeout=30)
    add_read_flags(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.files import CsvTable
    from fitd_client import Sensor

    table = CsvTable(args.file, read_options(args))
    pace = _Pace(table, args) if args.speed or args.time else None
    topic = args.file.stem if args.topic is None else args.topic
    end, socket = _destination(args, topic)
    rows = table.check()
    for note in table.notes():
        warn(note)
    # No `seq`, or the daemon would drop a short file's second sending as duplicates.
    with Sensor(
        end.connect,
        bind=end.bind,
        socket=socket,
        lossless=True,
        sequence=None,
        timeout=args.timeout,
        linger=args.timeout,
        **key_arguments(args, end.server_key),
    ) as sensor:
        try:
            sensor.wait_for_subscriber(topic, args.timeout)
            for batch in _batches(table, args.batch):
                if pace:
                    pace.wait_for(batch[-1])
                values = batch[0] if args.batch == 1 else zip(*batch, strict=True)
                sensor.send(topic, dict(zip(table.names, values, strict=True)))
        except BaseException:
            sensor.close(flush=False)  # Ctrl-C must not wait for a stuck receiver
            raise
        if not sensor.close():
            raise TimeoutError(f"the receiver did not take the last rows within {args.timeout:g} s")
    print(f"sent {counted(rows, 'row')} as topic '{printable(topic)}' on {printable(sensor.endpoints[0])}")
    return 0


def _batches(table: "CsvTable", size: int) -> Iterator[list[list["Cell"]]]:
    rows = table.rows()
    while batch := list(islice(rows, size)):
        yield batch


def _destination(args: argparse.Namespace, topic: str) -> tuple[End, Literal["pub", "push"]]:
    if args.connect or args.bind:
        return End(args.connect, args.bind, args.server_key), args.socket or "pub"
    with open_control(args) as control:
        status = control.status()
    source = _choose_input(status["inputs"], args.input, args.socket)
    _check_topic(topic, status["fits"].values())
    return other_end(source, control.endpoint), _SENDER_FOR[source["socket"]]


def _check_topic(topic: str, fits: Collection[Mapping[str, Any]]) -> None:
    prefixes = sorted({fit["topic"] or "" for fit in fits})
    joined = sorted({name for fit in fits for name in fit["joined_topics"]})
    if not topic.startswith(tuple(prefixes)) and topic not in joined:
        wanted = " or ".join(map(repr, prefixes)) + "".join(f", or is {name!r}" for name in joined)
        raise ValueError(f"no fit takes the topic {topic!r}: give a --topic that starts with {wanted}")


def _choose_input(inputs: Mapping[str, Any], name: str | None, socket: str | None) -> Mapping[str, Any]:
    usable = [
        found
        for found, source in inputs.items()
        if name in (None, found)
        and socket in (None, _SENDER_FOR[source["socket"]])
        and source["format"] == "msgpack"
        and source["framing"] != "space"
    ]
    if len(usable) > 1:
        raise ValueError(f"the daemon has several inputs: choose {' or '.join(usable)} with --input")
    if not usable:
        listed = ", ".join(
            f"{found} ({source['socket']}, {source['format']})" for found, source in inputs.items()
        )
        raise ValueError(
            f"no input{f' named {name!r}' if name else ''} takes msgpack in two frames"
            f"{f' from a {socket} socket' if socket else ''}. The daemon has {listed or 'none'}"
        )
    source: Mapping[str, Any] = inputs[usable[0]]
    return source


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
