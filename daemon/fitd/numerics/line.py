"""Read lines in the plane from summaries: minimise Σ f·w·(normal·p − d)² over unit normals.

The line goes through the centroid, along the major axis of the scatter S, whose eigenvalues are
major ≥ minor. Near the answer it is a regression of the distances on [1, position along the line], which
gives the covariance; `major − minor` in place of `major` allows for the noise in that position.
"""

import math

import numpy as np

from fitd.numerics.compiler import Floats, Wides, inner, kernel
from fitd.numerics.elimination import HELD, SOLVED, UNFIXED, rounding_floor
from fitd.numerics.holding import FAINT, KEPT, LEVEL, total_spread
from fitd.numerics.layout import CENTER, FADED, FADED_SQUARED, Layout, entry
from fitd.numerics.readings import Readings
from fitd.numerics.uncertainty import degrees_of_freedom
from fitd.numerics.wide import Wide, add, add_product, div, mul, sub

# The columns of the answers. The two end points take four, from ENDS.
(
    VERDICT,
    NORMAL_X,
    NORMAL_Y,
    D,
    CENTROID_X,
    CENTROID_Y,
    RMS,
    N_EFF,
    DOF,
    VAR_ANGLE,
    COVARIANCE,
    VAR_D,
    ENDS,
) = range(13)

# A blob is at least this round (minor / major), and a round cloud would look so with at least this chance.
_BLOB_ROUNDNESS, _BLOB_CHANCE = 0.2, 1e-3


def make_answers(count: int) -> Floats:
    return np.empty((count, ENDS + 4))


@kernel
def read_lines(layout: Layout, known_noise: bool, readings: Readings, rows: Floats, answers: Floats) -> None:
    for i in range(len(readings.marks)):
        summary, mark, hold, answer = readings.sums[i], readings.marks[i], readings.holds[i], answers[i]
        weight = summary[layout.gram]
        mean_x, mean_y = div(_sum(layout, summary, 1, 0), weight), div(_sum(layout, summary, 2, 0), weight)
        xx = add_product(_sum(layout, summary, 1, 1), -mean_x, _sum(layout, summary, 1, 0))
        xy = add_product(_sum(layout, summary, 2, 1), -mean_x, _sum(layout, summary, 2, 0))
        yy = add_product(_sum(layout, summary, 2, 2), -mean_y, _sum(layout, summary, 2, 0))
        normal_x, normal_y, gap = _minor_axis(xx, xy, yy)
        major = (xx.real + yy.real + gap) / 2
        minor = max(add_product(mul(xx, div(yy, complex(major))), -xy, div(xy, complex(major))).real, 0.0)
        n_eff = summary[FADED].real ** 2 / summary[FADED_SQUARED].real
        roundness = 4 * (minor / major) / (1 + minor / major) ** 2
        answer[VERDICT] = SOLVED
        if layout.fading and total_spread(layout, summary) * mark.scale < FAINT * hold[LEVEL, 0]:
            answer[VERDICT] = HELD
            kept = hold[KEPT]
            normal_x, normal_y, _ = _minor_axis(complex(kept[0]), complex(kept[1]), complex(kept[2]))
            minor = max(
                normal_x**2 * xx.real + 2 * normal_x * normal_y * xy.real + normal_y**2 * yy.real, 0.0
            )
        elif not major > rounding_floor(layout, summary, 1) + rounding_floor(layout, summary, 2):
            answer[VERDICT], minor = UNFIXED, 0.0
        elif minor > _BLOB_ROUNDNESS * major and roundness ** (n_eff / 2 - 1) > _BLOB_CHANCE:
            answer[VERDICT] = UNFIXED
        x, y = add(summary[CENTER], mean_x), add(summary[CENTER + 1], mean_y)
        answer[NORMAL_X], answer[NORMAL_Y] = normal_x, normal_y
        answer[D] = add_product(mul(x, complex(normal_x)), y, complex(normal_y)).real
        answer[CENTROID_X], answer[CENTROID_Y] = x.real, y.real
        answer[RMS], answer[N_EFF] = math.sqrt(minor / weight.real), n_eff
        _covariance(layout, known_noise, summary, major, minor, answer)
        _end_points(layout, summary, rows[mark.start : mark.stop], answer)


@inner
def _sum(layout: Layout, summary: Wides, i: int, j: int) -> Wide:
    return complex(summary[layout.gram + entry(1, i, j)])


@inner
def _minor_axis(xx: Wide, xy: Wide, yy: Wide) -> tuple[float, float, float]:
    """Its unit vector, and major − minor."""
    difference, twice = sub(yy, xx).real, 2 * xy.real
    gap = math.hypot(difference, twice)
    x, y = (gap + difference, -twice) if difference > 0 else (-twice, gap - difference)  # no cancellation
    length = math.hypot(x, y)
    return x / length, y / length, gap


@inner
def _covariance(
    layout: Layout, known_noise: bool, summary: Wides, major: float, minor: float, answer: Floats
) -> None:
    along_x, along_y = -answer[NORMAL_Y], answer[NORMAL_X]
    weight, faded, gap = summary[layout.gram].real, summary[FADED].real, major - minor
    h_weight, h_along, h_squares = weight, 0.0, major
    if layout.fading:
        h = summary[layout.gram + layout.entries :]
        h_weight, h_along = h[0].real, along_x * h[1].real + along_y * h[3].real
        h_squares = along_x**2 * h[2].real + 2 * along_x * along_y * h[4].real + along_y**2 * h[5].real
    freedom = faded - h_weight / weight - h_squares / major
    variance = 1.0 if known_noise else minor / freedom if freedom > 1e-9 * faded else math.nan
    var_angle, var_offset = variance * (h_squares / gap) / gap, variance * (h_weight / weight) / weight
    both = -variance * (h_along / weight) / gap
    lever = along_x * answer[CENTROID_X] + along_y * answer[CENTROID_Y]  # d moves by this for each radian
    answer[DOF] = degrees_of_freedom(summary, freedom)
    answer[VAR_ANGLE], answer[COVARIANCE] = var_angle, both + lever * var_angle
    answer[VAR_D] = var_offset + 2 * lever * both + lever * lever * var_angle


@inner
def _end_points(layout: Layout, summary: Wides, rows: Floats, answer: Floats) -> None:
    """The outermost feet on the line: of all rows where they are kept, else of the extreme points."""
    along_x, along_y = -answer[NORMAL_Y], answer[NORMAL_X]
    x, y = answer[CENTROID_X], answer[CENTROID_Y]
    least = greatest = 0.0
    for i in range(len(rows)):
        position = (rows[i, layout.first_column] - x) * along_x + (
            rows[i, layout.first_column + 1] - y
        ) * along_y
        least, greatest = min(least, position), max(greatest, position)
    for i in range(layout.extremes, layout.gram, 2):
        position = (summary[i].real - x) * along_x + (summary[i + 1].real - y) * along_y
        if not math.isnan(position):
            least, greatest = min(least, position), max(greatest, position)
    answer[ENDS], answer[ENDS + 1] = x + least * along_x, y + least * along_y
    answer[ENDS + 2], answer[ENDS + 3] = x + greatest * along_x, y + greatest * along_y
