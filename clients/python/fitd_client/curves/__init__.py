"""The kinds of curve that a result's `local` field can hold."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Evaluation = tuple[Floats, Callable[[], Floats]]  # the values, and their gradient, which only intervals need
