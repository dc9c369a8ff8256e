"""Flags and argument types that several commands share."""

import argparse
import math
import os
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from fitd_client import Control

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(subparsers: Subparsers, name: str, summary: str) -> argparse.ArgumentParser:
    return subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def add_control(parser: argparse.ArgumentParser, timeout: float = 5) -> None:
    parser.add_argument(
        "--control",
        metavar="ENDPOINT",
        help="the daemon's control socket (default: $FITD_CONTROL, else your own daemon, else the service)",
    )
    parser.add_argument(
        "--timeout",
        type=positive_number,
        default=timeout,
        metavar="SECONDS",
        help="how long to wait for the daemon (default: %(default)s)",
    )
    for flag, variable, meaning in (
        ("--secret-key", "FITD_SECRET_KEY", "your .key_secret file, for sockets with keys"),
        ("--server-key", "FITD_SERVER_KEY", "the daemon's .key file, if the socket that you name has keys"),
    ):
        default = os.environ.get(variable) or None
        parser.add_argument(flag, default=default, metavar="FILE", help=f"{meaning} (default: ${variable})")


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", nargs="?", metavar="FIT", help="only this fit (default: all)")
    parser.add_argument("key", nargs="?", metavar="KEY", help="only this key (default: all)")
    parser.add_argument("--fit", dest="fit_flag", metavar="FIT", help="the same as FIT")
    parser.add_argument("--key", dest="key_flag", metavar="KEY", help="the same as KEY, and needs no FIT")


def selection(args: argparse.Namespace) -> tuple[str | None, str | None]:
    """The fit and the key. The empty text is a key too."""
    if None not in (args.fit, args.fit_flag) or None not in (args.key, args.key_flag):
        raise ValueError("give FIT and KEY in that order or as --fit and --key, not both ways")
    return args.fit_flag or args.fit, args.key if args.key_flag is None else args.key_flag


def open_control(args: argparse.Namespace) -> "Control":
    from fitd_client import Control

    return Control(args.control, timeout=args.timeout, **key_arguments(args, args.server_key))


def key_arguments(args: argparse.Namespace, server_key: str | bytes | None) -> dict[str, Any]:
    """A client's keywords for one socket. With no server key it is plain, and the secret key goes unused."""
    if server_key and not args.secret_key:
        raise ValueError("the daemon's socket needs keys: give your .key_secret file with --secret-key")
    return {"secret_key": args.secret_key, "server_key": server_key} if server_key else {}


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
