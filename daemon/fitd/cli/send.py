"""`fitd send`: a table's rows, or a recording, as messages."""

import argparse
from pathlib import Path

from fitd.cli.arguments import Subparsers, add_command, positive_integer, positive_number
from fitd.cli.destination import add_destination_flags
from fitd.cli.read_flags import add_read_flags


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "send", "send a table or a recording to the daemon")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="or - for standard input")
    add("--topic", help="(default: the file's name without its extension)")
    add(
        "--batch",
        type=positive_integer,
        default=1,
        metavar="N",
        help="rows a message (default: 1, or 0.1 s of a WAV)",
    )
    add("--speed", type=positive_number, help="keep the file's own pace, times this (default: flat out)")
    add("--time", action="append", metavar="COLUMN", help="sets the pace (default: t); several join into t")
    add("--time-unit", choices=("s", "ms", "us", "ns"), help="of numbers in that column (default: s)")
    add(
        "--gather", type=_named, action="append", default=[], metavar="NAME=A..B", help="columns as one field"
    )
    add("--set", type=_named_number, action="append", default=[], metavar="NAME=NUMBER", help="a fixed field")
    add_destination_flags(parser)
    add_read_flags(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.cli.replay import replay
    from fitd.cli.send_table import send_table
    from fitd.files.recording import is_recording

    return replay(args) if is_recording(args.file) else send_table(args)


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _named_number(text: str) -> tuple[str, float]:
    name, value = _named(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number") from None
