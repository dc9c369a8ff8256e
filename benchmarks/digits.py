"""Correct digits in the worst coefficient, against exact fractions: fitd, and the same peers as in run.py.

Each tool gets the terms [1, x, x², …] as its users would give them, and fitd gets x. The exact fit is of the same
float64 samples. A blank means that the tool has no such window. NIST's sets are read from the folder FITD_DATA.
"""

import argparse
import math
import os
import secrets
import sys
import warnings
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import padasip
import polars as pl
import polars_ds
import polars_ols  # noqa: F401 (it adds `least_squares` to expressions)
import statsmodels.api as sm
from river.linear_model import BayesianLinearRegression
from statsmodels.regression.rolling import RollingOLS

from fitd import Fit
from harness import print_head, print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from oracle import least_squares

NIST = {"Norris": 1, "Pontius": 2, "Longley": 1, "Wampler5": 5, "Filip": 10}  # and their degrees
PRIORS = [1e2, 1e4, 1e6, 1e8, 1e10]  # variances for a recursive peer to start from; its best counts
MOST = 15


class Problem(NamedTuple):
    name: str
    x: np.ndarray  # a row for each input
    y: np.ndarray
    degree: int = 1
    window: int | None = None
    forgetting: float | None = None
    prior: float | None = None

    def terms(self, kind=float):
        samples = ([kind(value) for value in sample] for sample in self.x.T)
        return [
            [kind(1), *(value**j for value in sample for j in range(1, self.degree + 1))]
            for sample in samples
        ]

    def weights(self):
        ages = np.arange(len(self.y))[::-1]
        return (ages < (self.window or math.inf)) * (self.forgetting or 1.0) ** ages

    def frame(self):
        """The columns but the constant, and their names."""
        columns = {f"x{j}": column for j, column in enumerate(np.array(self.terms()).T[1:])}
        return pl.DataFrame(columns | {"y": self.y}), list(columns)


def problems(rng):
    for name, degree in NIST.items() if "FITD_DATA" in os.environ else ():
        y, *x = np.loadtxt(Path(os.environ["FITD_DATA"], "nist", f"{name}.dat"), skiprows=60).T
        yield Problem(f"NIST {name}", np.array(x), y, degree)
    x, noise = rng.uniform(-1, 1, (1, 3000)), rng.normal(0, 0.1, 3000)
    spiked = 1 + 2 * x[0] + noise + 1e15 * (np.arange(3000) == 1000)
    yield Problem("a spike of 1e15 has left the window", x, spiked, window=500)
    seconds = np.arange(3000) / 10
    yield Problem("x is epoch time, sliding", 1.7e9 + seconds[None], seconds / 100 + noise, window=500)
    yield Problem(
        "x is epoch time, forgetting", 1.7e9 + seconds[None], seconds / 100 + noise, forgetting=0.99
    )
    for steps in (1000, 2900):
        idle = np.where(np.arange(3000) < 3000 - steps, x, 0.3)
        yield Problem(
            f"x idle for {steps:,} samples, forgetting", idle, 1 + 2 * idle[0] + noise, forgetting=0.99
        )


def fitd_of(problem):
    columns = {f"x{j}": column for j, column in enumerate(problem.x)}
    model = {"model": "linear", "x": list(columns)}
    if len(columns) == 1:
        model = {"model": "polynomial", "x": "x0", "degree": problem.degree}
    window = {name: value for name in ("window", "forgetting") if (value := getattr(problem, name))}
    return Fit(**model, **window, y="y"), columns | {"y": problem.y}


def by_update(problem):
    fit, columns = fitd_of(problem)
    fit.update(columns)
    return fit.result().coef


def by_trace(problem):
    fit, columns = fitd_of(problem)
    return fit.trace(columns).coef[-1]


def by_numpy(problem):
    """A refit, of just the samples that count."""
    roots = np.sqrt(problem.weights())
    return np.linalg.lstsq(problem.terms() * roots[:, None], problem.y * roots)[0]


def by_statsmodels(problem):
    terms = np.array(problem.terms())
    if problem.window:
        return RollingOLS(problem.y, terms, problem.window).fit(params_only=True).params[-1]
    return sm.WLS(problem.y, terms, problem.weights()).fit().params


def by_polars_ols(problem):
    (frame, names), ols = problem.frame(), pl.col("y").least_squares
    common = {"add_intercept": True, "mode": "coefficients"}
    if problem.window:
        fit = ols.rolling_ols(*names, window_size=problem.window, **common)
    elif problem.forgetting:
        half_life = -1 / math.log2(problem.forgetting)
        fit = ols.rls(*names, half_life=half_life, initial_state_covariance=problem.prior, **common)
    else:
        fit = ols.ols(*names, **common)
    return np.roll(list(frame.select(fit).item(-1, 0).values()), 1)


def by_polars_ds(problem):
    if problem.forgetting:
        return None
    (frame, names), common = problem.frame(), {"target": "y", "add_bias": True}
    if problem.window:
        fit = polars_ds.rolling_lin_reg(*names, window_size=problem.window, **common).struct.field("coeffs")
    else:
        fit = polars_ds.lin_reg(*names, **common)
    coef = frame.select(fit).item(-1, 0)
    return [math.nan] if coef is None else np.roll(coef.to_numpy(), 1)


def by_padasip(problem):
    if problem.window:
        return None
    terms = np.array(problem.terms())
    recursion = padasip.filters.FilterRLS(
        terms.shape[1], mu=problem.forgetting or 1.0, eps=1 / problem.prior, w="zeros"
    )
    recursion.run(problem.y, terms)
    return recursion.w


def by_river(problem):
    if problem.window:
        return None
    model, terms = (
        BayesianLinearRegression(alpha=1 / problem.prior, smoothing=problem.forgetting),
        problem.terms(),
    )
    for row, y in zip(terms, problem.y, strict=True):
        model.learn_one(dict(enumerate(row)), y)
    return [model.predict_one(dict(enumerate(unit))) for unit in np.eye(len(terms[0]))]


TOOLS = {
    "`Fit.update`": by_update,
    "`Fit.trace`": by_trace,
    "numpy `lstsq`": by_numpy,
    "statsmodels": by_statsmodels,
    "polars-ols": by_polars_ols,
    "polars-ds": by_polars_ds,
    "padasip": by_padasip,
    "river": by_river,
}


def digits(tool, problem, exact):
    priors = PRIORS if tool in (by_polars_ols, by_padasip, by_river) else [None]
    errors = []
    for prior in priors:
        with suppress(np.linalg.LinAlgError, pl.exceptions.PolarsError):
            if (found := tool(problem._replace(prior=prior))) is None:
                return ""
            if np.isfinite(np.array(found, float)).all():
                errors.append(max(abs(Fraction(a) / b - 1) for a, b in zip(found, exact, strict=True)))
    return max(0, int(-math.log10(max(min(errors), 10.0**-MOST)))) if errors else "fails"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="by default a fresh one")
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore")  # the peers' own, where they lose their digits
    print(f"Seed {seed}. {MOST} means {MOST} or more.")
    print_head("Case", *TOOLS)
    for problem in problems(np.random.default_rng(seed)):
        exact = least_squares(problem.terms(Fraction), problem.y.tolist(), problem.weights().tolist())
        print_row(problem.name, *(digits(tool, problem, exact) for tool in TOOLS.values()))


if __name__ == "__main__":
    main()
