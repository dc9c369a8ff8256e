"""The `fitd` command. Each module adds its commands, and imports what is slow only when one runs."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from fitd.cli import daemon, dashboard, demo, fit, keygen, operations, record, reload, send, status, watch
from fitd.cli.text import warn


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # imports and batches of messages make many objects, and little garbage
    atexit.register(gc.freeze)  # collecting numba's objects on the way out would take 0.2 s
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII locale has no ±
    try:
        args = _parser().parse_args(argv)
        code: int = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes again at exit, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError) as error:
        warn(_explain(error))
        return 1
    return code


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fitd",
        description="Live least-squares fits of ZeroMQ sensor streams.",
        epilog="New here? Try `fitd demo`.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (demo, daemon, fit, send, record, watch, dashboard, status, operations, reload, keygen):
        module.add_parser(subparsers)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"fitd {version('fitd')}")
        parser.exit()


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
