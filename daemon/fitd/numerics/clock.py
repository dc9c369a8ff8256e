"""Arithmetic on whole columns of times."""

from fitd.numerics.compiler import Floats, Ints, Wides, kernel
from fitd.numerics.layout import TIME, TIME_LOW
from fitd.numerics.wide import add, div

OWN_TIMES, ONE_TIME, NO_TIME = range(3)  # what a batch says about its rows' times


@kernel
def to_seconds(times: Wides, per_second: float) -> None:
    for i in range(len(times)):
        # An integer's two parts may overlap, and `div` is exact only once they don't.
        times[i] = div(add(complex(times[i].real), complex(times[i].imag)), complex(per_second))


@kernel
def space_out(rows: Floats, lengths: Ints, timings: Ints, slots: Ints, counts: Ints, rate: float) -> None:
    """Give each row of a batch its time at this rate. Untimed ones go on from their key's count of rows."""
    row = 0
    for batch in range(len(lengths)):
        for position in range(lengths[batch]):
            slot = slots[row]
            if timings[batch] != OWN_TIMES and slot >= 0:
                steps = position if timings[batch] == ONE_TIME else counts[slot]
                time = add(complex(rows[row, TIME], rows[row, TIME_LOW]), div(complex(steps), complex(rate)))
                rows[row, TIME], rows[row, TIME_LOW] = time.real, time.imag
                counts[slot] += 1
            row += 1
