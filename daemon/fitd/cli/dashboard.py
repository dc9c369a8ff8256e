"""`fitd dashboard`: live plots in the browser, and read-only JSON for other pages."""

import argparse
import errno
import re
import socket
from ipaddress import ip_address
from typing import Any

from fitd.cli.arguments import Subparsers, add_command, add_control, key_arguments
from fitd.cli.discovery import other_end
from fitd.cli.text import warn

_PORT = 8556
_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::(\d+))?/?")


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "dashboard", "serve live plots to the browser, and results as JSON")
    parser.add_argument("--port", type=_port, help=f"default: {_PORT}, or any free port if that is busy")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--insecure", action="store_true", help="allow a --host beyond loopback, where anyone can read it"
    )
    parser.add_argument(
        "--allow-origin",
        type=_origin,
        action="append",
        default=[],
        metavar="ORIGIN",
        help="a site whose pages may read it, such as http://localhost:3000; may be repeated",
    )
    add_control(parser, timeout=2)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    import asyncio

    from fitd_client.aio import Control
    from fitd_dashboard.follower import Follower
    from fitd_dashboard.server import serve

    def open_control() -> Control:
        return Control(args.control, timeout=args.timeout, **key_arguments(args, args.server_key))

    def find_output(status: dict[str, Any], control_endpoint: str | None) -> dict[str, Any]:
        end = other_end(status["output"], control_endpoint)
        return {"connect": end.connect, "bind": end.bind, **key_arguments(args, end.server_key)}

    follower = Follower(open_control, find_output, warn)
    with _listen(args.host, args.port, args.insecure) as listener:
        host, port = listener.getsockname()[:2]
        print(f"Dashboard: http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
        asyncio.run(serve(follower, listener, args.host, args.allow_origin))
    return 0


def _listen(host: str, port: int | None, insecure: bool) -> socket.socket:
    try:
        family, _, _, _, (address, *_) = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        if not (insecure or ip_address(address).is_loopback):
            raise ValueError(
                f"--host {host} is beyond loopback, and the dashboard has no login: "
                "add --insecure if all who can reach it may read every result and sample"
            )
        return socket.create_server((address, _PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise OSError(f"cannot listen on {host}: {error.strerror}") from None
        if port is not None:
            raise OSError(f"port {port} is in use: choose another --port") from None
        return _listen(host, 0, insecure)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _origin(text: str) -> str:
    """As a browser spells it."""
    if not (match := _ORIGIN.fullmatch(text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not an origin such as http://localhost:3000")
    scheme, host, port = match.groups()
    is_default = port in (None, "443" if scheme == "https" else "80")
    return f"{scheme}://{host}" if is_default else f"{scheme}://{host}:{port}"
