"""Find the frequencies f at which a·cos 2πfx + b·sin 2πfx + c explains most of y, in time n log n.

The weighted fit at f needs only Σ w·y·z, Σ w·z and Σ w·z², with z = exp(−2πi·f·x). With each x moved to the
nearest point of a fine grid, FFTs give these sums at every f of a band. The move shifts no phase by over π/8.
"""

import math
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats

_POINTS_A_CYCLE = 8  # of the grid, at the band's width
_OVERSAMPLING = 4  # frequencies to a peak's width
_MOST_PEAKS = 24
_NEAR = 0.8  # a peak this close to the highest may be the best, once it is off the grid


def nyquist(x: Floats) -> float:
    """Half the usual sample rate. x must not be all one value."""
    gaps = np.diff(np.unique(x))
    return 0.5 / float(np.median(gaps))


def candidates(x: Floats, y: Floats, weights: Floats, low: float, high: float) -> list[float]:
    """Frequencies in the band to refine: the highest peak, the runner-up, and any others near them."""
    span = float(np.ptp(x))
    early = x - x.min() < span / 2
    part = early if 2 * np.count_nonzero(early) > len(x) else ~early
    # The widest band for one FFT. Little is lost by leaving a few stragglers out, so they get no large one.
    width = max(2**15 if part.mean() < 0.9 else 2**7, 2 * len(x)) / span
    if high - low <= width:
        return _peaks(x, y, weights, low, high)
    # Long gaps make too many frequencies to try. The fuller half of the span says where to look.
    found = _peaks(x, y, weights, low, low + width)
    if np.ptp(x[part]) > 0:
        for rough in candidates(x[part], y[part], weights[part], low, high)[:1]:
            start = max(low, rough - width / 2)
            found = [rough, *_peaks(x, y, weights, start, min(high, start + width)), *found[:2]]
    return found


def _peaks(x: Floats, y: Floats, weights: Floats, low: float, high: float) -> list[float]:
    if not high > low:
        return []
    power, spacing = _power(x - x.min(), y, weights / weights.sum(), low, high - low)
    padded = np.concatenate([[0.0], power, [0.0]])
    places = np.flatnonzero((power > padded[:-2]) & (power >= padded[2:]))
    before, at, after = padded[places], padded[places + 1], padded[places + 2]
    shifts = (after - before) / (2 * (2 * at - before - after))  # to the top of a parabola
    heights = at + shifts * (after - before) / 4
    order = np.argsort(-heights)[:_MOST_PEAKS]
    count = max(2, int(np.count_nonzero(heights > _NEAR * heights.max(initial=0.0))))
    return list((low + (places + shifts)[order[:count]] * spacing).tolist())


def _power(x: Floats, y: Floats, weights: Floats, low: float, width: float) -> tuple[Floats, float]:
    """The variance explained at low, low + spacing, …, and that spacing. The weights sum to 1."""
    cells = np.rint(x * (_POINTS_A_CYCLE * width)).astype(np.int64)
    size = 2 ** math.ceil(math.log2(_OVERSAMPLING * max(int(cells.max()), 16)))
    count = size // _POINTS_A_CYCLE
    carrier = np.exp(-2j * np.pi * low * x) if low else 1.0

    def transform(values: Any) -> Any:
        grid = np.zeros(size, values.dtype)
        np.add.at(grid, cells, values)
        return np.fft.fft(grid) if low else np.fft.rfft(grid)

    signal = transform(weights * (y - weights @ y) * carrier)[:count]
    window = transform(weights * carrier)
    doubled = transform(weights * carrier**2) if low else window
    # For the centred z, these are Σ w·|z|² and Σ w·z².
    spread, skew = 1 - abs(window[:count]) ** 2, doubled[: 2 * count : 2] - window[:count] ** 2
    determinant = spread**2 - abs(skew) ** 2
    power = 2 * (spread * abs(signal) ** 2 - (skew.conj() * signal**2).real) / determinant
    return np.where((determinant > 1e-10 * spread) & (spread > 1e-10), power, 0.0), width / count
