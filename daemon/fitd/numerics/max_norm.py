"""Minimise h such that −h ≤ y − a·c ≤ h at every sample.

Only k + 1 samples decide the answer, so the linear program is solved for a few, and then again with those
that lie furthest outside its band, until none does.
"""

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.dense import Stepper

_SLACK = 1e-9  # as a share of the largest residual of least squares
_MOST_ROUNDS = 100


def fit_max_norm(stepper: Stepper) -> Floats | None:
    residuals = stepper.y - stepper.coef @ stepper.terms
    if not stepper.residuals(stepper.coef).any():
        return stepper.coef
    (k, n), size = stepper.terms.shape, np.abs(residuals).max()
    terms, y = stepper.orthonormal() * np.sqrt(n), residuals / size
    batch = min(n, 16 * (k + 1))
    chosen, misses = np.linspace(0, n - 1, batch).astype(np.int64), np.abs(y)
    for _ in range(_MOST_ROUNDS):
        chosen = np.union1d(chosen, np.argpartition(misses, -batch)[-batch:])
        if (change := _solve(terms[:, chosen], y[chosen])) is None:
            return None
        misses = np.abs(y - change @ terms)
        if misses.max() <= misses[chosen].max() + _SLACK:
            return stepper.coef + stepper.step(np.ones(n), size * (change @ terms))
    return None


def _solve(terms: Floats, y: Floats) -> Floats | None:
    from scipy.optimize import linprog  # slow to import, and most fits never need it

    band = np.ones((len(y), 1))
    found = linprog(
        [0] * len(terms) + [1],
        np.block([[terms.T, -band], [-terms.T, -band]]),
        np.concatenate([y, -y]),
        bounds=(None, None),
        method="highs-ds",
        options={"presolve": False, "primal_feasibility_tolerance": _SLACK},
    )
    return found.x[:-1] if found.success else None
