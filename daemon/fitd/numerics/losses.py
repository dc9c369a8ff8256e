"""The weights of Huber's and Tukey's losses.

Minimising Σ ρ(z) over residuals z, in units of the noise, is least squares with the weights ψ(z)/z, ψ = ρ′.
"""

from fitd.numerics.compiler import inner

SQUARED, HUBER, TUKEY = range(3)
KINDS = {"squared": SQUARED, "huber": HUBER, "tukey": TUKEY}

# Each keeps 95% of the efficiency of least squares in Gaussian noise.
HUBER_BEND = 1.345
TUKEY_REACH = 4.685

MAD_OF_GAUSSIAN = 0.6744897501960817  # the median of |z|


@inner
def robust_weight(kind: int, z: float) -> float:
    """ψ(z)/z"""
    if kind == HUBER:
        return 1.0 if abs(z) <= HUBER_BEND else HUBER_BEND / abs(z)
    if kind == TUKEY:
        return (1 - (z / TUKEY_REACH) ** 2) ** 2 if abs(z) < TUKEY_REACH else 0.0
    return 1.0


@inner
def robust_slope(kind: int, z: float) -> float:
    """ψ′(z)"""
    if kind == HUBER:
        return 1.0 if abs(z) <= HUBER_BEND else 0.0
    if kind == TUKEY:
        share = (z / TUKEY_REACH) ** 2
        return (1 - share) * (1 - 5 * share) if share < 1 else 0.0
    return 1.0
