"""A sinusoid in a 1,000-sample window that slides by 10, against scipy's curve_fit from its last answer."""

import time

import numpy as np
from scipy.optimize import curve_fit

from fitd import Fit
from harness import duration, print_head, print_row

WINDOW, SLIDE, STEPS, ROUNDS = 1000, 10, 100, 5
STOPS = range(WINDOW + SLIDE, WINDOW + SLIDE * STEPS + 1, SLIDE)


def wave(x, amplitude, frequency, phase, offset):
    return amplitude * np.sin(2 * np.pi * frequency * x + phase) + offset


def with_fitd(x, y):
    fit = Fit(model="sinusoid", x="x", y="y", window=WINDOW)
    fit.update({"x": x[:WINDOW], "y": y[:WINDOW]})
    yield fit.result().coef
    for stop in STOPS:
        fit.update({"x": x[stop - SLIDE : stop], "y": y[stop - SLIDE : stop]})
        yield fit.result().coef


def with_scipy(x, y):
    coef = [2.5, 3.7, 0.4, -1]
    for stop in (WINDOW, *STOPS):
        coef, _ = curve_fit(wave, x[stop - WINDOW : stop], y[stop - WINDOW : stop], coef)
        yield coef


def run(fits):
    """The time a step, after the first fit, and the answers."""
    next(fits)
    began = time.perf_counter()
    answers = list(fits)
    return (time.perf_counter() - began) / STEPS, answers


def main():
    x = np.arange(STOPS[-1]) / 100
    y = wave(x, 2.5, 3.7, 0.4, -1) + np.random.default_rng(0).normal(0, 0.25, len(x))
    rounds = [(run(with_fitd(x, y)), run(with_scipy(x, y))) for _ in range(ROUNDS)]
    (ours, found), (theirs, wanted) = (
        min(side, key=lambda each: each[0]) for side in zip(*rounds, strict=True)
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-5)
    print_head("Fit", "fitd", "curve_fit", "Ratio", "Target")
    print_row(
        "sinusoid, 1,000 samples, slid by 10", duration(ours), duration(theirs), f"{theirs / ours:.1f}x", "2x"
    )


if __name__ == "__main__":
    main()
