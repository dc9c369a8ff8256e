"""`Fit.update` of ten samples and `result`, against a refit of the window by the usual tool."""

import tracemalloc
from itertools import count

import numpy as np
from csaps import CubicSmoothingSpline
from scipy.interpolate import CubicSpline, make_smoothing_spline

import fitd
from harness import best_seconds, duration, print_head, print_row

SMOOTHING = 0.01
PEERS = {
    "interpolating": ({"smoothing": 0}, "`CubicSpline`", lambda x, y: CubicSpline(x, y, bc_type="natural")),
    "given λ": (
        {"smoothing": SMOOTHING},
        "csaps",
        lambda x, y: CubicSmoothingSpline(x, y, smooth=1 / (1 + SMOOTHING)),
    ),
    "choosing λ": ({}, "`make_smoothing_spline`", make_smoothing_spline),
    "choosing λ, on knots": ({"knots": 1.0}, None, None),
}


def compare(rng, name, points):
    options, peer_name, peer = PEERS[name]
    x = (np.arange(points + 200_000) + rng.uniform(0, 0.5, points + 200_000)) / 20
    y = np.sin(x) + rng.normal(0, 0.1, len(x))
    fit, starts = fitd.Fit(model="spline", x="x", y="y", window=points, **options), count(points, 10)
    fit.update({"x": x[:points], "y": y[:points]})
    first = fit.result()

    def slide():
        start = next(starts)
        fit.update({"x": x[start : start + 10], "y": y[start : start + 10]})
        return fit.result()

    ours, against = best_seconds(slide), ["", "", ""]
    tracemalloc.start()
    fit.result()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if peer and (options or points <= 1000):  # scipy's search would take minutes beyond that
        x, y = x[:points], y[:points]
        np.testing.assert_allclose(first.predict(x), peer(x, y)(x), atol=1e-8 if options else 0.15)
        theirs = best_seconds(lambda: peer(x, y))
        against = [peer_name, duration(theirs), f"{theirs / ours:.1f}x"]
    print_row(name, f"{points:,}", duration(ours), f"{memory / 1000:,.0f} kB", *against)


if __name__ == "__main__":
    print_head("Spline", "Points", "fitd", "Memory", "Peer", "Its time", "Ratio")
    for name in PEERS:
        for points in (30, 1000, 100_000):
            compare(np.random.default_rng(), name, points)
