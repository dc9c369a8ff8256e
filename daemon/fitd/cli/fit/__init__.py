"""`fitd fit`. Its flags come from the models, which load numba, so they are parsed only once it runs."""

import argparse

from fitd.cli.arguments import Subparsers


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "fit", help="fit a table or a recording, with no daemon", add_help=False, prefix_chars="\0"
    )
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.cli.fit.command import run

    return run(args.arguments)
