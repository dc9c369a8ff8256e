"""Run the demo's daemon, feed it, and show its results beside the truth."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fitd.cli.board import status_text
from fitd.cli.demo_scene import FITS, TITLES, Scene, nearest_wall, truth
from fitd.cli.text import estimate
from fitd_client import Control, NoAnswerError, Result, Sensor, Subscriber
from fitd_client.parameters import parameters

_STEP_SECONDS = 0.1
_STEPS_A_PLAIN_LINE = 10
_STOP_SECONDS = 5

Latest = dict[str, Result]  # by fit


def run_demo(seconds: float) -> None:
    print("Starting the daemon. The first start compiles for several seconds.", file=sys.stderr)
    with (
        _clean_exit_on_signals(),
        TemporaryDirectory(prefix="fitd-demo-") as name,
        _Daemon(Path(name)) as daemon,
        _dashboard(daemon.endpoint("control")) as address_line,
    ):
        daemon.wait_until_ready()
        steps = _simulate(daemon, seconds)
        if sys.stdout.isatty():
            _show_live(steps, daemon.endpoint("control"), address_line)
        else:
            print(address_line, flush=True)
            _show_lines(steps)


@contextmanager
def _clean_exit_on_signals() -> Iterator[None]:
    """By default these would end the process at once, and leave the daemon and its folder."""
    numbers = (signal.SIGTERM, signal.SIGHUP)
    previous = [signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def _stop(process: "subprocess.Popen[Any]") -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        process.kill()
        process.wait()


@contextmanager
def _dashboard(control: str) -> Iterator[str]:
    """Yields the line that gives its address, or that says why there is none."""
    command = [sys.executable, "-m", "fitd", "dashboard", "--control", control]
    with subprocess.Popen(
        command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True, env=_without_keys()
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().rstrip()
        finally:
            _stop(process)


def _without_keys() -> dict[str, str]:
    """The user's key for another daemon would be tried on the demo's plain sockets."""
    return {name: value for name, value in os.environ.items() if name != "FITD_SERVER_KEY"}


class _Daemon:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log = folder / "log"

    def endpoint(self, name: str) -> str:
        return f"ipc://{self._folder / name}"

    def __enter__(self) -> "_Daemon":
        sections = {"input.demo": "in", "output": "out", "control": "control"}
        sockets = "".join(
            f"[{section}]\nbind = {json.dumps(self.endpoint(name), ensure_ascii=False)}\n"
            for section, name in sections.items()
        )
        config = self._folder / "fitd.toml"
        config.write_text(f"{sockets}[state]\nenabled = false\n{FITS}", encoding="utf-8")
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "fitd", "run", str(config)]
            self._process = subprocess.Popen(command, cwd=self._folder, stdin=DEVNULL, stdout=log, stderr=log)
        return self

    def __exit__(self, *error: object) -> None:
        _stop(self._process)

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise ChildProcessError(
                f"the demo's daemon stopped:\n{self._log.read_text(errors='replace')[-2000:]}"
            )

    def wait_until_ready(self) -> None:
        with Control(self.endpoint("control"), timeout=0.5) as control:
            while True:
                self.check_alive()
                with suppress(NoAnswerError):
                    control.status()
                    return


def _simulate(daemon: _Daemon, seconds: float) -> Iterator[Latest]:
    """Send one step's samples, then gather results until the next is due."""
    scene = Scene()
    latest: Latest = {}
    with Subscriber(daemon.endpoint("out")) as subscriber, Sensor(daemon.endpoint("in"), linger=0) as sensor:
        sensor.wait_for_subscriber(timeout=_STOP_SECONDS)
        began, step = time.monotonic(), 0
        while (t := step * _STEP_SECONDS) < seconds:
            step += 1
            for topic, payload in scene.messages(t, step * _STEP_SECONDS).items():
                sensor.send(topic, payload)
            with suppress(TimeoutError):
                while True:
                    result = subscriber.receive(max(0.0, began + step * _STEP_SECONDS - time.monotonic()))
                    latest[result.fit] = result
            daemon.check_alive()
            yield latest


def _estimates(result: Result) -> Iterator[tuple[str, float | None, float | None, float]]:
    """Names, values, standard errors and true values."""
    for line in result.get("lines") or ():
        name, true = nearest_wall(line["normal"], line["d"])
        yield f"{name} #{line['id']} {line['state']}", abs(line["d"]), math.sqrt(line["cov"][1][1]), true
    for (name, true), (_, value, stderr) in zip(
        truth(result.fit, result.t).items(), parameters(result), strict=False
    ):
        yield name, value, stderr, true


def _comparisons(result: Result) -> Iterator[tuple[str, str, str, str]]:
    """Each parameter's name, estimate, true value, and their difference in standard errors."""
    for name, value, stderr, true in _estimates(result):
        off = f"{(value - true) / stderr:+.1f} σ" if value is not None and stderr else ""
        yield name, estimate(value, stderr), f"{true:.4f}", off


def _show_lines(steps: Iterator[Latest]) -> None:
    unprinted: Latest = {}
    for step, latest in enumerate(steps, start=1):
        unprinted = latest
        if step % _STEPS_A_PLAIN_LINE == 0:
            _print_lines(latest)
            unprinted = {}
    _print_lines(unprinted)


def _print_lines(latest: Latest) -> None:
    for fit, result in sorted(latest.items()):
        parts = [f"{name} {fitted} (true {true})" for name, fitted, true, _ in _comparisons(result)]
        print(f"t={result.t:.1f}", fit, result.status, *parts, sep="  ", flush=True)


def _show_live(steps: Iterator[Latest], control: str, address_line: str) -> None:
    footer = Text(
        "± is one standard error, so a fit is within 2 σ of the truth 19 times in 20.\n"
        f"Ctrl-C ends the demo. Meanwhile, try in another terminal:\n  fitd status --control {control}",
        "dim",
    )
    with Live(console=Console(), auto_refresh=False) as live:
        for latest in steps:
            panels = [part for fit in sorted(latest) for part in _panel(latest[fit])]
            live.update(Group(Text(f"\n{address_line}\n", "bold cyan"), *panels, footer), refresh=True)


def _panel(result: Result) -> list[RenderableType]:
    table = Table(box=None, header_style="dim")
    table.add_column(Text.assemble(status_text(result), f", n = {result.n}"), width=22)
    for heading, width in (("fitted", 22), ("true", 10), ("off by", 8)):
        table.add_column(heading, width=width, justify="right")
    for row in _comparisons(result):
        table.add_row(*map(Text, row))
    return [Text(TITLES[result.fit], "bold"), table, Text()]
