"""Tell a reading that flickers between neighbouring levels from one with outliers.

Either can leave most residuals at zero, and with them the median that sets a robust scale.
"""

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.dense import middle

_LEAST_QUANTUM = 3  # scales; the loss itself accepts a nearer level
_LEAST_SHARE = 0.01  # of the samples, that must lie one level off the fit
_NEAR = 50  # levels


def find_quantum(y: Floats, residuals: Floats, scale: float) -> float:
    """The step between levels of y, if the scale is so small as to reject the next level; else 0."""
    gaps = _gaps_between_levels(y)
    if not len(gaps) or (quantum := gaps.item(gaps.argmin())) < _LEAST_QUANTUM * scale:
        return 0.0
    steps = gaps[gaps < _NEAR * quantum] / quantum
    is_regular = np.abs(steps - steps.round()).mean() < 0.02
    one_off = np.count_nonzero(np.abs(np.abs(residuals) / quantum - 1) < 0.5)
    # Two levels alone could also be a steady reading and an error code. Only their distance tells.
    is_fine = len(steps) > 1 or quantum <= max(1, abs(middle(y)) / 10)
    return quantum if is_regular and is_fine and one_off >= max(2, _LEAST_SHARE * len(y)) else 0.0


def _gaps_between_levels(y: Floats) -> Floats:
    """Between the values that recur, if several do: a stray outlier need not lie on a level."""
    ordered = np.sort(y)
    gaps: Floats = ordered[1:] - ordered[:-1]
    if np.count_nonzero(gaps) == len(gaps):
        return gaps
    recurring = np.unique(ordered[1:][gaps == 0])
    levels = recurring if len(recurring) > 1 else ordered
    gaps = np.diff(levels)
    return gaps[gaps > 1e-14 * np.abs(levels[1:])]
