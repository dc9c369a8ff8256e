"""A real `fitd run` on ipc sockets in a temporary folder, driven with bare ZeroMQ and msgpack."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import psutil
import zmq

PATIENCE = 120  # seconds; a first start compiles


def toml(sections):
    def text(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{name} = {text(item)}" for name, item in value.items()) + "}"
        return json.dumps(value)

    tables = (
        [f"[{section}]", *(f"{name} = {text(value)}" for name, value in options.items())]
        for section, options in sections.items()
    )
    return "\n".join(line for table in tables for line in table) + "\n"


def wait_until_ended(processes):
    """Where nothing reaps orphans, a zombie is as good."""
    deadline = time.monotonic() + 20
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()


class LiveDaemon:
    """One input, `test`, that binds `endpoint("in")`: a PULL socket unless `source` says otherwise."""

    flags = ()

    def __init__(self, fits, source=None, sections=None):
        self._scratch = TemporaryDirectory(prefix="fitd-")  # pytest's folders are too long for a socket path
        self.folder = Path(self._scratch.name)
        self.context = zmq.Context()
        self.process = self.input = None
        self.sections = {
            "input.test": {"bind": self.endpoint("in"), "socket": "pull", **(source or {})},
            "output": {"bind": self.endpoint("out")},
            "control": {"bind": self.endpoint("control")},
            "state": {"dir": "state"},
            **{f"fit.{name}": {"stale_after": "1h", **options} for name, options in fits.items()},
            **(sections or {}),
        }
        self.config = self.folder / "fitd.toml"

    def endpoint(self, name):
        return f"ipc://{self.folder}/{name}"

    def connect(self, kind, name):
        socket = self.context.socket(kind)
        socket.linger = socket.sndhwm = socket.rcvhwm = 0
        socket.rcvtimeo = 30_000
        socket.connect(self.endpoint(name))
        return socket

    def start(self):
        self.config.write_text(toml(self.sections))
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-m", "fitd", "run", self.config, *self.flags]
            self.process = subprocess.Popen(command, stderr=log)
        self.control, self.input = self.connect(zmq.REQ, "control"), None
        self.sent = self.counters()["messages"]
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        for socket in filter(None, (self.control, self.input)):
            socket.close()
        return self.process.wait(PATIENCE)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.context.destroy(linger=0)
        self._scratch.cleanup()

    def logs(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def ask(self, op, **arguments):
        self.control.send(msgpack.packb({"op": op, **arguments}))
        deadline = time.monotonic() + PATIENCE
        while not self.control.poll(100):
            assert self.process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline, f"no answer to {op}"
        return msgpack.unpackb(self.control.recv())

    def counters(self):
        return self.ask("status")["counters"]

    def send(self, topic, payload):
        self.send_frames([topic.encode(), payload if isinstance(payload, bytes) else msgpack.packb(payload)])

    def send_frames(self, frames):
        self.input = self.input or self.connect(zmq.PUSH, "in")
        self.input.send_multipart(frames)
        self.sent += 1

    def until(self, condition):
        """Ask for the status until it meets the condition."""
        deadline = time.monotonic() + 30
        while not condition(status := self.ask("status")):
            assert time.monotonic() < deadline, status
        return status

    def settle(self, messages=None):
        """Wait until all that was sent has been counted, and return the status."""
        return self.until(lambda status: status["counters"]["messages"] >= (messages or self.sent))

    def results(self, **choice):
        self.settle()
        return self.ask("get", **choice)["results"]

    def result(self, **choice):
        (result,) = self.results(**choice)
        return result

    def subscribe(self, prefix=""):
        """A subscriber that is sure to get every later result."""
        socket = self.context.socket(zmq.SUB)
        socket.linger, socket.rcvhwm, socket.rcvtimeo = 0, 0, 30_000
        socket.subscribe(prefix)
        with socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
            socket.connect(self.endpoint("out"))
            assert monitor.poll(30_000)
            socket.disable_monitor()
        for _ in range(3):  # the subscription follows the handshake; round trips give it time to land
            self.ask("status")
        return Results(socket)


class Results:
    def __init__(self, socket):
        self.socket = socket

    def next(self):
        self.topic, payload = self.socket.recv_multipart()
        return msgpack.unpackb(payload)

    def until(self, condition):
        """All results up to the first that meets the condition."""
        results = [self.next()]
        while not condition(results[-1]):
            results.append(self.next())
        return results
