"""Where things lie in a row and in a summary.

A row is [weight, time's low part, time, columns…]. The columns are u, z₁, …, zₘ, where u may be the time
itself, and the *terms* are [1, u, u², …, u^degree, z₁, …, zₘ]. For a regression the last term is y.
"""

from typing import NamedTuple

from fitd.numerics.compiler import Floats, inner

WEIGHT, TIME_LOW, TIME = range(3)

# The head of a summary. f is a row's fading factor, 1 unless the window forgets.
COUNT = 0  # rows
FADED = 1  # Σf, over rows of positive weight
FADED_SQUARED = 2  # Σf²
FADED_CUBED = 3  # Σf³
LOG_WEIGHT = 4  # Σf·log w
EARLIEST = 5  # the least time
EPOCH = 6  # the window's own mark: the half-life or tumbling pane that the sums belong to
CENTER = 7  # a value for each column, about which the terms are taken


class Layout(NamedTuple):
    degree: int
    columns: int
    first_column: int  # u's place in a row
    terms: int
    spanned: int  # leading columns whose extreme points are kept
    fading: bool
    extremes: int  # where those points start in a summary
    gram: int  # where G = Σ f·w·φφᵀ starts; under fading, H = Σ f²·w·φφᵀ follows it
    entries: int  # distinct numbers in G
    size: int


def make_layout(degree: int, columns: int, timed: bool, spanned: int, fading: bool) -> Layout:
    terms, copies = degree + columns, 1 + fading
    entries = 2 * degree + 1 + sum(range(degree + 2, terms + 1))
    extremes = CENTER + columns
    gram = extremes + 2 * spanned * spanned * copies
    first_column = TIME if timed else TIME + 1
    size = gram + entries * copies
    return Layout(degree, columns, first_column, terms, spanned, fading, extremes, gram, entries, size)


@inner
def entry(degree: int, i: int, j: int) -> int:
    """The place of G[i, j] within G: first the moments Σuᵠ, then the lower triangle's row for each z."""
    i, j = max(i, j), min(i, j)
    if i <= degree:
        return i + j
    return 2 * degree + 1 + (i * (i + 1) - (degree + 1) * (degree + 2)) // 2 + j


@inner
def first_column(layout: Layout, row: Floats) -> complex:
    """u, with its low part if it is the time."""
    return complex(row[layout.first_column], row[TIME_LOW] if layout.first_column == TIME else 0.0)
