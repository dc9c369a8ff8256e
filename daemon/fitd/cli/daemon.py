"""`fitd run` and `fitd check`."""

import argparse
from pathlib import Path


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    run = subparsers.add_parser(
        "run", help="run the daemon", description="Run the daemon until a signal stops it."
    )
    run.set_defaults(run=_run)
    check = subparsers.add_parser(
        "check", help="check a config file", description="Check a config, and sum it up."
    )
    check.set_defaults(run=_check)
    for parser in (run, check):
        parser.add_argument("config", type=Path, metavar="CONFIG", help="a TOML file")


def _run(args: argparse.Namespace) -> int:
    from fitd.config import load_config
    from fitd.service import serve

    serve(load_config(args.config))
    return 0


def _check(args: argparse.Namespace) -> int:
    from fitd.config import load_config

    print(load_config(args.config).describe())
    return 0
