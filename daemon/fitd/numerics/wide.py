"""Double-double arithmetic: a number is high + low, two floats that together hold 32 digits.

Arrays keep such a *wide* number as a complex one, with the high part real. Only the functions here do
arithmetic on it; multiplying by a real power of two is the one exception. A float is a wide number too.
The error of a sum is about 1e-32 of its larger operand, which is what a Gram matrix needs.
"""

from fractions import Fraction
from typing import TypeVar

from fitd.numerics.compiler import inner
from fitd.numerics.lanes import Lanes, first, fma, fold

Wide = complex
Part = TypeVar("Part", float, Lanes)


def from_fraction(value: Fraction) -> Wide:
    return complex(value, value - Fraction(float(value)))


@inner
def _loose_sum(a_high: Part, a_low: Part, b_high: Part, b_low: Part) -> tuple[Part, Part]:
    total = a_high + b_high
    b_share = total - a_high
    return total, (((a_high - (total - b_share)) + (b_high - b_share)) + b_low) + a_low


@inner
def sum_parts(a_high: Part, a_low: Part, b_high: Part, b_low: Part) -> tuple[Part, Part]:
    total, error = _loose_sum(a_high, a_low, b_high, b_low)
    high = total + error
    return high, error - (high - total)


@inner
def product_parts(a_high: Part, a_low: Part, b_high: Part, b_low: Part) -> tuple[Part, Part]:
    high = a_high * b_high
    return high, fma(a_high, b_low, fma(a_low, b_high, fma(a_high, b_high, -high)))


@inner
def add_product_parts(
    high: Part, low: Part, a_high: Part, a_low: Part, b_high: Part, b_low: Part
) -> tuple[Part, Part]:
    """For a sum of a few dozen products: the low part is left to grow, so that no step waits for the last."""
    product, error = product_parts(a_high, a_low, b_high, b_low)
    return _loose_sum(high, low, product, error)


@inner
def sum_lanes(high: Lanes, low: Lanes) -> Wide:
    for _ in range(3):
        (even_high, odd_high), (even_low, odd_low) = fold(high), fold(low)
        high, low = sum_parts(even_high, even_low, odd_high, odd_low)
    return complex(first(high), first(low))


@inner
def add(a: Wide, b: Wide) -> Wide:
    high, low = sum_parts(a.real, a.imag, b.real, b.imag)
    return complex(high, low)


@inner
def sub(a: Wide, b: Wide) -> Wide:
    return add(a, -b)


@inner
def mul(a: Wide, b: Wide) -> Wide:
    high, low = product_parts(a.real, a.imag, b.real, b.imag)
    rounded = high + low
    return complex(rounded, low - (rounded - high))


@inner
def add_product(total: Wide, a: Wide, b: Wide) -> Wide:
    high, low = product_parts(a.real, a.imag, b.real, b.imag)
    return add(total, complex(high, low))


@inner
def div(a: Wide, b: Wide) -> Wide:
    quotient = complex(a.real / b.real)
    return add(quotient, complex(add_product(a, -quotient, b).real / b.real))


@inner
def scaled(a: Wide, power_of_two: float) -> Wide:
    return complex(a.real * power_of_two, a.imag * power_of_two)
