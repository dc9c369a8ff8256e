"""`fitd watch`: live results, as a table or as lines."""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from fitd.cli.arguments import (
    Subparsers,
    add_command,
    add_control,
    add_selection,
    key_arguments,
    open_control,
    positive_integer,
    positive_number,
    selection,
)
from fitd.cli.discovery import End, other_end
from fitd.cli.line_protocol import points
from fitd.cli.text import counted, json_line, warn

if TYPE_CHECKING:
    from fitd_client import Control, Result, Subscriber

_TICK_SECONDS = 0.25


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "watch", "show results as they come")
    add_selection(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print each whole result as a JSON line")
    form.add_argument(
        "--line-protocol", action="store_true", help="print InfluxDB line protocol, for Grafana"
    )
    parser.add_argument("--count", type=positive_integer, metavar="N", help="stop after N results")
    parser.add_argument("--seconds", type=positive_number, metavar="N", help="stop after N seconds")
    parser.add_argument("--connect", metavar="ENDPOINT", help="the daemon's output (default: ask the daemon)")
    add_control(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd_client import Subscriber

    fit, key = selection(args)
    with open_control(args) as control:
        end, answers = _find_output(args, control)
        keys = key_arguments(args, end.server_key)
        with Subscriber(end.connect, bind=end.bind, fit=fit, key=key, **keys) as subscriber:
            if answers:
                subscriber.catch_up(control)
            results = _results(subscriber, args.count or math.inf, args.seconds or math.inf)
            if sys.stdout.isatty() and not (args.json or args.line_protocol):
                from fitd.cli.board import show_board

                show_board(results, subscriber)
            else:
                _print_lines(results, args)
                if subscriber.missed:
                    warn(f"fell behind and missed {counted(subscriber.missed, 'result')}")
    return 0


def _find_output(args: argparse.Namespace, control: "Control") -> tuple[End, bool]:
    """Where results come from, and whether the control socket is known to belong to that daemon."""
    from fitd_client import NoAnswerError, endpoints

    if args.connect:
        return End(connect=args.connect, server_key=args.server_key), bool(args.control)
    try:
        return other_end(control.status()["output"], control.endpoint), True
    except NoAnswerError:
        if control.endpoint:  # a certain daemon was meant
            raise
    warn(f"found no running daemon, so listening on {endpoints.DEFAULT_OUTPUT}")
    return End(connect=endpoints.DEFAULT_OUTPUT, server_key=args.server_key), False


def _results(subscriber: "Subscriber", count: float, seconds: float) -> Iterator["Result | None"]:
    """None stands for a quiet moment, in which a display can redraw."""
    end = time.monotonic() + seconds
    while count and (left := end - time.monotonic()) > 0:
        result = None
        with suppress(TimeoutError):
            result = subscriber.receive(min(left, _TICK_SECONDS))
            count -= 1
        yield result


def _print_lines(results: Iterator["Result | None"], args: argparse.Namespace) -> None:
    from fitd.cli.summary import one_line  # which loads numpy

    for result in filter(None, results):
        if args.line_protocol:  # UTF-8 in any locale
            sys.stdout.buffer.write("".join(f"{point}\n" for point in points(result)).encode())
        else:
            print(json_line(result) if args.json else one_line(result))
        sys.stdout.flush()
