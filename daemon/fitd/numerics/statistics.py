"""The statistics of a solved regression.

With A the matrix that was solved (G, plus any penalty) and H = Σ f²·w·φφᵀ, the noise is s² = Σ f·w·r²/ν with
ν = Σf − tr A⁻¹H, and the covariance is s²·T·A⁻¹HA⁻¹·Tᵀ. For total least squares, H loses the part that the
errors in the terms put there (Gleser's covariance).
"""

import math

from fitd.numerics.answers import (
    AIC,
    BIC,
    COV,
    DOF,
    LOGLIK,
    N_EFF,
    NOISE,
    R2,
    RANK,
    RESIDUAL_STD,
    ROOT,
    X_MAX,
    X_MIN,
    Solver,
)
from fitd.numerics.compiler import Floats, Wides, inner
from fitd.numerics.elimination import own_squares, rounding_floor
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import FADED, FADED_SQUARED, LOG_WEIGHT, Layout, entry
from fitd.numerics.uncertainty import degrees_of_freedom, sandwich
from fitd.numerics.wide import add_product, mul


@inner
def residual_floor(layout: Layout, summary: Wides) -> float:
    """Below this, Σ f·w·r² is the rounding of the sums."""
    y = layout.terms - 1
    return max(rounding_floor(layout, summary, y), 1e-29 * own_squares(layout, summary, y))


@inner
def measure(
    solver: Solver, summary: Wides, squares: float, size: float, robust_scale: float, numbers: Floats
) -> float:
    """Fill in the statistics of the residuals, and return the noise that scales the covariance."""
    layout, question, faded = solver.layout, solver.question, summary[FADED].real
    total, floor = own_squares(layout, summary, layout.terms - 1), residual_floor(layout, summary)
    if question.form == WITH_INTERCEPT:  # the centre is the mean only to the nearest float
        total -= summary[layout.gram + layout.entries - layout.terms].real ** 2 / summary[layout.gram].real
    squares = squares if squares > floor else 0.0
    used, n_eff = numbers[RANK], faded * faded / summary[FADED_SQUARED].real
    freedom = faded - used
    if layout.fading or len(question.penalty):
        trace = _filled_sandwich(solver, summary, squares / (1 + size) ** 2 if question.total else 0.0)
        freedom = faded - (used * faded / n_eff if question.total else trace)
        used = trace * n_eff / faded if question.ridge else used
    noise = math.sqrt(squares / freedom) if freedom > 1e-9 * faded else math.nan
    misfit = squares / faded if question.known_noise else 1 + math.log(squares / faded)
    loglik = n_eff / 2 * (summary[LOG_WEIGHT].real / faded - math.log(2 * math.pi) - misfit)
    numbers[R2] = 1 - squares / total if total > floor else math.nan
    if question.robust_variance:
        noise, numbers[R2] = robust_scale or noise, math.nan
    if question.robust_variance or question.total:
        loglik = math.nan
    own_error = math.sqrt(1 + size) if question.total else 1.0  # a residual's spread, over that of y
    numbers[RESIDUAL_STD], numbers[NOISE] = noise / own_error, own_error if question.known_noise else noise
    numbers[N_EFF], numbers[DOF] = n_eff, degrees_of_freedom(summary, freedom)
    numbers[LOGLIK], numbers[AIC], numbers[BIC] = (
        loglik,
        2 * used - 2 * loglik,
        math.log(n_eff) * used - 2 * loglik,
    )
    numbers[X_MIN], numbers[X_MAX] = (math.inf, -math.inf) if layout.spanned else (0.0, 0.0)
    for i in range(layout.extremes, layout.gram):
        if not math.isnan(summary[i].real):
            numbers[X_MIN] = min(numbers[X_MIN], summary[i].real)
            numbers[X_MAX] = max(numbers[X_MAX], summary[i].real)
    return float(numbers[NOISE] * math.sqrt(question.robust_variance or 1.0))


@inner
def _filled_sandwich(solver: Solver, summary: Wides, term_errors: float) -> float:
    layout, pull = solver.layout, solver.pull
    second = layout.gram + layout.entries * layout.fading
    share = complex(-term_errors * summary[FADED_SQUARED].real / summary[FADED].real)
    for i in range(len(pull)):
        for j in range(len(pull)):
            solver.filling[i, j] = add_product(
                summary[second + entry(layout.degree, i, j)], mul(share, pull[i]), pull[j]
            )
    return sandwich(solver.filling, solver.system, solver.whitening, solver.squares[0])


@inner
def spread(solver: Solver, noise: float, stderr: Floats, matrices: Floats) -> None:
    k, root, published = len(stderr), matrices[ROOT], solver.squares[0]
    for row in range(k):
        for j in range(k):
            root[row, j] = noise * solver.whitening[row, j]
        for j in range(k):
            total = stderr[j]  # NaN marks a coefficient that is not fixed
            for term in range(k):
                total += root[row, term] * solver.conversion[term, j].real
            published[j, row] = total
    for i in range(k):
        for j in range(i + 1):
            total = 0.0
            for row in range(k):
                total += published[i, row] * published[j, row]
            matrices[COV, i, j] = matrices[COV, j, i] = total
        stderr[i] = math.sqrt(matrices[COV, i, i])
