import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import psutil

from live import wait_until_ended


def start_demo(folder, *flags):
    return subprocess.Popen(
        [sys.executable, "-m", "fitd", "demo", *flags],
        env={**os.environ, "TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def session_of(process):
    with suppress(ProcessLookupError):
        return os.getsid(process.pid)


def assert_nothing_is_left(demo, folder):
    assert list(folder.iterdir()) == []
    wait_until_ended(process for process in psutil.process_iter() if session_of(process) == demo.pid)


def test_the_fits_find_the_truth(folder):
    with start_demo(folder, "--seconds", "1") as demo:
        estimates = re.findall(r"(\S+) ± (\S+) \(true (\S+)\)", demo.stdout.read())
    assert demo.returncode == 0
    assert len(estimates) >= 7  # two for each of the first fits, and three or four walls
    for value, stderr, true in estimates:
        assert abs(float(value) - float(true)) < 7 * float(stderr)
    assert_nothing_is_left(demo, folder)


def test_it_serves_a_dashboard_and_sigterm_cleans_up(folder):
    with start_demo(folder) as demo:
        address = re.fullmatch(r"Dashboard: (\S+)\n", demo.stdout.readline())[1]
        with build_opener(ProxyHandler({})).open(address + "stream") as stream:
            assert any(b'"key":"thermometer"' in line for line in stream)
        demo.send_signal(signal.SIGTERM)
        demo.communicate()
    assert_nothing_is_left(demo, folder)
