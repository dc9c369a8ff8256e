"""The flags that move a command's work to a Dask cluster."""

import argparse

from fitd.cli.arguments import positive_integer


def add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on several cores or machines", "These need the extra `fitd[cluster]`.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--workers", type=positive_integer, metavar="N", help="start this many worker processes here")
    add("--scheduler", metavar="ADDRESS", help="use the Dask cluster there, with Dask's own TLS settings")
