"""Fit a window's rows under a loss: minimise Σ ρ(√w·(y − φ·c)).

The answer is the fitted value at each row. Least squares on those values gives the same curve back, so a
summary of them stands in for the window's own, and is read like any other.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics import loss_spread
from fitd.numerics.compiler import Floats, Wides, kernel
from fitd.numerics.dense import Stepper, middle
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT, Layout
from fitd.numerics.losses import KINDS, TUKEY, TUKEY_REACH
from fitd.numerics.m_estimates import Estimate, find_start, median_scale, reweigh, tame
from fitd.numerics.max_norm import fit_max_norm
from fitd.numerics.one_norm import fit_one_norm
from fitd.numerics.p_norm import fit_p_norm
from fitd.numerics.quantisation import find_quantum
from fitd.numerics.summary import BLOCK, Block, add_rows, clear
from fitd.numerics.wide import add

_FAR = 10  # times the reach of the accepted rows' terms


class Task(NamedTuple):
    layout: Layout
    loss: str | float
    intercept: bool
    known_noise: bool


class Solution(NamedTuple):
    """Spread and noise are for a row of weight 1, and NaN if unknown."""

    coef: Floats
    spread: float  # see `loss_spread`
    noise: float
    ignored: NDArray[np.bool_] | None = None  # rows that must not count towards the covariance


class RobustFit(NamedTuple):
    rows: Floats  # with the fitted values as y
    squares: float  # the sum of squared residuals for which least squares would report the same spread
    has_spread: bool
    noise: float
    r2: float


def fit_rows(task: Task, rows: Floats) -> RobustFit | None:
    """None if it does not converge."""
    rows, layout = rows.copy(), task.layout
    used = slice(None) if np.count_nonzero(rows[:, WEIGHT]) == len(rows) else rows[:, WEIGHT] > 0
    y_column = layout.first_column + layout.columns - 1
    y, roots = rows[used, y_column].copy(), np.sqrt(rows[used, WEIGHT])
    if not len(y):
        return RobustFit(rows, 0.0, False, math.nan, math.nan)
    level = middle(y) if task.intercept else 0.0
    terms = _make_terms(task, rows[used]) * roots
    stepper = Stepper(terms, (y - level) * roots, tame(terms) if task.loss == "tukey" else None)
    if (solution := _solve(task, stepper, y, roots)) is None or not np.isfinite(solution.coef).all():
        return None
    fitted = solution.coef @ stepper.terms
    rows[used, y_column] = level + fitted / roots
    if solution.ignored is not None:
        rows[np.arange(len(rows))[used][solution.ignored], WEIGHT] = 0
    has_spread, squares = math.isfinite(solution.spread), 0.0
    if has_spread and task.known_noise:
        rows[:, WEIGHT] /= solution.spread**2
    elif has_spread:
        squares = solution.spread**2 * (np.count_nonzero(rows[:, WEIGHT]) - len(solution.coef))
    return RobustFit(rows, squares, has_spread, solution.noise, _r2(task, stepper.y, fitted, roots))


def _make_terms(task: Task, rows: Floats) -> Floats:
    """About the median of each column, which no outlier moves."""
    layout = task.layout
    columns = rows[:, layout.first_column : layout.first_column + layout.columns - 1].T.copy()
    if task.intercept:
        for column in columns:
            column -= middle(column)
    if layout.first_column == TIME:
        columns[0] += rows[:, TIME_LOW]
    terms = np.empty((layout.terms - 1, len(rows)))
    terms[0] = 1
    for power in range(layout.degree):
        terms[power + 1] = terms[power] * columns[0]
    terms[layout.degree + 1 :] = columns[1:]
    return terms if task.intercept else terms[1:]


def _solve(task: Task, stepper: Stepper, y: Floats, roots: Floats) -> Solution | None:
    if not len(stepper.terms):
        return Solution(stepper.coef, math.nan, math.nan)
    if task.loss == "max":
        coef = fit_max_norm(stepper)
        return None if coef is None else Solution(coef, math.nan, math.nan)
    if task.loss in KINDS:
        return _solve_m(KINDS[str(task.loss)], task.known_noise, stepper, y, roots)
    return _solve_norm(1.0 if task.loss == "l1" else float(task.loss), task.known_noise, stepper)


def _solve_norm(p: float, known_noise: bool, stepper: Stepper) -> Solution | None:
    if (coef := fit_one_norm(stepper) if p == 1 else fit_p_norm(stepper, p)) is None:
        return None
    residuals, (k, n) = stepper.residuals(coef), stepper.terms.shape
    spread = loss_spread.known_norm_spread(p) if known_noise else loss_spread.norm_spread(p, residuals, k)
    if n <= k:
        return Solution(coef, spread, math.nan)
    if p > 2:
        return Solution(coef, spread, math.sqrt(residuals @ residuals / (n - k)))
    return Solution(coef, spread, median_scale(residuals, k, zeroed=k if p == 1 else 0))


def _solve_m(kind: int, known_noise: bool, stepper: Stepper, y: Floats, roots: Floats) -> Solution | None:
    rounding = 1e-15 * middle(np.abs(y * roots)) or 1e-100
    least_scale, quantum = 1.0 if known_noise else rounding, 0.0
    found = reweigh(stepper, kind, find_start(stepper, kind, least_scale), least_scale, is_fixed=False)
    if known_noise:  # coming down from the residuals' own scale is quicker and safer
        found = reweigh(stepper, kind, found.coef, 1.0, is_fixed=True)
    elif quantum := find_quantum(y, found.residuals / roots, found.scale / (root := middle(roots))):
        found = reweigh(stepper, kind, found.coef, quantum * root, is_fixed=True)
    if not found.has_converged:
        return None
    ignored = _far_and_rejected(stepper.terms, found) if kind == TUKEY else None
    residuals, k = found.residuals if ignored is None else found.residuals[~ignored], len(found.coef)
    if known_noise:
        spread = loss_spread.known_m_spread(residuals)
    else:
        spread = loss_spread.m_spread(kind, residuals, found.scale, k)
    noise = spread if quantum else median_scale(found.residuals, k) if len(y) > k else math.nan
    return Solution(found.coef, spread, noise, ignored)


def _far_and_rejected(terms: Floats, found: Estimate) -> NDArray[np.bool_]:
    """An outlier in x would shrink the covariance, though it has no say in the fit."""
    sizes, accepted = np.abs(terms), np.abs(found.residuals) < TUKEY_REACH * found.scale
    return np.asarray((sizes > _FAR * (sizes * accepted).max(axis=1, keepdims=True)).any(axis=0))


def _r2(task: Task, y: Floats, fitted: Floats, roots: Floats) -> float:
    residuals = y - fitted
    varying = y - roots * (roots @ y / (roots @ roots)) if task.intercept else y
    return float(1 - residuals @ residuals / (varying @ varying))


class Summer(NamedTuple):
    layout: Layout
    block: Block


@kernel
def summarise(summer: Summer, rows: Floats, squares: float, summary: Wides) -> None:
    """The summary of these rows, with more in its sum of squared residuals."""
    layout = summer.layout
    clear(summary)
    for start in range(0, len(rows), BLOCK):
        add_rows(layout, summary, rows, start, min(start + BLOCK, len(rows)), summer.block)
    own = layout.gram + layout.entries - 1
    summary[own] = add(summary[own], complex(squares))
