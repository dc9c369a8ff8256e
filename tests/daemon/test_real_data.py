"""Public data through `fitd send`, the daemon and `fitd watch`."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd

FITD = [sys.executable, "-m", "fitd"]


def watched_after_sending(live, file, rows, results):
    control = ["--control", live.endpoint("control")]
    subprocess.run([*FITD, "send", file, *control], check=True, timeout=60)
    assert live.settle(rows)["counters"]["bad_samples"] == 0
    lines = subprocess.check_output([*FITD, "watch", "--json", "--count", str(results), *control], timeout=60)
    return {result["key"]: result for result in map(json.loads, lines.splitlines())}


def exact_trend(t, y):
    t, y = [Fraction(value) - Fraction(t[-1]) for value in t], list(map(Fraction, y))
    mean_t, mean_y = sum(t) / len(t), sum(y) / len(y)
    slope = sum((a - mean_t) * b for a, b in zip(t, y, strict=True)) / sum((a - mean_t) ** 2 for a in t)
    return [float(mean_y - slope * mean_t), float(slope)]


def test_machine_temperature(daemon, data_dir):
    file = data_dir / "machine_temperature.csv"
    table = pd.read_csv(file, parse_dates=["timestamp"])
    live = daemon({"f": {"model": "polynomial", "time": "timestamp", "y": "value", "window": "60d"}})
    result = watched_after_sending(live, file, len(table), 1)["machine_temperature"]
    t = (table.timestamp - pd.Timestamp(0)).dt.total_seconds()
    kept = t > t.iloc[-1] - 60 * 86400  # reaches back over the step of the clock
    assert (result["n"], result["t"]) == (kept.sum(), t.iloc[-1])
    np.testing.assert_allclose(result["coef"], exact_trend(t[kept].tolist(), table.value[kept]), 1e-13)


def test_imu(daemon, data_dir):
    table = pd.read_csv(data_dir / "imu.csv")
    channels = ["Gyroscope X (deg/s)", "Accelerometer Z (g)"]
    live = daemon({"f": {"model": "polynomial", "time": "Time (s)", "y": channels, "window": "5s"}})
    results = watched_after_sending(live, data_dir / "imu.csv", len(table), 2)
    window = table[table["Time (s)"] > table["Time (s)"].iloc[-1] - 5]
    for channel in channels:
        wanted = exact_trend(window["Time (s)"].tolist(), window[channel])
        np.testing.assert_allclose(results[f"imu/{channel}"]["coef"], wanted, 1e-13)
