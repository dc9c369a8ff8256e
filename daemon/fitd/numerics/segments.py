"""Fit one segment to its members, which come in order along it: minimise Σ w·r².

r is a point's distance across the line, and s its place along it. Edge points have w = 1. A lidar's noise
σ is along the beam, so r has variance σ²·cos²φ at incidence φ, and w = 1/cos²φ. From the weighted centroid,
var(offset) = σ²/Σw and var(angle) = σ²/Σw·s², and the two are uncorrelated.
"""

import math
from typing import NamedTuple

from fitd.numerics.compiler import Floats, Ints, inner

# The columns of the answers. The two end points take four, from ENDS.
CENTROID_X, CENTROID_Y, ANGLE, COUNT, RMS, VAR_ANGLE, VAR_OFFSET, ENDS = range(8)
COLUMNS = ENDS + 4

MIN_COUNT = 6
FREE, TAKEN = 0, -1  # a point's mark. A search may use positive ones for free points that it has tried
EFFORT = 500  # a search ends after this many visits for each point, which keeps any input linear

_STRAY_SIGMAS = 3.0  # an end that leaves the line by this much belongs to the next wall
_BEND_SIGMAS, _BEND_TOLERANCES, _BEND_LENGTHS = 3.5, 0.6, 0.015  # an arc's sagitta is above all three
_GRAZING = 0.1  # the least cos²φ: a real beam has a width, so grazing returns are not exact
_NOISE_WEIGHT = 10  # the frame's noise counts as this many residuals


class Limits(NamedTuple):
    noise: float
    tolerance: float
    min_length: float
    max_gap: float
    pixel: float  # the step to which coordinates were rounded, or 0


class Line(NamedTuple):
    """A point on it, and its unit direction."""

    x: float
    y: float
    dx: float
    dy: float


@inner
def along(line: Line, points: Floats, i: int) -> float:
    return float((points[i, 0] - line.x) * line.dx + (points[i, 1] - line.y) * line.dy)


@inner
def across(line: Line, points: Floats, i: int) -> float:
    return float((points[i, 0] - line.x) * line.dy - (points[i, 1] - line.y) * line.dx)


@inner
def extent(line: Line, points: Floats, members: Ints) -> tuple[float, float]:
    least, greatest = math.inf, -math.inf
    for i in members:
        s = along(line, points, i)
        least, greatest = min(least, s), max(greatest, s)
    return least, greatest


@inner
def mark(marks: Ints, members: Ints, value: int) -> None:
    for i in members:
        marks[i] = value


