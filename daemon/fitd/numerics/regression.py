"""Read regressions from summaries: minimise Σ f·w·(y − φ·c)², and say how well that went.

The solve is in centred terms. T turns its coefficients into the published ones, about their origin.
With ν = Σf − tr G⁻¹H, the noise is s² = Σ f·w·r²/ν, and the covariance is s²·T·G⁻¹HG⁻¹·Tᵀ.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Wides, inner, kernel, spliced
from fitd.numerics.elimination import (
    HELD,
    LEAST_PIVOT,
    MAX_CONDITION,
    SOLVED,
    UNFIXED,
    System,
    own_squares,
    rounding_floor,
    shift_powers,
    solve,
)
from fitd.numerics.holding import WITH_INTERCEPT, load_hold
from fitd.numerics.layout import CENTER, FADED, FADED_SQUARED, LOG_WEIGHT, TIME, TIME_LOW, WEIGHT, Layout
from fitd.numerics.readings import NEWEST, PROBE, Readings
from fitd.numerics.uncertainty import condition, degrees_of_freedom, sandwich, whiten
from fitd.numerics.wide import add, add_product, div, mul, sub

# The columns of `Answers.numbers`. VERDICT is SOLVED, HELD or UNFIXED.
(
    VERDICT,
    RANK,
    VALUE,
    RATE,
    ORIGIN,
    ORIGIN_LOW,
    CONDITION,
    RESIDUAL_STD,
    R2,
    N_EFF,
    LOGLIK,
    AIC,
    BIC,
    DOF,
    NOISE,
    X_MIN,
    X_MAX,
) = range(17)
COEF, STDERR, LOCAL_COEF, LOCAL_CENTER = range(4)  # in `Answers.vectors`
COV, ROOT = range(2)  # in `Answers.matrices`

_NEGLIGIBLE = 1e-9  # a share that counts as cancelled


class Question(NamedTuple):
    form: int
    origin: float  # of u; NaN for the newest sample's
    known_noise: bool


class Answers(NamedTuple):
    """One item a reading, and NaN for what is unknown. With no room for matrices, statistics are left out."""

    numbers: Floats
    vectors: Floats
    matrices: Floats


class Scratch(NamedTuple):
    conversion: Wides  # Tᵀ
    pairs: Wides  # vectors of centred coefficients, each followed by its published ones
    squares: Floats


def make_answers(layout: Layout, count: int, statistics: bool) -> Answers:
    k = layout.terms - 1
    return Answers(
        np.empty((count, X_MAX + 1)), np.empty((count, 4, k)), np.empty((count * statistics, 2, k, k))
    )


def make_scratch(layout: Layout) -> Scratch:
    k = layout.terms - 1
    return Scratch(
        np.zeros((k, k), np.complex128), np.zeros((k + 1, 2 * k), np.complex128), np.zeros((5, k, k))
    )


class Solver(NamedTuple):
    layout: Layout
    question: Question
    system: System
    scratch: Scratch


@kernel
def read_regressions(solver: Solver, readings: Readings, answers: Answers) -> None:
    layout, question, system, scratch = solver.layout, solver.question, solver.system, solver.scratch
    for i in range(len(readings.marks)):
        summary, numbers, vectors = readings.sums[i], answers.numbers[i], answers.vectors[i]
        statistics = len(answers.matrices) > 0
        load_hold(layout, question.form, summary, readings.holds[i], readings.marks[i].scale, system)
        squares = _solve_within_condition(layout, question, summary, statistics, system, scratch, numbers)
        origin = complex(question.origin)
        if math.isnan(question.origin):
            origin = _first_column(layout, readings.points[i, NEWEST])
        numbers[ORIGIN], numbers[ORIGIN_LOW] = origin.real, origin.imag
        _publish(layout, summary, origin, system, scratch, vectors)
        _evaluate(layout, summary, readings.points[i, PROBE], system, numbers)
        if statistics:
            noise = _measure(layout, question, summary, squares, system, scratch.squares, numbers)
            _spread(scratch, noise, vectors[STDERR], answers.matrices[i])
            if question.known_noise:
                numbers[NOISE] = 1 / math.sqrt(readings.points[i, NEWEST, WEIGHT])


@spliced
def _solve_within_condition(
    layout: Layout,
    question: Question,
    summary: Wides,
    statistics: bool,
    system: System,
    scratch: Scratch,
    numbers: Floats,
) -> float:
    """Solve, leaving out the weakest terms until the rest are well enough conditioned."""
    least_pivot = LEAST_PIVOT
    while True:
        squares = solve(layout, question.form == WITH_INTERCEPT, summary, least_pivot, system)
        verdict, rank, weakest, determinant = SOLVED, 0, 1.0, 1.0
        for term in range(layout.terms - 1):
            if system.fates[term] == SOLVED:
                share = system.pivots[term] / own_squares(layout, summary, term)
                rank, weakest, determinant = rank + 1, min(weakest, share), determinant * share
            elif system.fates[term] >= HELD:
                verdict = max(verdict, system.fates[term])
        numbers[VERDICT], numbers[RANK] = verdict, rank
        if not statistics and math.e * rank < determinant * MAX_CONDITION**2:  # bounds condition²
            return squares
        whiten(system, scratch.squares[4])
        found = condition(layout, summary, system, scratch.squares[4], scratch.squares)
        numbers[CONDITION] = found if verdict == SOLVED else math.nan
        if not found > MAX_CONDITION:
            return squares
        least_pivot = weakest * 1.001


@inner
def _first_column(layout: Layout, row: Floats) -> complex:
    return complex(row[layout.first_column], row[TIME_LOW] if layout.first_column == TIME else 0.0)


@inner
def _publish(
    layout: Layout, summary: Wides, origin: complex, system: System, scratch: Scratch, vectors: Floats
) -> None:
    """Fill in T and the coefficients. STDERR is left 0, or NaN for one that the samples don't fix."""
    k, conversion, pairs = layout.terms - 1, scratch.conversion, scratch.pairs
    step = sub(origin, summary[CENTER])
    for term in range(k):
        for j in range(k):
            conversion[term, j] = 1.0 if j == term else 0.0
        if term <= layout.degree:
            shift_powers(conversion[term], term, step)
        else:
            conversion[term, 0] = -summary[CENTER + term - layout.degree]
        pairs[k, term] = system.coef[term]
        vectors[STDERR, term] = 0.0
    _convert(conversion, pairs[k])
    for term in range(k):
        if system.fates[term] >= HELD:
            _loose_direction(layout, summary, system, term, scratch, vectors[STDERR])
    for term in range(k):
        if system.fates[term] == UNFIXED:  # Gram-Schmidt on the published halves gives the least norm
            for later in range(term + 1, k + 1):
                if later == k or system.fates[later] == UNFIXED:
                    _remove_along(pairs[later], pairs[term])
    for term in range(k):
        system.coef[term] = pairs[k, term]
        vectors[LOCAL_COEF, term] = pairs[k, term].real
        vectors[COEF, term] = pairs[k, k + term].real
        vectors[LOCAL_CENTER, term] = summary[CENTER + min(term, layout.columns - 1)].real


