"""`fitd reload`."""

import argparse

from fitd.cli.arguments import Subparsers, add_command, add_control, open_control

_PATIENCE = 120.0  # seconds; a new model may have to compile


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "reload", "read the config file again")
    add_control(parser, _PATIENCE)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with open_control(args) as control:
        reply = control.request("reload")
    fates = {"kept": "kept their state", "started": "started afresh", "removed": "were removed"}
    print("Reloaded.")
    for fate, words in fates.items():
        if reply[fate]:
            print(f"Fits that {words}: {', '.join(reply[fate])}")
    return 0
