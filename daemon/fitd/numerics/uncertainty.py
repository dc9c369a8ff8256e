"""How far to trust a solved system.

W has the rows Vⱼ/√Dⱼ, so G⁻¹ = WᵀW. Under forgetting or a penalty the spread is G⁻¹HG⁻¹ = WᵀMW with
M = WHWᵀ. All cancellation is in V and M, which are taken in double-double; float64 serves for the rest.
"""

import math

from fitd.numerics.compiler import Floats, Wides, inner
from fitd.numerics.elimination import SOLVED, System
from fitd.numerics.layout import FADED, FADED_CUBED, FADED_SQUARED
from fitd.numerics.wide import add_product


@inner
def whiten(system: System, root: Floats) -> None:
    """root = W"""
    for i in range(len(root)):
        scale = 1 / math.sqrt(system.pivots[i]) if system.fates[i] == SOLVED else 0.0
        for j in range(len(root)):
            root[i, j] = system.rows[i, j].real * scale


@inner
def degrees_of_freedom(summary: Wides, freedom: float) -> float:
    """For Student's t, given ν = Σf − tr G⁻¹H: Satterthwaite's, to first order in the parameters.

    Where rows count alike, each parameter costs one. Under steady forgetting it costs a third, as the fit
    takes most from the newest residuals, which leaves the rest more even.
    """
    faded, squared = summary[FADED].real, summary[FADED_SQUARED].real
    unevenness, n_eff = summary[FADED_CUBED].real * faded / (squared * squared), faded * faded / squared
    cost = max(3 - 2 * unevenness, 0.0)
    return float(n_eff * (1 - cost) + cost * freedom * (n_eff / faded))


@inner
def condition(system: System, whitening: Floats, squares: Floats) -> float:
    """The 2-norm condition of the solved terms, centred and scaled to unit length. `squares` is scratch."""
    k, product = len(whitening), 1.0
    matrix, lengths = squares[0], squares[3, 0]
    for i in range(k):
        lengths[i] = math.sqrt(system.original[i, i].real)
    for inverse in range(2):
        for i in range(k):
            for j in range(k):
                value = 0.0
                if system.fates[i] == SOLVED and system.fates[j] == SOLVED:
                    if inverse:
                        for row in range(max(i, j), k):
                            value += (whitening[row, i] * lengths[i]) * (whitening[row, j] * lengths[j])
                    else:
                        value = system.original[i, j].real / lengths[i] / lengths[j]
                matrix[i, j] = value
        product *= _largest_eigenvalue(matrix, squares[1], squares[2])
    return math.sqrt(product)


@inner
def _largest_eigenvalue(matrix: Floats, power: Floats, square: Floats) -> float:
    """By repeated squaring, which needs no starting vector. Good to three digits."""
    k, source = len(matrix), matrix
    for _ in range(11):
        trace = next_trace = 0.0
        for i in range(k):
            trace += source[i, i]
        for i in range(k):
            for j in range(i + 1):
                total = 0.0
                for m in range(k):
                    total += source[i, m] * source[j, m]
                square[i, j] = square[j, i] = total / (trace * trace)
            next_trace += square[i, i]
        source, square, power = square, power, square
        if next_trace > 1 - 1e-4:
            break
    value = 0.0
    for i in range(k):
        for j in range(k):
            value += source[i, j] * matrix[i, j]
    return value / next_trace


@inner
def sandwich(filling: Wides, system: System, root: Floats, middle: Floats) -> float:
    """Turn root = W into CᵀW, where M = CCᵀ and H is the filling, and return tr G⁻¹H = tr M."""
    k, trace = len(root), 0.0
    for a in range(k):
        for i in range(a + 1):
            total = 0j
            for j in range(a + 1):
                total = add_product(total, filling[i, j], system.rows[a, j])
            system.column[i] = total
        for b in range(a + 1):
            total = 0j
            for i in range(b + 1):
                total = add_product(total, system.rows[b, i], system.column[i])
            value = total.real * root[a, a] * root[b, b]
            if a == b:
                trace += value
            for m in range(b):
                value -= middle[a, m] * middle[b, m]
            if a == b:
                middle[a, a] = math.sqrt(max(value, 0.0))
            else:
                middle[a, b] = value / middle[b, b] if middle[b, b] > 0 else 0.0
    for b in range(k):
        for j in range(k):
            value = 0.0
            for a in range(b, k):
                value += middle[a, b] * root[a, j]
            root[b, j] = value
    return trace
