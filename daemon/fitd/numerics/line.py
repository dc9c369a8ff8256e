"""Read lines and planes from summaries: minimise Σ f·w·distance², with distances at right angles.

The flat goes through the centroid, along the widest axes of the scatter S. They are found in floats, and found
again from S as taken along them in double-double, so a thin cloud keeps every digit of its thickness.
The symbols are those of `flat`, with H = Σ f²·w·φφᵀ times the variance of the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from fitd.numerics.compiler import Floats, Wides, inner, kernel
from fitd.numerics.elimination import HELD, rounding_floor
from fitd.numerics.flat import (
    DOF,
    N_EFF,
    RMS,
    VERDICT,
    Flat,
    describe,
    diagonalise,
    judge,
    make_flat,
    reset_axes,
    sandwich,
    spread_across,
    write_ends,
)
from fitd.numerics.holding import FAINT, KEPT, LEVEL, flat_information
from fitd.numerics.layout import CENTER, FADED, FADED_SQUARED, Layout, entry
from fitd.numerics.readings import NEWEST, Readings
from fitd.numerics.uncertainty import degrees_of_freedom
from fitd.numerics.wide import add, add_product, div


class Task(NamedTuple):
    layout: Layout
    known_noise: bool
    may_lack_z: bool
    flat: Flat
    scatter: Wides  # S


def make_task(layout: Layout, along: int, known_noise: bool, may_lack_z: bool) -> Task:
    return Task(layout, known_noise, may_lack_z, make_flat(along), np.zeros((3, 3), np.complex128))


@kernel
def read_flats(task: Task, readings: Readings, rows: Floats, answers: Floats) -> None:
    layout, flat = task.layout, task.flat
    for i in range(len(readings.marks)):
        summary, mark, hold, answer = readings.sums[i], readings.marks[i], readings.holds[i], answers[i]
        last = readings.points[i, NEWEST, layout.first_column + layout.columns - 1]
        dimensions = layout.columns - (task.may_lack_z and last == 0 and math.copysign(1.0, last) < 0)
        weight, floor = summary[layout.gram].real, _center(task, dimensions, summary)
        answer[N_EFF] = summary[FADED].real ** 2 / summary[FADED_SQUARED].real
        is_held = (
            layout.fading
            and flat_information(layout, flat.along, summary) * mark.scale < FAINT * hold[LEVEL, 0]
        )
        _find_axes(task, dimensions, is_held, hold)
        answer[VERDICT] = HELD if is_held else judge(flat, dimensions, weight, answer[N_EFF], floor)
        answer[RMS] = math.sqrt(spread_across(flat, dimensions) / weight)
        answer[DOF] = degrees_of_freedom(summary, _find_noise(task, dimensions, summary))
        sandwich(flat, dimensions, weight)
        describe(flat, dimensions, answer)
        if flat.along == 1:
            _find_ends(task, dimensions, summary, rows[mark.start : mark.stop], answer)


@inner
def _center(task: Task, dimensions: int, summary: Wides) -> float:
    """Find the centroid and S. Returns the spread that rounding alone can give."""
    layout, floor = task.layout, 0.0
    task.flat.origin[2] = 0
    for i in range(dimensions):
        mean = div(summary[layout.gram + entry(1, i + 1, 0)], summary[layout.gram])
        task.flat.origin[i] = add(summary[CENTER + i], mean).real
        floor += rounding_floor(layout, summary, i + 1)
        for j in range(i + 1):
            task.scatter[i, j] = task.scatter[j, i] = add_product(
                summary[layout.gram + entry(1, i + 1, j + 1)],
                -mean,
                summary[layout.gram + entry(1, j + 1, 0)],
            )
    return floor


@inner
def _find_axes(task: Task, dimensions: int, is_held: bool, hold: Floats) -> None:
    flat = task.flat
    reset_axes(flat)
    for i in range(3):
        for j in range(i + 1):
            spread = hold[KEPT, i * (i + 1) // 2 + j] if is_held else task.scatter[i, j].real
            flat.scatter[i, j] = flat.scatter[j, i] = spread if i < dimensions else 0.0
    diagonalise(flat, dimensions)
    for a in range(dimensions):
        for b in range(a + 1):
            total = 0j
            for i in range(dimensions):
                row = 0j
                for j in range(dimensions):
                    row = add_product(row, task.scatter[i, j], complex(flat.axes[b, j]))
                total = add_product(total, row, complex(flat.axes[a, i]))
            flat.scatter[a, b] = flat.scatter[b, a] = total.real
    if not is_held:
        diagonalise(flat, dimensions)


@inner
def _find_noise(task: Task, dimensions: int, summary: Wides) -> float:
    """Fill in H and the variances. Returns Σf − tr G⁻¹H."""
    layout, flat, noise = task.layout, task.flat, task.flat.noise
    h, faded = summary[layout.gram + layout.entries * layout.fading :], summary[FADED].real
    noise[0, 0] = h[0].real
    freedom = faded - h[0].real / summary[layout.gram].real
    for a in range(flat.along):
        for b in range(-1, a + 1):
            total = flat.scatter[a, a] if a == b and not layout.fading else 0.0
            for i in range(dimensions * layout.fading):
                if b < 0:
                    total += flat.axes[a, i] * h[entry(1, i + 1, 0)].real
                for j in range(dimensions * (b >= 0)):
                    total += flat.axes[a, i] * flat.axes[b, j] * h[entry(1, i + 1, j + 1)].real
            noise[a + 1, b + 1] = noise[b + 1, a + 1] = total
        freedom -= noise[a + 1, a + 1] / flat.scatter[a, a]
    for j in range(flat.along, dimensions):
        estimate = max(flat.scatter[j, j], 0.0) / freedom if freedom > 1e-9 * faded else math.nan
        flat.variances[j] = 1.0 if task.known_noise else estimate
    return float(freedom)


@inner
def _find_ends(task: Task, dimensions: int, summary: Wides, rows: Floats, answer: Floats) -> None:
    """The outermost feet on the line: of all rows where they are kept, else of the extreme points."""
    layout, flat, first = task.layout, task.flat, task.layout.first_column
    x, y, z = flat.origin[0], flat.origin[1], flat.origin[2]
    along_x, along_y, along_z = flat.axes[0, 0], flat.axes[0, 1], flat.axes[0, 2]
    least = greatest = 0.0
    for i in range(len(rows)):
        position = (rows[i, first] - x) * along_x + (rows[i, first + 1] - y) * along_y
        if dimensions == 3:
            position += (rows[i, first + 2] - z) * along_z
        least, greatest = min(least, position), max(greatest, position)
    for i in range(layout.extremes, layout.gram, layout.spanned):
        position = 0.0
        for j in range(dimensions):
            position += (summary[i + j].real - flat.origin[j]) * flat.axes[0, j]
        if not math.isnan(position):
            least, greatest = min(least, position), max(greatest, position)
    write_ends(flat, dimensions, least, greatest, answer)
