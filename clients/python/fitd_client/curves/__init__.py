"""The kinds of curve that a result's `local` field can hold."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
