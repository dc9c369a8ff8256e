"""Exact fits, and a slow, obvious model of which rows a window holds. Nothing here imports fitd.

A row is a dict of numbers, with its time `t` in seconds.
"""

import math
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cache
from operator import mul
from typing import NamedTuple

import numpy as np

_DIGITS = Context(prec=60)
_GONE = 500  # half-lives, after which even the square of a 1e15 spike's square is below 1e-90


class Contents(NamedTuple):
    rows: list
    fades: list
    newest: dict
    count: int


@cache
def fading_factor(half_lives):
    whole, part = divmod(half_lives, 1)
    if whole:
        return fading_factor(part) / 2**whole
    return Fraction(round(_DIGITS.multiply(_DIGITS.power(2, -_decimal(part)), 2**160)), 2**160)


def _decimal(number):
    return _DIGITS.divide(Decimal(number.numerator), Decimal(number.denominator))


class Window:
    """All, sliding, tumbling or fading, by samples, seconds or messages, on a clock that never jumps."""

    def __init__(self, kind, span=None, unit="samples"):
        self.kind, self.span, self.unit = kind, span and Fraction(span), unit
        self.accepted = []  # (place on the window's clock, row)
        self.messages = self.late = 0
        self.now = self.newest = None

    def take(self, message):
        for row in message:
            clocks = {"samples": len(self.accepted), "messages": self.messages, "seconds": row["t"]}
            place = Fraction(clocks[self.unit])
            if self.now is None or place >= self.now:
                self.now, self.newest = place, row
            if self._is_open_to(place):
                self.accepted.append((place, row))
            else:
                self.late += 1
        self.messages += 1

    def _is_open_to(self, place):
        if self.kind == "sliding":
            return place > self.now - self.span
        return self.kind != "tumbling" or place // self.span == self.now // self.span

    def contents(self):
        """What a result is the fit of: for a tumbling window, the last that closed."""
        if self.kind == "tumbling":
            return self._last_closed()
        if self.kind == "fading":
            aged = [((self.now - place) / self.span, row) for place, row in self.accepted]
            ages, rows = zip(*(each for each in aged if each[0] < _GONE), strict=True)
            return Contents(list(rows), list(map(fading_factor, ages)), self.newest, len(self.accepted))
        rows = [row for place, row in self.accepted if self._is_open_to(place)]
        return Contents(rows, [1] * len(rows), self.newest, len(rows))

    def _last_closed(self):
        open_pane = (self.now + (self.unit != "seconds")) // self.span
        last = max(
            (pane for place, _ in self.accepted if (pane := place // self.span) < open_pane), default=None
        )
        pane = [(place, row) for place, row in self.accepted if place // self.span == last]
        newest = max(reversed(pane), key=lambda each: each[0])[1] if pane else None
        return Contents([row for _, row in pane], [1] * len(pane), newest, len(pane))


def _over_one_denominator(column):
    ratios = [value.as_integer_ratio() for value in column]
    common = math.lcm(*{bottom for _, bottom in ratios})
    return [top * (common // bottom) for top, bottom in ratios], common


def gram(terms, weights):
    """Σ w·φφᵀ, for rows of terms φ."""
    weights, scale = _over_one_denominator(weights)
    columns = [_over_one_denominator(column) for column in zip(*terms, strict=True)]
    weighted = [(list(map(mul, weights, column)), scale * common) for column, common in columns]
    return [[Fraction(sum(map(mul, a, b)), p * q) for b, q in columns] for a, p in weighted]


def least_squares(terms, ys, weights):
    """The c that minimises Σ w·(y − φ·c)²."""
    system = gram([[*row, y] for row, y in zip(terms, ys, strict=True)], weights)[:-1]
    for i in range(len(system)):
        pivot_row = [value / system[i][i] for value in system[i]]
        system = [[a - row[i] * b for a, b in zip(row, pivot_row, strict=True)] for row in system]
        system[i] = pivot_row
    return [row[-1] for row in system]


def nearest_line(points, weights):
    """The unit normal, d, centroid and rms of the line of least perpendicular distance, to 60 digits."""
    (total, x, y), (_, xx, xy), (_, _, yy) = gram([[1, *point] for point in points], weights)
    xx, xy, yy = xx - x * x / total, xy - x * y / total, yy - y * y / total
    with localcontext(_DIGITS):
        minor = (xx + yy - Fraction(_decimal((xx - yy) ** 2 + 4 * xy**2).sqrt())) / 2
        normal = (xy, minor - xx) if xx > yy else (minor - yy, xy)
        length = Fraction(_decimal(normal[0] ** 2 + normal[1] ** 2).sqrt())
    normal, centroid = [part / length for part in normal], [x / total, y / total]
    return normal, dot(normal, centroid), centroid, math.sqrt(max(minor, 0) / total)


def principal_axes(points, weights):
    """In space: the unit axes and their variances, the widest first, and the centroid, to 60 digits."""
    (total, *sums), *rest = gram([[1, *point] for point in points], weights)
    centroid = [part / total for part in sums]
    scatter = [
        [row[j + 1] / total - centroid[i] * centroid[j] for j in range(3)] for i, row in enumerate(rest)
    ]
    with localcontext(_DIGITS):
        matrix = np.array([[_decimal(part) for part in row] for row in scatter])
        widest, thinnest = _dominant(matrix), _dominant(np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]]))
    axes = [list(map(Fraction, axis)) for axis in (widest, np.cross(thinnest, widest), thinnest)]
    return axes, [dot(axis, [dot(row, axis) for row in scatter]) for axis in axes], centroid


def _dominant(matrix):
    """The eigenvector of the largest eigenvalue, by squaring."""
    for _ in range(16):
        matrix = matrix @ matrix / matrix.trace() ** 2
    column = matrix[matrix.diagonal().argmax()]
    return column / (column @ column).sqrt()


def dot(left, right):
    return sum(Fraction(a) * Fraction(b) for a, b in zip(left, right, strict=True))


def error(found, exact, sizes=None):
    """The worst error in a term, as a share of the largest term. `sizes` are what the numbers multiply."""
    sizes = sizes or [1] * len(exact)
    worst = max(abs(Fraction(a) - b) * size for a, b, size in zip(found, exact, sizes, strict=True))
    return float(worst / max(abs(b) * size for b, size in zip(exact, sizes, strict=True)))
