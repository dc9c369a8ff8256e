"""100 million samples with peers coming and going, and then more messages than the daemon can take."""

import os
import socket
import time
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import zmq

from fitd_client import Sensor, Subscriber
from harness import duration, print_head, print_row, running_daemon

KEYS, BATCH, ROUNDS, WINDOW = 100, 1000, 50, 3000
TREND = '{{model = "polynomial", degree = 2, y = "y", {more}}}\n'


def soak(rng):
    """Each message repeats one block of y, so the right answer is that of a few blocks."""
    fits = f"fit.sliding = {TREND.format(more=f'window = {WINDOW}')}fit.fading = {TREND.format(more='half_life = 50')}"
    y, sent, sizes = rng.normal(20, 1, BATCH), 0, []
    with running_daemon(fits) as (folder, process, control):
        for _ in range(ROUNDS):
            with Sensor(f"ipc://{folder}/in", socket="push") as sensor, Subscriber(f"ipc://{folder}/out"):
                for _ in range(10**8 // (ROUNDS * KEYS * BATCH)):
                    for key in range(KEYS):
                        sensor.send(f"k{key}", {"t": 1.8e9 + sent + np.arange(BATCH), "y": y})
                    sent += BATCH
                    while control.status()["counters"]["messages"] < sent // BATCH * KEYS:
                        time.sleep(0.001)
            sizes.append(process.memory_info().rss)
        ages, worst = np.arange(1.0 - WINDOW, 1), 0.0
        for result in control.get():
            roots = 2 ** (ages / 100) if result.fit == "fading" else np.ones(WINDOW)
            wanted = np.polynomial.Polynomial.fit(ages, np.tile(y, WINDOW // BATCH), 2, w=roots)(0)
            worst = max(worst, abs(result.value / wanted - 1))
    early, late = np.median(sizes[5:15]), np.median(sizes[-10:])
    print_row(f"Memory after {sent * KEYS:,} samples, over that early on", f"{late / early - 1:+.1%}")
    print_row("Worst error of a value, against numpy", f"{worst:.0e}")


def overload(folder, count=1_500_000):
    """Ten fits a message make the daemon much slower than the sender."""
    fits = f'input.radio.bind = "ipc://{folder}/radio"\n'
    fits += "".join(f"fit.f{i} = {TREND.format(more=f'window = 100, every = {50 + i}')}" for i in range(10))
    settings = {"NOTIFY_SOCKET": f"{folder}/notify", "WATCHDOG_USEC": "2000000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(settings["NOTIFY_SOCKET"])
        with running_daemon(fits, os.environ | settings) as (_, _, control), zmq.Context() as context:
            publisher = context.socket(zmq.XPUB)
            publisher.linger = 0
            publisher.connect(f"ipc://{folder}/radio")
            publisher.recv()
            answers, fed = [], [time.perf_counter()]
            for number in range(count):
                publisher.send(msgpack.packb({"t": number, "y": 1.0, "seq": number}))
                if number % 50_000 == 0:
                    start = time.perf_counter()
                    control.status()
                    answers.append(time.perf_counter() - start)
                    if zmq.select([systemd], [], [], 0)[0] and systemd.recv(99):
                        fed.append(time.perf_counter())
            while control.get("f0")[0].t < count - 1:  # a loss shows only once a later message has come
                publisher.send(msgpack.packb({"t": count, "y": 1.0, "seq": count}))
                count += 1
                time.sleep(0.2)
            counters = control.status()["counters"]
            publisher.close()
    fitted = counters["samples"] // 10
    print_row("Overloaded: sent, over fitted", f"{count / fitted:.1f}x")
    print_row("Neither fitted nor counted as lost", count - fitted - counters["lost"])
    print_row("Slowest answer to `status`", duration(max(answers)))
    print_row("Longest wait for the watchdog, fed each 0.5 s", duration(np.diff(fed).max()))


if __name__ == "__main__":
    print_head("Check", "Measured")
    soak(np.random.default_rng())
    with TemporaryDirectory() as scratch:
        overload(scratch)
