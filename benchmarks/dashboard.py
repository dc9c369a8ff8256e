"""What an open dashboard costs the daemon: its CPU time a message with one, and with no subscriber at all.

Threads stand in for the page, and ask what it asks as often.
"""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from urllib.error import HTTPError
from urllib.request import urlopen

from harness import Comparison, cpu_seconds, running_daemon
from throughput import FIT, MESSAGES, WINDOWS, check, start_sender

REQUESTS = {"keys": 1.0, "view?fit=bench&key=sensor/0": 0.4}  # and the seconds between two


def ask_repeatedly(url, pause, done):
    while not done.wait(pause):
        try:
            with urlopen(url) as response:
                assert json.load(response)["daemon"]["connected"]
        except HTTPError as error:
            if error.code != 404:  # which only means that no sample has come yet
                raise


@contextmanager
def open_dashboard(folder):
    command = [
        sys.executable,
        "-m",
        "fitd",
        "dashboard",
        "--port",
        "0",
        "--control",
        f"ipc://{folder}/control",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url, done = server.stdout.readline().split()[-1], threading.Event()
        try:
            while not json.load(urlopen(url + "fits"))["daemon"]["connected"]:
                time.sleep(0.05)
            with ThreadPoolExecutor() as pool:
                pages = [
                    pool.submit(ask_repeatedly, url + path, pause, done) for path, pause in REQUESTS.items()
                ]
                try:
                    yield
                finally:
                    done.set()
            for page in pages:
                page.result()
        finally:
            server.terminate()


def daemon_cost(rng, keys, is_watched):
    with (
        running_daemon(FIT.format(window=WINDOWS["sliding"])) as (folder, process, control),
        open_dashboard(folder) if is_watched else nullcontext(),
    ):
        start = cpu_seconds(process)
        sender = start_sender(f"ipc://{folder}/in", keys, MESSAGES, rng)
        while control.status()["counters"]["messages"] < MESSAGES:
            time.sleep(0.2)
        seconds = cpu_seconds(process) - start
        sender.kill()
        check([control.get("bench", "sensor/0")[0].coef])
    return seconds / MESSAGES


def compare(rng):
    for keys in (1, 10_000):
        alone, watched = daemon_cost(rng, keys, False), daemon_cost(rng, keys, True)
        case = f"a message, with a dashboard open: {keys:,} key{'s' * (keys > 1)}"
        yield Comparison(case, "socket", watched, "fitd without it", alone, 0.9)
