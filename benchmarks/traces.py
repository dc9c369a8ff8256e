"""`Fit.trace` against the faster of polars-ols and polars-ds, on one thread: the coefficients after every row."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds
import polars_ols  # noqa: F401 (it adds `least_squares` to expressions)

from cases import RATE, by_time, inputs, linear_options
from fitd import Fit
from harness import Comparison, race

SPAN = 1000


def peers(names):
    """For each window, the expressions that do the same job. polars-ds can't forget without also sliding."""
    ols, common = pl.col("y").least_squares, {"add_intercept": True, "mode": "coefficients"}
    theirs = {"target": "y", "add_bias": True}
    recursive = partial(ols.rls, *names, initial_state_covariance=1e6, **common)
    return {
        "forgetting": {"polars-ols": recursive(half_life=SPAN)},
        "sliding": {
            "polars-ols": ols.rolling_ols(*names, window_size=SPAN, **common),
            "polars-ds": polars_ds.rolling_lin_reg(*names, window_size=SPAN, **theirs),
        },
        "all so far": {
            "polars-ols": recursive(),
            "polars-ds": polars_ds.recursive_lin_reg(*names, start_with=50, **theirs),
        },
    }


def check(trace, frame):
    """Both peers put the intercept last."""
    for row in (len(frame) // 2, -1):
        fields = frame.to_series()[row]
        np.testing.assert_allclose(
            np.roll(trace.coef[row], -1), fields.get("coeffs") or [*fields.values()], 0, 1e-6
        )


def against_fastest(rng, window, clock, terms, size):
    """Each call is a new `Fit`, as the peers start afresh too."""
    columns, options = inputs(rng, size, terms - 1), linear_options(terms - 1)
    frame, option = pl.DataFrame(columns), {"forgetting": "half_life", "sliding": "window"}.get(window)
    expressions = peers(options["x"])[window]
    if clock:
        columns["t"] = np.arange(size) / RATE
        options |= by_time(option, SPAN - 0.5 * (window == "sliding"))
    elif option:
        options[option] = SPAN
    races = {
        name: race(lambda: Fit(**options).trace(columns), partial(frame.select, expression), check)
        for name, expression in expressions.items()
    }
    name = min(races, key=lambda name: races[name][1])
    target = (4 if terms == 2 else 2) if option and not clock and size > 10_000 else None
    case = f"{terms} coefficients, {window}{clock}: a row of {size:,}"
    return Comparison(case, "`Fit.trace`", races[name][0] / size, name, races[name][1] / size, target)


def compare(rng):
    assert pl.thread_pool_size() == 1
    for window in ("forgetting", "sliding"):
        yield from (against_fastest(rng, window, "", terms, 100_000) for terms in (2, 4, 8, 16))
        yield against_fastest(rng, window, " by time", 4, 100_000)
        yield against_fastest(rng, window, "", 4, 3000)
    yield against_fastest(rng, "all so far", "", 4, 100_000)
