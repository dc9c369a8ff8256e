"""What the benchmarks share."""

import subprocess
import sys
import timeit
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from fitd_client import Control

SOCKETS = """
input.bench = {bind = "ipc://in", socket = "pull"}
output.bind = "ipc://out"
control.bind = "ipc://control"
state.dir = "state"
"""


class Comparison(NamedTuple):
    """`ours` and `peer` are seconds for the same unit of work, which `case` names."""

    case: str
    interface: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None  # the least that the ratio should be

    @property
    def ratio(self):
        return self.peer / self.ours


@contextmanager
def running_daemon(fits, environment=None):
    """Yields its folder, its process and a control client, once it is ready."""
    with TemporaryDirectory() as name:
        config = Path(name, "fitd.toml")
        config.write_text(SOCKETS + fits)
        command = [sys.executable, "-m", "fitd", "run", config]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as run:
            try:
                with Control(f"ipc://{name}/control", timeout=120) as control:
                    control.status()
                    yield name, psutil.Process(run.pid), control
            finally:
                run.terminate()


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def best_seconds(action):
    """The least time for a call, of five rounds that each take about 50 ms or one call."""
    action()
    calls = max(1, int(0.05 / timeit.timeit(action, number=1)))
    return min(timeit.repeat(action, number=calls, repeat=5)) / calls


def duration(seconds):
    unit, size = next(
        pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= pair[1]
    )
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
