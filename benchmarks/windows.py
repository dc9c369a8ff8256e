"""Every kind of window, for a quadratic, through every interface."""

from collections import deque
from itertools import count

import numpy as np
from river.linear_model import BayesianLinearRegression

from cases import MODELS, QUADRATIC, RATE, WINDOWS, parabola, quadratic
from drivers import from_file, options_of, over_sockets, replaced, rows
from fitd import Fit
from harness import Comparison, race

SLIDING = MODELS[0]._replace(name="quadratic, sliding")
MESSAGE = next(case for case in WINDOWS if "message" in case.name)  # which needs messages of many rows
BLOCK = 2048  # samples in a timed call, so that it holds the work that `Fit` puts off


def lone_samples(case, rng):
    """River's fit is of all samples so far, whatever the window."""
    columns = parabola(rng, BLOCK)
    pairs, clock = list(zip(columns["x"].tolist(), columns["y"].tolist(), strict=True)), count()
    fit, model = Fit(**options_of(case, BLOCK)), BayesianLinearRegression(alpha=1e-6)

    def ours():
        for x, y in pairs:
            due = fit.update({"t": next(clock) / RATE, "x": x, "y": y})
        return due[0] if due else fit.result()

    def theirs():
        for x, y in pairs:
            model.learn_one({"one": 1.0, "x": x, "square": x * x}, y)
        return model.predict_one({"one": 1.0, "x": 2.0, "square": 4.0})

    def check(result, value):
        case.check(result, case.refit(**columns))
        np.testing.assert_allclose(value, np.polyval(quadratic(**columns)[::-1], 2), 1e-6)

    mine, peer = (seconds / BLOCK for seconds in race(ours, theirs, check))
    return Comparison(f"{case.name}: a lone sample", "`Fit.update`", mine, "river `learn_one`", peer, 2)


def long_windows(rng, method, size, windows):
    """A sample in a full window, against one in a short window. A timed call turns the longest right over."""
    columns = parabola(rng, total := 1_000_000)
    messages = [rows(columns, start, start + size) for start in range(0, total, size)]

    def feeder(window):
        fit = Fit(**QUADRATIC, window=window)
        return lambda: (deque(map(getattr(fit, method), messages), 0), fit.result())[1]

    def check(*results):
        for result in results:
            np.testing.assert_allclose(result.coef, quadratic(**rows(columns, -result.n, None)), 1e-9)

    for window in windows:
        long, short = (seconds / total for seconds in race(feeder(window), feeder(100), check))
        name = f"quadratic, window {window:,}: a sample of {size:,}"
        yield Comparison(name, f"`Fit.{method}`", long, "fitd, window 100", short, 0.9)


def compare(rng):
    yield from (lone_samples(case, rng) for case in [SLIDING, *WINDOWS] if case is not MESSAGE)
    yield from long_windows(rng, "update", 100, [10_000, 1_000_000])
    yield from long_windows(rng, "trace", 10_000, [1_000_000])
    for case in WINDOWS:
        yield from (replaced(case, rng, size) for size in case.sizes)
        if case is not MESSAGE:
            yield from_file(case, rng, case.sizes[-1])
    yield from over_sockets([(case, size) for case in WINDOWS for size in case.sizes], rng)
