"""A result on a 1,000-sample window that has slid by 10, against a refit by the usual tool."""

from itertools import cycle

import numpy as np
import statsmodels.api as sm
from scipy.optimize import linprog

from fitd import Fit
from harness import best_seconds, duration, print_head, print_row

WINDOW, STEP, DEGREE = 1000, 10, 2
STEPS = 20  # in one timed round, as the work differs from window to window


def by_rlm(norm):
    return lambda terms, y: sm.RLM(y, terms, norm).fit().params


def one_norm(terms, y):
    """The dual program, which is much the quicker."""
    return -linprog(-y, A_eq=terms.T, b_eq=np.zeros(terms.shape[1]), bounds=(-1, 1)).eqlin.marginals


def max_norm(terms, y):
    band = np.ones((len(y), 1))
    limits = np.block([[terms, -band], [-terms, -band]])
    return linprog([0] * terms.shape[1] + [1], limits, np.r_[y, -y], bounds=(None, None)).x[:-1]


RIVALS = {
    "huber": ("statsmodels RLM", by_rlm(sm.robust.norms.HuberT()), "10x"),
    "tukey": ("statsmodels RLM", by_rlm(sm.robust.norms.TukeyBiweight()), ""),
    "l1": ("scipy linprog", one_norm, "5x"),
    "max": ("scipy linprog", max_norm, ""),
}


def stream(count):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 5, count)
    return x, 20 + 3 * x + 0.5 * x**2 + rng.normal(0, 0.1, count) + 3 * (rng.random(count) < 0.05)


def compare(loss, refit):
    """Seconds a result, for fitd and for the refit. The stream goes round in a loop."""
    x, y = (np.tile(column, 2) for column in stream(WINDOW + STEP * STEPS))
    fit = Fit(model="polynomial", degree=DEGREE, x="x", y="y", loss=loss, window=WINDOW)
    fit.update({"x": x[:WINDOW], "y": y[:WINDOW]})
    our_stops, their_stops = (cycle(range(WINDOW + STEP, WINDOW + len(x) // 2 + 1, STEP)) for _ in range(2))

    def ours():
        stop = next(our_stops)
        fit.update({"x": x[stop - STEP : stop], "y": y[stop - STEP : stop]})
        return fit.result().coef

    def theirs():
        stop = next(their_stops)
        return refit(np.vander(x[stop - WINDOW : stop], DEGREE + 1, increasing=True), y[stop - WINDOW : stop])

    for _ in range(STEPS):
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-6)
    return [best_seconds(lambda one=one: [one() for _ in range(STEPS)]) / STEPS for one in (ours, theirs)]


def main():
    print_head("loss", "fitd", "refit", "by", "speed-up", "target")
    for loss, (tool, refit, target) in RIVALS.items():
        ours, theirs = compare(loss, refit)
        print_row(loss, duration(ours), duration(theirs), tool, f"{theirs / ours:.1f}x", target)


if __name__ == "__main__":
    main()
