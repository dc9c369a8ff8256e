"""What an open dashboard costs the daemon: its messages a CPU second with one, and with no subscriber at all.

A thread stands in for the page, and asks what it asks as often. Runs alternate, and the medians are compared.
"""

import argparse
import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from urllib.error import HTTPError
from urllib.request import urlopen

from harness import cpu_seconds, duration, print_head, print_row, running_daemon
from throughput import FIT, WINDOWS, start_sender

REQUESTS = {"keys": 1.0, "view?fit=bench&key=sensor/0": 0.4}  # and the seconds between two


def ask_repeatedly(url, pause, done, waits):
    while not done.wait(pause):
        began = time.perf_counter()
        try:
            with urlopen(url) as response:
                assert json.load(response)["daemon"]["connected"]
        except HTTPError as error:
            if error.code != 404:  # which only means that no sample has come yet
                raise
        else:
            waits.append(time.perf_counter() - began)


@contextmanager
def open_dashboard(folder, waits):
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
                    pool.submit(ask_repeatedly, url + path, pause, done, waits[path])
                    for path, pause in REQUESTS.items()
                ]
                try:
                    yield
                finally:
                    done.set()
            for page in pages:
                page.result()
        finally:
            server.terminate()


def daemon_rate(window, keys, count, waits=None):
    """With a dashboard if there are `waits` to note its answers' times in."""
    with (
        running_daemon(FIT.format(window=window)) as (folder, process, control),
        open_dashboard(folder, waits) if waits else nullcontext(),
    ):
        start = cpu_seconds(process)
        sender = start_sender(f"ipc://{folder}/in", keys, count, time.time_ns())
        while control.status()["counters"]["messages"] < count:
            time.sleep(0.2)
        seconds = cpu_seconds(process) - start
        sender.kill()
    return count / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print_head("Keys", "Window", "Alone", "With a dashboard", "Cost", "The list takes", "A key's view takes")
    for keys in (1, 10_000):
        for name, window in WINDOWS.items():
            waits, run = {path: [] for path in REQUESTS}, (window, keys, args.messages)
            rounds = [(daemon_rate(*run), daemon_rate(*run, waits)) for _ in range(args.rounds)]
            alone, watched = map(statistics.median, zip(*rounds, strict=True))
            rates = (f"{round(rate, -3):,.0f}" for rate in (alone, watched))
            times = (duration(statistics.median(each)) for each in waits.values())
            print_row(f"{keys:,}", name, *rates, f"{1 - watched / alone:.1%}", *times)


if __name__ == "__main__":
    main()
