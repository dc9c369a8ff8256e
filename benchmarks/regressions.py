"""Total least squares on a window that has slid by 10, and a fast fit's rate beside a saturated slow one."""

import time

import numpy as np

import fitd
from fitd_client import Sensor
from harness import best_seconds, duration, print_head, print_row, running_daemon
from throughput import FIT, start_sender

SLOW = """
[fit.slow]
input = "slow"
model = "polynomial"
x = "x"
y = "y"
loss = "l1"
window = 20000
"""


def total_least_squares(rng, samples, inputs):
    table = rng.normal(size=(samples, inputs + 1))
    table[:, -1] = table[:, :-1].sum(axis=1) + 0.1 * table[:, -1]
    names = [*(f"x{i}" for i in range(inputs)), "y"]
    fit = fitd.Fit(model="linear", x=names[:-1], y="y", method="tls", window=samples)
    fit.update(dict(zip(names, table.T, strict=True)))

    def refit():
        smallest = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)[2][-1]
        return -smallest[:-1] / smallest[-1]

    np.testing.assert_allclose(fit.result().coef[1:], refit(), 1e-9)
    ten = dict(zip(names, table[:10].T.copy(), strict=True))
    peer, ours = best_seconds(refit), best_seconds(lambda: (fit.update(ten), fit.result()))
    print_row(f"{samples:,}", inputs, duration(peer), duration(ours), f"{peer / ours:.1f}x")


def fast_rate(rng, saturated, count=3_000_000):
    """Messages a second of wall time."""
    config = (
        'input.slow = {bind = "ipc://slow", socket = "pull"}\n' + FIT.format(window='input = "bench"') + SLOW
    )
    with (
        running_daemon(config) as (folder, _, control),
        Sensor(f"ipc://{folder}/slow", socket="push") as sensor,
    ):
        if saturated:
            sensor.send("a", {"x": rng.normal(size=20_000), "y": rng.normal(size=20_000)})
        sender, counts = start_sender(f"ipc://{folder}/in", 1, count, 1), []
        while not counts or counts[-1][0] < count:
            if saturated:
                sensor.send("a", {"x": rng.normal(size=100), "y": rng.normal(size=100)})
            time.sleep(0.01)
            counts.append((control.status()["fits"]["bench"]["counters"]["samples"], time.perf_counter()))
        sender.kill()
    first, start = next(pair for pair in counts if pair[0])
    return (count - first) / (counts[-1][1] - start)


if __name__ == "__main__":
    rng = np.random.default_rng()
    print_head("Samples", "Inputs", "numpy's SVD", "fitd", "Ratio")
    for samples in (1000, 100_000):
        for inputs in (1, 3, 7):
            total_least_squares(rng, samples, inputs)
    alone, beside = fast_rate(rng, False), fast_rate(rng, True)
    print_head("A fast fit alone", "Beside a saturated slow fit", "Kept")
    print_row(f"{round(alone, -3):,.0f}/s", f"{round(beside, -3):,.0f}/s", f"{beside / alone:.0%}")
