"""`fitd record`: a stream into a recording."""

import argparse
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fitd.cli.arguments import (
    Subparsers,
    add_command,
    add_control,
    key_arguments,
    open_control,
    positive_integer,
    positive_number,
)
from fitd.cli.text import counted, printable, warn

Inputs = dict[str, Mapping[str, Any]]  # by name, as in the daemon's status


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "record", "save what the sensors send, to fit or send later")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--topic", action="append", metavar="PREFIX", help="only topics that start so; may be repeated")
    add("--seconds", type=positive_number, metavar="N", help="stop after N seconds (default: at Ctrl-C)")
    add("--count", type=positive_integer, metavar="N", help="stop after N messages")
    add("--force", action="store_true", help="replace FILE if it exists")
    where = parser.add_mutually_exclusive_group().add_argument
    for flag, meaning in (
        ("--connect", "a sender that binds (default: where the daemon's inputs connect)"),
        ("--bind", "where senders connect"),
    ):
        where(flag, action="append", metavar="ENDPOINT", help=f"{meaning}; may be repeated")
    where("--input", metavar="NAME", help="only this one of the daemon's inputs")
    add("--socket", choices=("sub", "pull"), help="for an endpoint that you name (default: sub)")
    add("--insecure", action="store_true", help="let --bind listen beyond this machine with no keys")
    add_control(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from fitd.cli.listening import listen, open_link, stop_requests
    from fitd.files.recording import DECODING, Recorder

    if args.file.exists() and not args.force:
        raise ValueError(f"{args.file} exists: choose another name, or replace it with --force")
    is_named = args.connect or args.bind
    inputs = _from_flags(args) if is_named else _from_daemon(args)
    keys = key_arguments(args, args.server_key if is_named else None)
    prefixes = tuple(topic.encode() for topic in args.topic or [""])
    header = {name: {o: each[o] for o in DECODING if each.get(o)} for name, each in inputs.items()}
    count = 0
    with ExitStack() as stack:
        stops = stack.enter_context(stop_requests())
        links = {name: stack.enter_context(open_link(each, prefixes, keys)) for name, each in inputs.items()}
        file = stack.enter_context(args.file.open("wb" if args.force else "xb"))
        try:
            with file:
                recorder = Recorder(file, header)
                warn(f"recording {', '.join(map(str, links.values()))} into {args.file}; Ctrl-C ends it")
                for burst in listen(links, prefixes, args.seconds, args.count, stops):
                    for message in burst:
                        recorder.add(message)
                    file.flush()
                    count += len(burst)
                recorder.finish()
        except OSError as error:
            if error.errno is None:  # a socket's, which explains itself
                raise
            kept = f"; its first {counted(count, 'message')} can be read" if count else ""
            raise OSError(f"can't write {args.file}: {error.strerror}{kept}") from None
        for link in [] if count else links.values():
            link.check_keys(giving_up=True)
    print(f"recorded {counted(count, 'message')} in {printable(args.file)}")
    if not count:
        warn("nothing came: is a sender running there, with that kind of socket and those topics?")
    return 0


def _from_flags(args: argparse.Namespace) -> Inputs:
    from fitd.socket_options import TCP, is_loopback

    for endpoint in [] if args.insecure or args.server_key else args.bind or []:
        if (tcp := TCP.fullmatch(endpoint.replace(":*", ":0"))) and not is_loopback(tcp[1]):
            raise ValueError(f"--bind: {endpoint} is open to other machines; use 127.0.0.1, or --insecure")
    return {"input": {"connect": args.connect, "bind": args.bind, "socket": args.socket or "sub"}}


def _from_daemon(args: argparse.Namespace) -> Inputs:
    from fitd_client import NoAnswerError

    if args.socket:
        raise ValueError("--socket: applies only with --connect or --bind")
    try:
        with open_control(args) as control:
            inputs: Inputs = control.status()["inputs"]
    except NoAnswerError as error:
        raise ValueError(f"{error}. To record with no daemon, give --connect or --bind") from None
    if args.input:
        if args.input not in inputs:
            raise ValueError(f"the daemon has no input {args.input!r}, only {', '.join(inputs)}")
        inputs = {args.input: inputs[args.input]}
    obstacles = {
        name: f"can't record input {name!r}: {why}" for name in inputs if (why := _obstacle(inputs[name]))
    }
    if len(obstacles) == len(inputs):
        raise ValueError("\n".join(obstacles.values()))
    for obstacle in obstacles.values():
        warn(obstacle)
    return {name: each for name, each in inputs.items() if name not in obstacles}


def _obstacle(source: Mapping[str, Any]) -> str | None:
    """Why a second listener can't have the same messages as this input."""
    if source["socket"] == "pull":
        side = "bind" if source["bind"] else "connect"
        return (
            "a push socket gives each message to one receiver, so the daemon would lose what is recorded. "
            f"Stop the daemon, and record in its place with --socket pull --{side} {source[side][0]}"
        )
    if source["bind"]:
        return (
            "its senders connect to the daemon, so only the daemon hears them. Have them connect to a "
            f"second endpoint too, and give that with --bind; or stop the daemon, and --bind {source['bind'][0]}"
        )
    if source.get("curve"):
        return (
            f"it has keys. Give --connect {source['connect'][0]}, --secret-key, and the sender's --server-key"
        )
    return None
