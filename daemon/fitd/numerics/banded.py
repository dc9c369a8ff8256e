"""Least squares whose rows each touch BAND neighbouring unknowns, by Givens rotations.

The factor R keeps its diagonals as columns, and the rotated right-hand side after them. Rotations don't square the
condition number, so a heavy penalty leaves the straight line that it doesn't touch intact.
"""

import math

from fitd.numerics.compiler import Floats, Ints, kernel

BAND = 4


@kernel
def fold_rows(rows: Floats, starts: Ints, factor: Floats) -> tuple[float, float]:
    """Rotate rows, in the order of their starts, into a zeroed factor. The rows are spoilt.

    Returns the sum of squared residuals, and log det RᵀR.
    """
    squares = log_det = 0.0
    for i in range(len(rows)):
        row = rows[i]
        for lead in range(min(BAND, len(factor) - starts[i])):
            if row[lead]:
                target = factor[starts[i] + lead]
                length = math.sqrt(target[0] * target[0] + row[lead] * row[lead])
                if length:
                    cos, sin = target[0] / length, row[lead] / length
                    for j in range(lead, BAND + 1):
                        place = j - lead if j < BAND else BAND
                        target[place], row[j] = (
                            cos * target[place] + sin * row[j],
                            cos * row[j] - sin * target[place],
                        )
        squares += row[BAND] * row[BAND]
    for j in range(len(factor)):
        log_det += 2 * math.log(factor[j, 0])
    return squares, log_det


@kernel
def solve_factor(factor: Floats, solution: Floats, inverse: Floats) -> None:
    """Also write the diagonals of (RᵀR)⁻¹ within the band. Both have BAND zeroed rows to spare."""
    for i in range(len(factor) - 1, -1, -1):
        total = factor[i, BAND]
        for j in range(1, BAND):
            total -= factor[i, j] * solution[i + j]
        solution[i] = total / factor[i, 0]
        for offset in range(BAND - 1, -1, -1):
            total = 0.0 if offset else 1 / factor[i, 0]
            for j in range(1, BAND):
                total -= factor[i, j] * inverse[i + min(j, offset), abs(j - offset)]
            inverse[i, offset] = total / factor[i, 0]
