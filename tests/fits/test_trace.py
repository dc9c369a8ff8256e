"""A trace follows most rows in float64. Each must match the exact solve of its own window."""

import numpy as np
import pytest

from fitd import Fit
from fitd.fits.tracing import Tracer

ROWS = 900
MODELS = {
    "mean": {"model": "polynomial", "degree": 0},
    "trend": {"model": "polynomial", "degree": 3},
    "far": {"model": "polynomial", "degree": 2, "x": "far"},
    "legendre": {"model": "polynomial", "degree": 3, "x": "a", "basis": "legendre"},
    "origin": {"model": "linear", "x": ["a", "b"], "intercept": False},
    "collinear": {"model": "linear", "x": ["a", "nearly_a"]},
    "wide": {"model": "linear", "x": [f"sin({i}*a + b)" for i in range(1, 10)]},
}
WINDOWS = {
    "all": {},
    "samples": {"window": 70},
    "few": {"window": 12, "every": 5},
    "seconds": {"window": "9s"},
    "tumbling": {"window": "30s", "tumbling": True},
    "half-life": {"half_life": 20},
    "half-life by time": {"half_life": "4s", "every": 50},
}


def stream(seed, troubled):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, ROWS))
    t, w = 1.8e9 + rng.uniform(0.05, 0.15, ROWS).cumsum(), rng.uniform(0.5, 2, ROWS)
    y = 2 + a - b + 0.1 * noise

    def some(count):
        return rng.integers(0, ROWS, count)

    if troubled:
        y[some(2)], y[some(2)], y[some(20)] = 1e15, 1e4, np.nan
        a[some(1)], b[some(1)], w[some(10)], w[some(2)] = 100, -300, 0, 1e5
        t[some(30)] -= 1.5
        t[some(3)] -= 20
        t[some(1)] += 1e5
        t[700:] += 4
        a[100:600] = 0.5 if seed % 2 else a[100:600]
    return {
        "t": t,
        "y": y,
        "w": w,
        "a": a,
        "b": b,
        "far": a + 1e6,
        "nearly_a": a + (1e-4 if troubled else 1e-8) * b,
    }


def exact_trace(options, data):
    """With every row solved in full, as `result` solves it and the shared checks hold to exact fractions."""
    fit = Fit(**options)
    fit._tracer = Tracer(fit._fitting.windows, fit._fitting.reporter, may_follow=False)
    return fit.trace(data)


@pytest.mark.parametrize("troubled", [False, True], ids=["clean", "troubled"])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("model", MODELS)
def test_each_row_matches_the_full_solve(model, window, troubled):
    options = {**MODELS[model], **WINDOWS[window], "y": "y", "weight": "w"}
    for seed in range(4):
        data = stream(seed, troubled)
        fit = Fit(**options)
        found, expected = fit.trace(data), exact_trace(options, data)
        np.testing.assert_array_equal(found.n, expected.n)
        np.testing.assert_array_equal(found.t, expected.t)
        np.testing.assert_array_equal(found.ok, expected.ok)
        np.testing.assert_array_equal(np.isnan(found.coef), np.isnan(expected.coef))
        found_coef, coef = np.nan_to_num(found.coef[expected.ok]), expected.coef[expected.ok]
        largest = np.abs(coef).max(axis=1, keepdims=True) + 1
        assert (np.abs(found_coef - coef) / largest).max() < 1e-12
        errors = np.abs(found.value - expected.value)[expected.ok]
        assert (errors / (largest[:, 0] + np.abs(expected.value[expected.ok]))).max() < 1e-12
        if "tumbling" not in options:
            np.testing.assert_allclose(found.coef[-1], fit.result().coef, rtol=1e-15)


def test_most_rows_of_a_steady_stream_need_no_solve(monkeypatch):
    solved = []
    write = Tracer.write
    monkeypatch.setattr(
        Tracer, "write", lambda self, read: (solved.append(len(read.marks)), write(self, read))
    )
    for window in ("samples", "seconds", "half-life"):
        Fit(**MODELS["collinear"], **WINDOWS[window], y="y").trace(stream(0, troubled=False))
        assert sum(solved) < ROWS / 5
        solved.clear()
