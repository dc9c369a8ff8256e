"""Where `fitd send` sends, and a sender that loses nothing on the way."""

import argparse
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from fitd.cli.arguments import add_control, key_arguments, open_control
from fitd.cli.discovery import End, other_end

if TYPE_CHECKING:
    from fitd_client import Sensor

_SENDER_FOR: dict[str, Literal["pub", "push"]] = {"sub": "pub", "pull": "push"}


class Destination(NamedTuple):
    end: End
    socket: Literal["pub", "push"]


def add_destination_flags(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group().add_argument
    where("--connect", metavar="ENDPOINT", help="for an input that binds (default: ask the daemon)")
    where("--bind", metavar="ENDPOINT", help="for an input that connects")
    where("--input", metavar="NAME", help="which of the daemon's inputs, if it has several")
    parser.add_argument(
        "--socket", choices=("pub", "push"), help="pub for a sub input (the default), push for a pull input"
    )
    add_control(parser, timeout=30)


def find_destination(args: argparse.Namespace, topics: Collection[str] = ()) -> Destination:
    """From the flags, or else from the daemon, which must then have a use for each topic."""
    if args.connect or args.bind:
        return Destination(End(args.connect, args.bind, args.server_key), args.socket or "pub")
    with open_control(args) as control:
        status = control.status()
    source = _choose_input(status["inputs"], args.input, args.socket)
    for topic in topics:
        _check_topic(topic, status["fits"].values())
    return Destination(other_end(source, control.endpoint), _SENDER_FOR[source["socket"]])


@contextmanager
def open_sender(args: argparse.Namespace, destination: Destination) -> Iterator["Sensor"]:
    """On leaving, waits until the receiver has taken everything."""
    from fitd_client import Sensor

    end = destination.end
    # No `seq`, or the daemon would drop a short file's second sending as duplicates.
    with Sensor(
        end.connect,
        bind=end.bind,
        socket=destination.socket,
        lossless=True,
        sequence=None,
        timeout=args.timeout,
        linger=args.timeout,
        **key_arguments(args, end.server_key),
    ) as sensor:
        try:
            yield sensor
        except BaseException:
            sensor.close(flush=False)  # Ctrl-C must not wait for a stuck receiver
            raise
        if not sensor.close():
            raise TimeoutError(f"the receiver did not take the last rows within {args.timeout:g} s")


def _check_topic(topic: str, fits: Collection[Mapping[str, Any]]) -> None:
    prefixes = sorted({fit["topic"] or "" for fit in fits})
    joined = sorted({name for fit in fits for name in fit["joined_topics"]})
    if not topic.startswith(tuple(prefixes)) and topic not in joined:
        wanted = " or ".join(map(repr, prefixes)) + "".join(f", or is {name!r}" for name in joined)
        raise ValueError(f"no fit takes the topic {topic!r}: give a --topic that starts with {wanted}")


def _choose_input(inputs: Mapping[str, Any], name: str | None, socket: str | None) -> Mapping[str, Any]:
    usable = [
        found
        for found, source in inputs.items()
        if name in (None, found)
        and socket in (None, _SENDER_FOR[source["socket"]])
        and source["format"] == "msgpack"
        and source["framing"] != "space"
    ]
    if len(usable) > 1:
        raise ValueError(f"the daemon has several inputs: choose {' or '.join(usable)} with --input")
    if not usable:
        listed = ", ".join(
            f"{found} ({source['socket']}, {source['format']})" for found, source in inputs.items()
        )
        raise ValueError(
            f"no input{f' named {name!r}' if name else ''} takes msgpack in two frames"
            f"{f' from a {socket} socket' if socket else ''}. The daemon has {listed or 'none'}"
        )
    source: Mapping[str, Any] = inputs[usable[0]]
    return source
