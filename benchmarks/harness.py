"""What the benchmarks share."""

import io
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import NamedTuple

import msgpack
import numpy as np
import psutil
import tomli_w

from fitd.cli import main
from fitd_client import Control

_ROUND = 0.015  # seconds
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
def running_daemon(fits, environment=None, flags=()):
    """Yields its folder, its process and a control client, once it is ready."""
    with TemporaryDirectory() as name:
        config = Path(name, "fitd.toml")
        config.write_text(SOCKETS + fits)
        command = [sys.executable, "-m", "fitd", "run", config, *flags]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as run:
            try:
                with Control(f"ipc://{name}/control", timeout=120) as control:
                    control.status()
                    yield name, psutil.Process(run.pid), control
            finally:
                run.terminate()


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def race(ours, theirs, check):
    """The least seconds for a call of each, over two to six rounds in turn. `check` gets their first answers."""
    check(ours(), theirs())
    firsts = [timeit(side, number=1) for side in (ours, theirs)]
    if sum(firsts) < _ROUND:  # a second call may still find things to set up
        firsts = [timeit(side, number=1) for side in (ours, theirs)]
    sides = [(side, max(1, int(_ROUND / first))) for side, first in zip((ours, theirs), firsts, strict=True)]
    rounds = min(5, max(1, int(0.5 / sum(firsts))))
    found = [[timeit(side, number=calls) / calls for side, calls in sides] for _ in range(rounds)]
    return tuple(map(min, zip(firsts, *found, strict=True)))


def run_command(*arguments):
    """What a `fitd` command prints, run in this process."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as errors:
        code = main(list(map(str, arguments)))
    assert code == 0, errors.getvalue()
    return printed.getvalue()


def fit_table(name, options):
    return tomli_w.dumps({"fit": {name: options}})


def unpack_arrays(payload):
    """A map of fields, some of which may be msgpack-numpy arrays."""
    return {
        name: np.frombuffer(field[b"data"], field[b"type"]) if isinstance(field, dict) else field
        for name, field in msgpack.unpackb(payload).items()
    }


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
