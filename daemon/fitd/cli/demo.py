"""`fitd demo`: simulated sensors, the real daemon, and live views in the terminal and the browser."""

import argparse
import math

from fitd.cli.arguments import Subparsers, add_command, positive_number


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "demo", "fit three simulated sensors live, with no set-up")
    parser.add_argument(
        "--seconds", type=positive_number, metavar="N", help="stop N seconds after the daemon is ready"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.cli.demo_run import run_demo

    run_demo(args.seconds or math.inf)
    return 0
