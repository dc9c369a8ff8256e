"""What an open dashboard costs the daemon: its CPU time a message with one, and with no subscriber at all.

Threads stand in for the page, and ask what it asks as often. The daemon has a backlog, so this is its full rate.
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

import numpy as np

from harness import Comparison
from ingest import fed_daemon
from shards import make_messages
from throughput import check

REQUESTS = {"keys": 1.0, "view?fit=0&key=sensor/0": 0.4}  # and the seconds between two


def ask_repeatedly(url, pause, done):
    while not done.wait(pause):
        try:
            with urlopen(url) as response:
                assert json.load(response)["daemon"]["connected"]
        except HTTPError as error:
            if error.code != 404:  # which only means that no sample has come yet
                raise


@contextmanager
def open_dashboard(control):
    command = [sys.executable, "-m", "fitd", "dashboard", "--port", "0", "--control", control.endpoint]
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


def daemon_cost(messages, is_watched):
    with (
        fed_daemon('format = "msgpack"', ['x = "x", y = "y", window = 100']) as (feed, control),
        open_dashboard(control) if is_watched else nullcontext(),
    ):
        seconds = [feed(messages) for _ in range(5)]
        check([control.get("0", "sensor/0")[0].coef])
    return np.mean(seconds[1:])


def compare(rng):
    for keys in (1, 10_000):
        messages = make_messages(keys, 1_000_000, rng)
        rounds = [[daemon_cost(messages, is_watched) for is_watched in (False, True)] for _ in range(2)]
        alone, watched = np.min(rounds, axis=0)
        case = f"a message, with a dashboard open: {keys:,} key{'s' * (keys > 1)}"
        yield Comparison(case, "socket", watched, "fitd without it", alone, 0.9)
