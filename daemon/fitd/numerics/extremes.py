"""The least and greatest points in a summary, from which a fit has its range of x or its ends."""

import math

from fitd.numerics.compiler import Floats, Wides, inner
from fitd.numerics.layout import EPOCH, Layout

_EXTREMES_LAST = 8  # half-lives: an extreme point is forgotten after one to two of these spans
_SPAN_EDGE = 1 - 1e-12  # a row at the very start of a span is in it, however its f was rounded


@inner
def find_extremes(layout: Layout, summary: Wides, rows: Floats, column: int, fades: Floats) -> None:
    """Under fading a row belongs to the span of its own age, however long it waited to be summed."""
    faintest, strongest = 0.0, math.inf
    if layout.fading:
        faintest = _SPAN_EDGE * math.exp2(-(summary[EPOCH].real % _EXTREMES_LAST))
    for span in range(1 + layout.fading):
        least = greatest = -1
        low_value, high_value = math.inf, -math.inf
        for i in range(len(rows)):
            if faintest <= fades[i] < strongest:
                value = rows[i, layout.first_column + column]
                if value < low_value:
                    low_value, least = value, i
                if value > high_value:
                    high_value, greatest = value, i
        if least >= 0:
            which = 2 * (span * layout.spanned + column)
            offer_extreme(layout, summary, which, rows[least, layout.first_column :])
            offer_extreme(layout, summary, which + 1, rows[greatest, layout.first_column :])
        faintest, strongest = faintest / 2.0**_EXTREMES_LAST, faintest


@inner
def clear_extremes(summary: Wides, start: int, stop: int) -> None:
    for i in range(start, stop):
        summary[i] = math.nan


@inner
def offer_extreme(layout: Layout, summary: Wides, which: int, point: Floats | Wides) -> None:
    """Extreme 2c is the point that is least in column c, and 2c + 1 the greatest. The older span's follow."""
    place, column = layout.extremes + which * layout.spanned, which // 2 % layout.spanned
    excess = (point[column].real - summary[place + column].real) * (1 if which % 2 else -1)
    if not excess <= 0:
        for i in range(layout.spanned):
            summary[place + i] = point[i]


@inner
def age_extremes(layout: Layout, summary: Wides, before: float) -> None:
    """After the summary has faded from an earlier epoch."""
    spans = summary[EPOCH].real // _EXTREMES_LAST - before // _EXTREMES_LAST
    if spans > 0:
        older = (layout.extremes + layout.gram) // 2
        for i in range(older - layout.extremes):
            summary[older + i] = summary[layout.extremes + i]
        clear_extremes(summary, layout.extremes, older if spans == 1 else layout.gram)
