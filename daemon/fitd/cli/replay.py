"""`fitd send` of a recording: its messages as they were, each stating when it first arrived."""

import argparse
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from fitd.cli.arguments import open_control
from fitd.cli.destination import Destination, find_destination, open_sender
from fitd.cli.discovery import other_end
from fitd.cli.text import counted, printable, warn
from fitd.files.recording import DECODING, Message, Recording
from fitd_client import Control, Sensor
from fitd_client.wire import with_arrival

_FOR_TABLES = ("topic", "time", "time_unit")
_SUBSCRIBING_SECONDS = 0.5  # from a receiver's first subscription, by when it has made them all


def replay(args: argparse.Namespace) -> int:
    for name in [name for name in _FOR_TABLES if getattr(args, name) is not None] + ["batch"] * (
        args.batch != 1
    ):
        raise ValueError(f"--{name.replace('_', '-')}: is for tables; a recording is sent as it was received")
    recording = Recording(args.file)
    counts = Counter(message.input for message in recording)  # damage stops it before anything is sent
    for note in recording.notes():
        warn(note)
    if not counts:
        raise ValueError(f"{args.file} holds no messages")
    with ExitStack() as stack:
        control = stack.enter_context(open_control(args))
        targets, destinations = _destinations(args, recording, list(counts), control)
        outlets = {
            name: _Outlet(name, stack.enter_context(open_sender(args, place)), place, args.timeout)
            for name, place in destinations.items()
        }
        order = _Order(control, args.timeout) if len(outlets) > 1 else None
        pace = _Pace(args.speed) if args.speed else None
        for _, message in zip(range(counts.total()), recording, strict=False):  # it may have grown since
            outlet = outlets[targets[message.input]]
            if pace:
                pace.wait_for(message)
            if order:
                order.wait_for_turn(outlet)
            outlet.send(message)
    sent = sum(outlet.sent for outlet in outlets.values())
    if unwanted := counts.total() - sent:
        topics = ", ".join(sorted({repr(topic) for each in outlets.values() for topic in each.unwanted}))
        warn(f"left out {counted(unwanted, 'message')} on topics that no receiver takes, such as {topics}")
    endpoints = ", ".join(outlet.sensor.endpoints[0] for outlet in outlets.values())
    print(f"sent {counted(sent, 'message')} on {printable(endpoints)}")
    return 0 if sent else 1


def _destinations(
    args: argparse.Namespace, recording: Recording, names: list[str], control: Control
) -> tuple[dict[str, str], dict[str, Destination]]:
    """The name of each recorded input's target, and where each target is."""
    if args.connect or args.bind:
        return dict.fromkeys(names, ""), {"": find_destination(args)}
    inputs = control.status()["inputs"]
    only = args.input or (next(iter(inputs)) if len(inputs) == 1 else None)
    targets, destinations = {name: only or name for name in names}, {}
    for name, target in targets.items():
        if (source := inputs.get(target)) is None:
            raise ValueError(f"the daemon has no input {target!r}: choose {' or '.join(inputs)} with --input")
        _check_decoding(recording.inputs[name], target, source)
        end = other_end(source, control.endpoint)
        destinations[target] = Destination(end, "push" if source["socket"] == "pull" else "pub")
    return targets, destinations


def _check_decoding(recorded: Mapping[str, Any], name: str, source: Mapping[str, Any]) -> None:
    for option in DECODING:
        if option in recorded and option != "sequence" and recorded[option] != source.get(option):
            raise ValueError(
                f"the messages were recorded with {option} = {recorded[option]!r}, but input {name!r} has "
                f"{source.get(option)!r}: change that, or name its endpoint to send them anyway"
            )


class _Outlet:
    """Waits for a receiver, but not for it to take every topic."""

    def __init__(self, name: str, sensor: Sensor, destination: Destination, timeout: float) -> None:
        self.name, self.sensor, self._timeout = name, sensor, timeout
        self.sent = 0
        self.unwanted: set[str] = set()  # a few of the topics
        self._is_filtered = destination.socket == "pub"
        self._await_receiver()

    def send(self, message: Message) -> None:
        if not self._is_filtered or self._is_wanted(message.frames[0]):
            self.sensor.send_frames(with_arrival(message.frames, message.arrival_ns))
            self.sent += 1
        elif len(self.unwanted) < 5:
            self.unwanted.add(message.topic_and_payload()[0][:40].decode(errors="replace"))

    def _await_receiver(self) -> None:
        self.sensor.wait_for_subscriber(None, self._timeout)
        self._settled = time.monotonic() + _SUBSCRIBING_SECONDS

    def _is_wanted(self, topic: bytes) -> bool:
        while not self._has_subscriber(topic, max(0.0, self._settled - time.monotonic())):
            if self._has_subscriber(None, 0):
                return False
            self._await_receiver()
        return True

    def _has_subscriber(self, topic: bytes | None, timeout: float) -> bool:
        try:
            self.sensor.wait_for_subscriber(topic, timeout)
        except TimeoutError:
            return False
        return True


class _Order:
    """Sockets overtake each other, and a join would notice. So each waits until the last has been read."""

    def __init__(self, control: Control, timeout: float) -> None:
        self._control, self._timeout = control, timeout
        self._before = self._counts()
        self._last: _Outlet | None = None

    def wait_for_turn(self, outlet: _Outlet) -> None:
        last, self._last = self._last, outlet
        end = time.monotonic() + self._timeout
        while last and last is not outlet and self._counts()[last.name] < self._before[last.name] + last.sent:
            if time.monotonic() > end:
                raise TimeoutError(
                    f"input {last.name!r} did not take its messages within {self._timeout:g} s"
                )

    def _counts(self) -> dict[str, int]:
        return {name: each["counters"]["messages"] for name, each in self._control.status()["inputs"].items()}


class _Pace:
    """Keeps the gaps between messages. Where the clock stepped back, there is none."""

    def __init__(self, speed: float) -> None:
        self._speed, self._due = speed, time.monotonic()
        self._last: int | None = None

    def wait_for(self, message: Message) -> None:
        if self._last is not None:
            self._due += max(0, message.arrival_ns - self._last) / 1e9 / self._speed
        self._last = message.arrival_ns
        if (wait := self._due - time.monotonic()) > 0:
            time.sleep(wait)