@inner
def _convert(conversion: Wides, pair: Wides) -> None:
    k = len(conversion)
    for j in range(k):
        total = 0j
        for term in range(k):
            if conversion[term, j].real != 0:
                total = add_product(total, conversion[term, j], pair[term])
        pair[k + j] = total


@inner
def _loose_direction(
    layout: Layout, summary: Wides, system: System, term: int, scratch: Scratch, stderr: Floats
) -> None:
    k, pair = layout.terms - 1, scratch.pairs[term]
    least = _NEGLIGIBLE**2 * own_squares(layout, summary, term)
    for j in range(k):
        matters = j == term or system.rows[term, j].real ** 2 * own_squares(layout, summary, j) > least
        pair[j] = system.rows[term, j] if matters else 0j
    _convert(scratch.conversion, pair)
    for j in range(k):
        uncancelled = 0.0
        for i in range(k):
            uncancelled += abs(scratch.conversion[i, j].real * pair[i].real)
        if abs(pair[k + j].real) > _NEGLIGIBLE * uncancelled:
            stderr[j] = math.nan


@inner
def _remove_along(pair: Wides, direction: Wides) -> None:
    overlap = length = 0j
    for j in range(len(pair) // 2, len(pair)):
        overlap = add_product(overlap, pair[j], direction[j])
        length = add_product(length, direction[j], direction[j])
    factor = -div(overlap, length)
    for j in range(len(pair)):
        pair[j] = add_product(pair[j], factor, direction[j])


@inner
def _evaluate(layout: Layout, summary: Wides, row: Floats, system: System, numbers: Floats) -> None:
    u = sub(_first_column(layout, row), summary[CENTER])
    value = rate = 0j
    for power in range(layout.degree, -1, -1):
        rate = add(mul(rate, u), value)
        value = add(mul(value, u), system.coef[power])
    for column in range(1, layout.columns - 1):
        z = sub(complex(row[layout.first_column + column]), summary[CENTER + column])
        value = add_product(value, z, system.coef[layout.degree + column])
    numbers[VALUE], numbers[RATE] = value.real, rate.real


@inner
def _measure(
    layout: Layout,
    question: Question,
    summary: Wides,
    residual_squares: float,
    system: System,
    squares: Floats,
    numbers: Floats,
) -> float:
    """Fill in the statistics of the residuals, and return the noise that scales the covariance."""
    y, rank, faded = layout.terms - 1, numbers[RANK], summary[FADED].real
    total = own_squares(layout, summary, y)
    if question.form == WITH_INTERCEPT:  # the centre is the mean only to the nearest float
        total -= summary[layout.gram + layout.entries - layout.terms].real ** 2 / summary[layout.gram].real
    floor = max(rounding_floor(layout, summary, y), 1e-29 * own_squares(layout, summary, y))
    residual_squares = residual_squares if residual_squares > floor else 0.0
    freedom = faded - (sandwich(layout, summary, system, squares[4], squares[0]) if layout.fading else rank)
    noise = math.sqrt(residual_squares / freedom) if freedom > _NEGLIGIBLE * faded else math.nan
    n_eff = faded * faded / summary[FADED_SQUARED].real
    mean_square = residual_squares / faded
    misfit = mean_square if question.known_noise else 1 + math.log(mean_square)
    loglik = n_eff / 2 * (summary[LOG_WEIGHT].real / faded - math.log(2 * math.pi) - misfit)
    numbers[RESIDUAL_STD] = numbers[NOISE] = noise
    numbers[R2] = 1 - residual_squares / total if total > floor else math.nan
    numbers[N_EFF], numbers[DOF] = n_eff, degrees_of_freedom(summary, freedom)
    numbers[LOGLIK], numbers[AIC], numbers[BIC] = (
        loglik,
        2 * rank - 2 * loglik,
        math.log(n_eff) * rank - 2 * loglik,
    )
    numbers[X_MIN], numbers[X_MAX] = (math.inf, -math.inf) if layout.spanned else (0.0, 0.0)
    for i in range(layout.extremes, layout.gram):
        if not math.isnan(summary[i].real):
            numbers[X_MIN] = min(numbers[X_MIN], summary[i].real)
            numbers[X_MAX] = max(numbers[X_MAX], summary[i].real)
    return 1.0 if question.known_noise else noise


@inner
def _spread(scratch: Scratch, noise: float, stderr: Floats, matrices: Floats) -> None:
    k, root, published = len(stderr), matrices[ROOT], scratch.squares[0]
    for row in range(k):
        for j in range(k):
            root[row, j] = noise * scratch.squares[4, row, j]
        for j in range(k):
            total = stderr[j]  # NaN marks a coefficient that is not fixed
            for term in range(k):
                total += root[row, term] * scratch.conversion[term, j].real
            published[j, row] = total
    for i in range(k):
        for j in range(i + 1):
            total = 0.0
            for row in range(k):
                total += published[i, row] * published[j, row]
            matrices[COV, i, j] = matrices[COV, j, i] = total
        stderr[i] = math.sqrt(matrices[COV, i, i])