@inner
def fit_core(line: Line, points: Floats, members: Ints, limits: Limits) -> tuple[Line, Ints]:
    """A better line, and the members that it rests on: not those at the ends, which may be round a corner."""
    least, greatest = extent(line, points, members)
    n = len(members)
    start, stop = 0, n
    for k in range(n // 5):
        s, t = along(line, points, members[k]), along(line, points, members[n - 1 - k])
        if min(s - least, greatest - s) < limits.tolerance:
            start = k + 1
        if min(t - least, greatest - t) < limits.tolerance:
            stop = n - 1 - k
    core = members[start:stop]
    line, variance = _fit(line, points, core)
    head, tail = _strays(line, points, core, max(variance, limits.noise**2), limits.pixel)
    if head + tail:
        core = core[head : len(core) - tail]
        line, _ = _fit(line, points, core)
    return line, core


@inner
def _fit(line: Line, points: Floats, members: Ints) -> tuple[Line, float]:
    """The unweighted fit and its mean r². Sums are taken from a nearby line, so that nothing cancels."""
    s1 = r1 = ss = sr = rr = 0.0
    for i in members:
        s, r = along(line, points, i), across(line, points, i)
        s1, r1, ss, sr, rr = s1 + s, r1 + r, ss + s * s, sr + s * r, rr + r * r
    n = len(members)
    s, r = s1 / n, r1 / n
    return _moved(line, s, r, ss / n - s * s, sr / n - s * r, rr / n - r * r)


@inner
def _moved(line: Line, s: float, r: float, ss: float, sr: float, rr: float) -> tuple[Line, float]:
    """The major axis of a scatter about (s, r) in a line's own frame, and the minor eigenvalue."""
    turn = math.atan2(2 * sr, ss - rr) / 2
    cos, sin = math.cos(turn), math.sin(turn)
    x, y = line.x + s * line.dx + r * line.dy, line.y + s * line.dy - r * line.dx
    minor = max(rr * cos * cos - 2 * sr * cos * sin + ss * sin * sin, 0.0)
    return Line(x, y, cos * line.dx + sin * line.dy, cos * line.dy - sin * line.dx), minor


@inner
def _strays(line: Line, points: Floats, members: Ints, variance: float, pixel: float) -> tuple[int, int]:
    """How many members at each end lie to one side together, as they do beyond a shallow corner."""
    head = tail = 0
    head_sum = tail_sum = 0.0
    head_best = tail_best = _STRAY_SIGMAS**2 * variance
    for k in range(1, len(members) // 4):
        head_sum += across(line, points, members[k - 1])
        tail_sum += across(line, points, members[len(members) - k])
        if head_sum**2 > k * head_best and abs(head_sum) > k * pixel:
            head, head_best = k, head_sum**2 / k
        if tail_sum**2 > k * tail_best and abs(tail_sum) > k * pixel:
            tail, tail_best = k, tail_sum**2 / k
    return head, tail


@inner
def is_straight(line: Line, points: Floats, members: Ints, length: float, limits: Limits) -> bool:
    """Whether it is long, thin, and no arc. The bend is the term in u² of r, with u = s/length."""
    line, _ = _fit(line, points, members)
    uu = uuu = uuuu = ruu = rr = 0.0
    for i in members:
        u, r = along(line, points, i) / length, across(line, points, i)
        uu, uuu, uuuu, ruu, rr = uu + u * u, uuu + u * u * u, uuuu + (u * u) ** 2, ruu + r * u * u, rr + r * r
    n = len(members)
    spread = uuuu - uu * uu / n - uuu * uuu / uu
    bend = ruu / spread
    explained = bend * ruu
    sagitta = max(_BEND_TOLERANCES * limits.tolerance, _BEND_LENGTHS * length, limits.pixel)
    # A rough wall has some bend too, but that explains little of its residuals.
    curved = abs(bend) / 4 > sagitta and explained > max(_BEND_SIGMAS**2 / (n - 3), 0.8) * (rr - explained)
    return length >= limits.min_length and 12 * rr < uu * length * length and not curved


@inner
def describe(
    line: Line, points: Floats, members: Ints, core: Ints, limits: Limits, beams: bool, answer: Floats
) -> None:
    line, weight, spread, squares = _weighted_fit(line, points, core, limits.noise if beams else 0.0)
    variance = (squares + _NOISE_WEIGHT * limits.noise**2) / (len(core) - 2 + _NOISE_WEIGHT)
    # Rounding that the residuals don't show has moved the whole line, as along a row of pixels.
    hidden = max((limits.pixel * max(abs(line.dx), abs(line.dy))) ** 2 / 12 - squares / weight, 0.0)
    answer[VAR_ANGLE] = (variance + hidden * weight) / spread
    answer[VAR_OFFSET] = variance / weight + hidden
    answer[CENTROID_X], answer[CENTROID_Y] = line.x, line.y
    side = math.copysign(1.0, line.x * line.dy - line.y * line.dx)  # the normal points away from the origin
    line = Line(line.x, line.y, side * line.dx, side * line.dy)
    answer[ANGLE] = math.atan2(-line.dx, line.dy)
    least, greatest = extent(line, points, members)
    answer[ENDS], answer[ENDS + 1] = line.x + least * line.dx, line.y + least * line.dy
    answer[ENDS + 2], answer[ENDS + 3] = line.x + greatest * line.dx, line.y + greatest * line.dy
    total = 0.0
    for i in members:
        total += across(line, points, i) ** 2
    answer[COUNT], answer[RMS] = len(members), math.sqrt(total / len(members))


@inner
def _weighted_fit(
    line: Line, points: Floats, core: Ints, beam_noise: float
) -> tuple[Line, float, float, float]:
    """The line, Σw, Σw·s² and Σw·r²."""
    total = s1 = r1 = ss = sr = rr = slant = 0.0
    for i in core:
        w = 1.0
        if beam_noise:
            x, y = points[i, 0], points[i, 1]
            square = x * x + y * y
            normal = x * line.dy - y * line.dx
            w = 1 / max(normal * normal / square, _GRAZING)
            slant += w * normal * (x * line.dx + y * line.dy) / square
        s, r = along(line, points, i), across(line, points, i)
        total, s1, r1 = total + w, s1 + w * s, r1 + w * r
        ss, sr, rr = ss + w * s * s, sr + w * s * r, rr + w * r * r
    s, r = s1 / total, r1 / total
    ss, sr, rr = ss - s * s1, sr - s * r1, rr - r * r1
    # Noise along a slanted beam moves s and r together, which would turn the line towards the beam.
    line, _ = _moved(line, s, r, ss, sr - min(beam_noise**2, rr / len(core)) * slant, rr)
    return line, total, ss, max(rr - sr * (sr / ss), 0.0)
