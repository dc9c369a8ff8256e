"""A real `fitd dashboard`, and a daemon with a fit of every model for it to show."""

import json
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

EPOCH = 1_800_000_000
OTHER_SITE = "http://panel.example:3000"
MARKUP = "<img src=x onerror=alert(1)><a href='/x'>&amp;</a>%{y}"
FITS = {
    "polynomial": {"model": "polynomial", "degree": 2, "y": "temp", "window": 300},
    "linear": {"model": "linear", "x": ["u", "v"], "y": "flow", "window": 300},
    "harmonic": {"model": "harmonic", "y": "level", "period": 60, "harmonics": 2, "degree": 1, "window": 300},
    "sinusoid": {"model": "sinusoid", "x": "x", "y": "volts", "window": 300},
    "formula": {
        "model": "formula",
        "formula": "a*exp(-x/tau)",
        "start": {"a": 1, "tau": 2},
        "y": "counts",
        "window": 300,
    },
    "spline": {"model": "spline", "y": "level", "window": 300},
    "line": {"model": "line", "points": "p2", "window": 300},
    "line3": {"model": "line", "points": "p3", "window": 300},
    "plane": {"model": "plane", "points": "floor", "window": 300},
    "edges": {"model": "edges", "points": "walls"},
}
FITS = {name: {"topic": "rig", **options} for name, options in FITS.items()}


def rig_message(step, rng):
    """50 rows for all of FITS."""

    def noisy(values, size):
        return (values + rng.normal(0, size, np.shape(values))).tolist()

    t = 50 * step + np.arange(50.0)
    x, u, v = t / 50, np.sin(t / 20), np.cos(t / 7)
    s, r = rng.uniform(-1, 1, (2, 50))
    side = np.linspace(0, 1, 100)
    walls = np.concatenate(
        [np.c_[4 * side, 0 * side + 3], np.c_[0 * side + 4, 3 * side], np.c_[4 * side, -side / 2]]
    )
    return {
        "t": (EPOCH + t).tolist(),
        "x": x.tolist(),
        "u": u.tolist(),
        "v": v.tolist(),
        "temp": noisy(20 + 3 * x - 0.3 * x**2, 0.4),
        "flow": noisy(1 + 2 * u - v, 0.2),
        "level": noisy(5 + x / 4 + np.sin(2 * np.pi * t / 60), 0.2),
        "volts": noisy(3 * np.sin(5 * x), 0.3),
        "counts": noisy(9 * np.exp(-x / 2), 0.2),
        "p2": noisy(np.c_[s, 2 + s / 2], 0.02),
        "p3": noisy(np.c_[s, 2 + s / 2, 1 - s], 0.03),
        "floor": noisy(np.c_[s, r, 1 + 0.3 * s], 0.02),
        "walls": noisy(walls, 0.01),
    }


def feed_rig(daemon, steps):
    rng = np.random.default_rng(1)
    for step in steps:
        daemon.send("rig", rig_message(step, rng))
    daemon.settle()


class LiveDashboard:
    def __init__(self, control, *flags, port=0):
        self._command = [sys.executable, "-m", "fitd", "dashboard", "--control", control, *flags]
        self.port = port
        self.start()

    def start(self):
        """Again on the same port, after a stop."""
        self.process = subprocess.Popen(
            [*self._command, "--port", str(self.port)], stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.rstrip("/").rpartition(":")[2])

    def stop(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(20)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def open(self, path, headers=None, method="GET", **parameters):
        """The response, whatever its status."""
        request = Request(f"{self.url}{path}?{urlencode(parameters)}", headers=headers or {}, method=method)
        try:
            return build_opener(ProxyHandler({})).open(request, timeout=30)
        except HTTPError as response:
            return response

    def get(self, path, **parameters):
        with self.open(path, **parameters) as response:
            return strict_json(response.read())

    def until(self, condition, path, **parameters):
        deadline = time.monotonic() + 30
        while not condition(answer := self.get(path, **parameters)):
            assert time.monotonic() < deadline, answer
            time.sleep(0.02)
        return answer


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)
