"""What is asked of the regression kernel, the space it works in, and where it puts its answers."""

from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Wides
from fitd.numerics.elimination import System, make_system
from fitd.numerics.layout import Layout

# The columns of `Answers.numbers`. VERDICT is SOLVED, HELD or UNFIXED.
VERDICT, RANK, VALUE, RATE, ORIGIN, ORIGIN_LOW, CONDITION, RESIDUAL_STD, R2 = range(9)
N_EFF, LOGLIK, AIC, BIC, DOF, NOISE, X_MIN, X_MAX, DEGREE = range(9, 18)
COEF, STDERR, LOCAL_COEF, LOCAL_CENTER = range(4)  # in `Answers.vectors`
COV, ROOT = range(2)  # in `Answers.matrices`


class Question(NamedTuple):
    form: int
    origin: float  # of u; NaN for the newest sample's
    known_noise: bool
    basis: Wides  # see `conversion`
    chooses_degree: bool
    penalty: Floats  # B, with a column for each term; see `penalties`
    ridge: float
    total: bool  # total least squares
    robust_variance: (
        float  # where samples were weighed as they came: cov over that of the weighted fit; else 0
    )


class Answers(NamedTuple):
    """One item a reading; NaN for what is unknown. With no room for matrices, statistics are left out."""

    numbers: Floats
    vectors: Floats
    matrices: Floats


class Solver(NamedTuple):
    layout: Layout
    question: Question
    system: System
    conversion: Wides
    pairs: Wides
    penalty_rows: Wides
    pull: Wides
    bounds: Wides
    filling: Wides
    whitening: Floats
    squares: Floats


def make_answers(layout: Layout, count: int, statistics: bool) -> Answers:
    k = layout.terms - 1
    return Answers(
        np.empty((count, DEGREE + 1)), np.empty((count, 4, k)), np.empty((count * statistics, 2, k, k))
    )


def make_solver(layout: Layout, question: Question) -> Solver:
    k = layout.terms - 1
    shapes = (k, k), (k + 1, 2 * k), (len(question.penalty), k + 1), k, 2, (k, k)
    conversion, pairs, rows, pull, bounds, filling = (np.zeros(shape, np.complex128) for shape in shapes)
    return Solver(
        layout,
        question,
        make_system(layout),
        conversion,
        pairs,
        rows,
        pull,
        bounds,
        filling,
        np.zeros((k, k)),
        np.zeros((4, k, k)),
    )
