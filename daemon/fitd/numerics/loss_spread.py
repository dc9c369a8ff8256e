"""The spread τ of an estimate under a loss ρ: its covariance is τ²·G⁻¹, where G = Σ w·φφᵀ.

With ψ = ρ′, τ² = E ψ²/(E ψ′)² in long windows. There are n residuals r and k parameters. NaN is unknown.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.dense import smallest
from fitd.numerics.losses import TUKEY_REACH
from fitd.numerics.m_estimates import sum_influence

_EFFICIENCY = 0.95  # of Huber's and Tukey's losses in Gaussian noise


def m_spread(kind: int, residuals: Floats, scale: float, k: int) -> float:
    """With Huber's correction for short windows, which is known as H1."""
    n = len(residuals)
    squares, slopes, slope_squares = sum_influence(kind, residuals, scale)
    if n <= k or slopes <= 0:
        return math.nan
    correction = 1 + k / n * (n * slope_squares / slopes**2 - 1)
    return correction * scale * math.sqrt(squares / (n - k)) * n / slopes


def known_m_spread(residuals: Floats) -> float:
    """In unit Gaussian noise, where outliers tell nothing."""
    good = np.count_nonzero(np.abs(residuals) < TUKEY_REACH)
    return math.sqrt(len(residuals) / good / _EFFICIENCY) if good else math.nan


def norm_spread(p: float, residuals: Floats, k: int) -> float:
    sizes, n = np.abs(residuals), len(residuals)
    if n <= k or not sizes.any():
        return math.nan if n <= k else 0.0
    if p > 2:
        z = sizes / sizes.max()
        slope = (p - 1) * np.mean(z ** (p - 2))
        return float(sizes.max() * np.sqrt(np.sum(z ** (2 * p - 2)) / (n - k)) / slope)
    # ψ′ is unbounded at 0, so take a difference of ψ, over Hall and Sheather's width.
    # For p = 1 that gives the sparsity. The fit itself has pulled up to k residuals to 0.
    pulled = round(k * (2 - p))
    sizes = np.partition(sizes, pulled)[pulled:]
    width = smallest(sizes, min(int(1.94 * len(sizes) ** (2 / 3)), int(0.7 * len(sizes))))
    if width == 0:
        return math.nan
    z = sizes / width
    rise = np.mean((z + 1) ** (p - 1) - np.sign(z - 1) * np.abs(z - 1) ** (p - 1))
    return float(width * np.sqrt(np.sum(z ** (2 * p - 2)) / (n - k)) * 2 / rise)


def known_norm_spread(p: float) -> float:
    """In unit Gaussian noise, where E ψ′ = E z·ψ."""
    return float(np.exp(_log_moment(2 * p - 2) / 2 - _log_moment(p)))


def _log_moment(power: float) -> float:
    """log E|z|^power"""
    return power / 2 * math.log(2) + math.lgamma((power + 1) / 2) - math.log(math.pi) / 2
