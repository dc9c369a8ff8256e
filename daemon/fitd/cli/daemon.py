"""`fitd run` and `fitd check`."""

import argparse
from contextlib import suppress
from pathlib import Path

from fitd.cli.cluster_flags import add_cluster_flags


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
    add_cluster_flags(run)


def _run(args: argparse.Namespace) -> int:
    from fitd.config import load_config

    config = load_config(args.config)
    if args.workers or args.scheduler:
        from fitd.cluster.front import serve_on_cluster

        serve_on_cluster(config, args.workers, args.scheduler)
    else:
        from fitd.service.daemon import serve

        serve(config)
    return 0


def _check(args: argparse.Namespace) -> int:
    from fitd.cluster.split import describe_split, split
    from fitd.config import load_config
    from fitd.service.part_folders import PartFolders

    config, ties = load_config(args.config), []
    with suppress(PermissionError):  # the state may be a service's own
        ties = PartFolders(config).ledger.ties
    print(config.describe(), describe_split(config, split(config, ties)), sep="\n")
    return 0
