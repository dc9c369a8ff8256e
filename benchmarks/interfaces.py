"""What a quadratic fit costs through each interface."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import numpy as np

import fitd
from fitd_client import Sensor, Subscriber
from harness import best_seconds, cpu_seconds, duration, print_head, print_row, running_daemon

QUADRATIC = {"model": "polynomial", "degree": 2, "x": "x", "y": "y"}
FITS = """
fit.curve = {topic = "curve", model = "polynomial", degree = 2, x = "x", y = "y", window = 1000}
fit.edge = {topic = "edge", model = "line", points = ["x", "y"], half_life = "1s", time_unit = "ms"}
"""


def in_process(rng):
    print_head(
        "`Fit`", "`update`, one sample", "and `result`", "`update`, a sample of 100,000", "`trace`, a sample"
    )
    one, many = {"x": 0.5, "y": 0.25}, dict(zip("xy", rng.normal(size=(2, 100_000)), strict=True))
    for window in ({}, {"half_life": 1000}, {"window": 100}, {"window": 1_000_000}):
        fit = fitd.Fit(**QUADRATIC, **window)
        large = best_seconds(lambda fit=fit: (fit.update(many), fit.result())) / 100_000
        traced = best_seconds(lambda fit=fit: fit.trace(many)) / 100_000
        single = best_seconds(lambda fit=fit: fit.update(one))
        fit.update(many)
        read = best_seconds(lambda fit=fit: (fit.update({"x": rng.random(), "y": 0.25}), fit.result()))
        name = "".join(f"`{option} = {value}`" for option, value in window.items()) or "all so far"
        print_row(name, *map(duration, (single, read, large, traced)))


def round_trips(folder, rng, samples):
    with Sensor(f"ipc://{folder}/in", socket="push") as sensor, Subscriber(f"ipc://{folder}/out") as results:
        time.sleep(0.5)
        times = []
        for _ in range(2000):
            x = rng.random(samples) if samples > 1 else rng.random()
            start = time.perf_counter()
            sensor.send("curve", {"x": x, "y": x})
            results.receive(timeout=10)
            times.append(time.perf_counter() - start)
    return duration(np.median(times))


def through_the_daemon(rng):
    print_head("The daemon", "Takes")
    with TemporaryDirectory() as cache:
        for name in ("First start, compiling", "Later start"):
            start = time.perf_counter()
            with running_daemon(FITS, os.environ | {"NUMBA_CACHE_DIR": cache}):
                print_row(name, duration(time.perf_counter() - start))
    with running_daemon(FITS) as (folder, process, control):
        print_row("`Sensor.send` to a `Subscriber`'s result, one sample", round_trips(folder, rng, 1))
        print_row("The same, 1,000 packed samples", round_trips(folder, rng, 1000))
        print_row("`Control.get`", duration(best_seconds(control.get)))
        command = [sys.executable, "-m", "fitd"]
        flags = ["--control", f"ipc://{folder}/control"]
        status = best_seconds(
            lambda: subprocess.run([*command, "status", *flags], check=True, capture_output=True)
        )
        print_row("`fitd status`", duration(status))
        np.savetxt(f"{folder}/curve.csv", rng.random((200_000, 2)), "%.6f", ",", header="x,y", comments="")
        start = time.perf_counter()
        subprocess.run([*command, "send", f"{folder}/curve.csv", *flags], check=True, capture_output=True)
        print_row("`fitd send`, a row of 200,000", duration((time.perf_counter() - start) / 200_000))
        start = cpu_seconds(process)
        time.sleep(10)
        print_row("CPU time in 10 idle seconds", f"{(cpu_seconds(process) - start) * 1000:.0f} ms")


if __name__ == "__main__":
    in_process(np.random.default_rng())
    through_the_daemon(np.random.default_rng())
