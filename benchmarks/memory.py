"""Resident memory above an idle daemon, for many keys and for sliding windows."""

import time

import numpy as np

from fitd_client import Sensor
from harness import print_head, print_row, running_daemon

FIT = 'state.enabled = false\nfit.f = {{model = "polynomial", degree = 2, y = "y", {window}}}\n'
RAW_SAMPLE = 16  # bytes of t and y


def growth(window, keys, batch, rounds):
    with running_daemon(FIT.format(window=window)) as (folder, process, control):
        idle, rng = process.memory_info().rss, np.random.default_rng()
        with Sensor(f"ipc://{folder}/in", socket="push", sequence=None) as sensor:
            for turn in range(rounds):
                message = {"t": np.arange(turn * batch, (turn + 1) * batch, 1.0), "y": rng.normal(size=batch)}
                for key in range(keys):
                    sensor.send(f"sensor/{key}", message)
                while control.status()["counters"]["messages"] < (turn + 1) * keys:
                    time.sleep(0.01)
        time.sleep(2.5)  # for the last results, and for memory to be given back
        return process.memory_info().rss - idle


if __name__ == "__main__":
    print_head("Keys", "Window", "Memory", "Times the raw samples")
    print_row("100,000", "forgetting", f"{growth('forgetting = 0.99', 100_000, 5, 3) / 1e6:.0f} MB", "")
    for keys, samples in ((1, 5_000_000), (1000, 5000), (20_000, 100)):
        used = growth(
            f"window = {samples}", keys, min(samples // 10, 50_000), 25 * max(samples // 500_000, 1)
        )
        print_row(
            f"{keys:,}",
            f"{samples:,}",
            f"{used / 1e6:.0f} MB",
            f"{used / (keys * samples * RAW_SAMPLE):.1f}x",
        )
