"""A window's options, in the form that kernels take."""

import math
from typing import NamedTuple

from fitd.numerics.compiler import inner
from fitd.numerics.wide import Wide, div, sub

ALL, SLIDING, TUMBLING, FADING = range(4)  # kinds of window
NEVER, SAMPLES, SECONDS, MESSAGES = range(4)  # clocks

MAX_TERM = 1e140  # so that a sum of squares stays finite


class Rule(NamedTuple):
    kind: int
    clock: int
    span: Wide  # the window's length or half-life, on its clock
    max_jump: float  # seconds
    every_clock: int
    every: Wide
    keeps_rows: bool  # else rows wait only until they are summed
    reads_rows: bool  # the model looks at them, so they must stay put while a reading is out
    max_rows: int
    form: int  # see `holding`
    loss: int  # see `losses`; unless it is SQUARED, each sample is weighed as it comes
    detects: bool  # changes of the model
    max_u: float  # keeps the highest power within MAX_TERM


@inner
def reaches(later: Wide, earlier: Wide, span: Wide) -> bool:
    """Whether later − earlier ≥ span. Decimal times and spans that tie, such as 0.1 s in ns, do tie."""
    return sub(sub(later, earlier), span).real >= -1e-30 * (abs(later.real) + span.real)


@inner
def whole_spans(time: Wide, span: Wide) -> float:
    """floor(time / span), with ties as in `reaches`."""
    spans = div(time, span)
    whole = spans.real // 1
    return whole - 1 if whole == spans.real and spans.imag < -1e-30 * math.fabs(whole) else whole
