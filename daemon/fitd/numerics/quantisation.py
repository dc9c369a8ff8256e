"""Tell a reading that flickers between neighbouring levels from one with outliers.

Either can leave most residuals at zero, and with them the median that sets a robust scale.
"""

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.dense import middle, smallest

_OFF_THE_FIT = 3  # scales
_LEAST_SHARE = 0.01  # of the samples, that must lie one level off the fit


def find_quantum(y: Floats, residuals: Floats, scale: float) -> float:
    """The step between levels of y, if the scale is so small as to reject the next level; else 0."""
    sizes = np.abs(residuals)
    off, needed = sizes[sizes > _OFF_THE_FIT * scale], max(2, int(_LEAST_SHARE * len(y)))
    if len(off) < needed:
        return 0.0
    nearest = smallest(off, needed - 1)
    levels = np.sort(y[sizes <= 1.5 * nearest])
    gaps = levels[1:] - levels[:-1]
    gaps = gaps[gaps > 1e-14 * np.abs(levels[1:])]
    if not len(gaps) or not nearest / 1.5 < (quantum := float(gaps.min())) < 2 * nearest:
        return 0.0
    is_regular = np.abs(gaps / quantum - np.round(gaps / quantum)).mean() < 0.02
    # Two levels alone could also be a steady reading and an error code. Only their distance tells.
    is_fine = len(gaps) > 1 or quantum <= max(1, abs(middle(y)) / 10)
    return quantum if is_regular and is_fine else 0.0
