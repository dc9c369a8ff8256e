"""Read regressions from summaries: minimise Σ f·w·(y − φ·c)², or one of its variants in `penalties`."""

import math

from fitd.numerics.answers import (
    COEF,
    CONDITION,
    DEGREE,
    LOCAL_CENTER,
    LOCAL_COEF,
    NOISE,
    ORIGIN,
    ORIGIN_LOW,
    RANK,
    RATE,
    STDERR,
    VALUE,
    VERDICT,
    Solver,
)
from fitd.numerics.compiler import Floats, Records, Wides, inner, kernel, spliced
from fitd.numerics.conversion import make_conversion, publish
from fitd.numerics.elimination import (
    HELD,
    LEAST_PIVOT,
    MAX_CONDITION,
    SOLVED,
    UNFIXED,
    System,
    own_squares,
    solve,
)
from fitd.numerics.holding import WITH_INTERCEPT, load_hold
from fitd.numerics.layout import CENTER, FADED, FADED_SQUARED, WEIGHT, Layout, first_column
from fitd.numerics.penalties import make_penalty, next_guess, penalty_size
from fitd.numerics.readings import NEWEST, PROBE
from fitd.numerics.statistics import measure, residual_floor, spread
from fitd.numerics.summary import move
from fitd.numerics.uncertainty import condition, whiten
from fitd.numerics.wide import add, add_product, mul, sub


@kernel
def read_regressions(
    solver: Solver,
    marks: Records,
    sums: Wides,
    points: Floats,
    holds: Floats,
    all_numbers: Floats,
    all_vectors: Floats,
    matrices: Floats,
) -> None:
    """Takes the parts of `Readings` and `Answers`, since numba is slow to recognise a named tuple."""
    layout, question, system = solver.layout, solver.question, solver.system
    k, statistics = layout.terms - 1, len(matrices) > 0
    for i in range(len(marks)):
        summary, mark, newest = sums[i], marks[i], points[i, NEWEST]
        numbers, vectors = all_numbers[i], all_vectors[i]
        if question.form != WITH_INTERCEPT:
            move(layout, summary, system.origin)
        origin = first_column(layout, newest) if math.isnan(question.origin) else complex(question.origin)
        numbers[ORIGIN], numbers[ORIGIN_LOW] = origin.real, origin.imag
        make_conversion(layout, summary, origin, question.basis, solver.conversion)
        if len(question.penalty):
            make_penalty(layout, summary, question.penalty, solver.conversion, solver.penalty_rows, system)
        load_hold(layout, question.form, summary, holds[i], mark.scale, system)
        squares, size, exists = _minimise(solver, summary, mark.scale, statistics, numbers)
        publish(layout, summary, system, solver.conversion, solver.pairs, vectors[STDERR])
        for term in range(k):
            vectors[LOCAL_COEF, term], vectors[COEF, term] = (
                solver.pairs[k, term].real,
                solver.pairs[k, k + term].real,
            )
            vectors[LOCAL_CENTER, term] = summary[CENTER + min(term, layout.columns - 1)].real
        _evaluate(layout, summary, points[i, PROBE], solver.pairs[k], numbers)
        if not exists:
            numbers[VERDICT], numbers[CONDITION] = UNFIXED, math.nan
        if statistics:
            noise = measure(solver, summary, squares, size, mark.noise, numbers)
            spread(solver, noise if exists else math.nan, vectors[STDERR], matrices[i])
            if question.known_noise:
                numbers[NOISE] /= math.sqrt(newest[WEIGHT])


@spliced
def _minimise(
    solver: Solver, summary: Wides, scale: float, statistics: bool, numbers: Floats
) -> tuple[float, float, bool]:
    """Returns Σ f·w·r², q, and whether a solution exists. Each round settles one thing, and solves again."""
    layout, question, system = solver.layout, solver.question, solver.system
    strength, degree, least_pivot = complex(question.ridge / scale), layout.degree, LEAST_PIVOT
    choosing, searching, exists = question.chooses_degree, question.total, True
    while True:
        objective = solve(
            layout, question.form == WITH_INTERCEPT, summary, system, strength, degree, least_pivot
        )
        size = penalty_size(solver.penalty_rows, system, solver.pull)
        weakest, determinant = _judge(system, numbers)
        if choosing:
            degree, choosing = _best_degree(solver, summary), False
            continue
        if searching:
            if strength.real == 0:
                searching = numbers[VERDICT] == SOLVED and objective.real > residual_floor(layout, summary)
                solver.bounds[0], solver.bounds[1] = 0.0, 2 * objective.real
            guess = next_guess(solver.bounds, -strength, objective, size, numbers[VERDICT] != SOLVED)
            if searching and math.isnan(
                guess.real
            ):  # give the plain fit, as the status says there is no other
                strength, searching, exists = 0j, False, False
                continue
            if searching and guess != -strength:
                strength = -guess
                continue
            searching = False
        if statistics or math.e * numbers[RANK] > determinant * MAX_CONDITION**2:  # that bounds condition²
            whiten(system, solver.whitening)
            found = condition(system, solver.whitening, solver.squares)
            numbers[CONDITION] = found if numbers[VERDICT] == SOLVED else math.nan
            if found > MAX_CONDITION:
                least_pivot = weakest * 1.001
                continue
        numbers[DEGREE] = degree
        return add_product(objective, -strength, size).real, size.real, exists


@inner
def _judge(system: System, numbers: Floats) -> tuple[float, float]:
    """Fill in the verdict and rank. Returns the least and the product of the pivots, each as a share."""
    verdict, rank, weakest, determinant = SOLVED, 0, 1.0, 1.0
    for term in range(len(system.fates) - 1):
        if system.fates[term] == SOLVED:
            share = system.pivots[term] / system.original[term, term].real
            rank, weakest, determinant = rank + 1, min(weakest, share), determinant * share
        elif system.fates[term] >= HELD:
            verdict = max(verdict, system.fates[term])
    numbers[VERDICT], numbers[RANK] = verdict, rank
    return weakest, determinant


@inner
def _best_degree(solver: Solver, summary: Wides) -> int:
    """By the Bayesian information criterion, made stricter for few samples."""
    layout, system, faded = solver.layout, solver.system, summary[FADED].real
    n_eff, y = faded * faded / summary[FADED_SQUARED].real, layout.terms - 1
    # No degree is worth raising for the rounding of the samples themselves.
    floor = 1e-29 * (
        own_squares(layout, summary, y) + summary[layout.gram].real * summary[CENTER + 1].real ** 2
    )
    best, least = 0, math.inf
    for degree in range(layout.degree + 1):
        if system.fates[degree] != SOLVED or n_eff < degree + 2.5:
            break
        mean_square, cost = max(system.remaining[degree], floor) / faded, (degree + 1) * math.log(n_eff)
        score = n_eff * math.log(mean_square) + cost * n_eff / (n_eff - degree - 2)
        if solver.question.known_noise:
            score = n_eff * mean_square + cost
        if score < least:
            best, least = degree, score
    return best


@inner
def _evaluate(layout: Layout, summary: Wides, row: Floats, coef: Wides, numbers: Floats) -> None:
    u = sub(first_column(layout, row), summary[CENTER])
    value = rate = 0j
    for power in range(layout.degree, -1, -1):
        rate = add(mul(rate, u), value)
        value = add(mul(value, u), coef[power])
    for column in range(1, layout.columns - 1):
        z = sub(complex(row[layout.first_column + column]), summary[CENTER + column])
        value = add_product(value, z, coef[layout.degree + column])
    numbers[VALUE], numbers[RATE] = value.real, rate.real
