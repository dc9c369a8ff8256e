"""Find segments in a lidar scan: grow each straight run of beams both ways, the longest runs first.

Beams are numbered round a ring, so a wall may cross the seam. The sensor is at the origin.
"""

import math

from fitd.numerics.compiler import Floats, Ints, inner, kernel
from fitd.numerics.segments import (
    EFFORT,
    MIN_COUNT,
    TAKEN,
    Limits,
    Line,
    across,
    along,
    describe,
    extent,
    fit_core,
    is_straight,
    mark,
)

_PASSES = 8
_COARSE = 0.0125  # radians between beams, beyond which a short wall gets too few of them
_EDGE_ON = 0.07  # cos of the incidence beyond which a row of returns is taken for the veil behind an edge


@kernel
def measure_beams(points: Floats, measures: Floats) -> None:
    """For evenly spread beams: the range, its step and turn to the next, and its error.

    The error is from the chord between the beam's neighbours, scaled to have the variance of one range.
    """
    count = measures.shape[1]
    for k in range(count):
        i = 1 + k * (len(points) - 2) // count
        x, y = points[i, 0], points[i, 1]
        ax, ay, bx, by = points[i - 1, 0], points[i - 1, 1], points[i + 1, 0], points[i + 1, 1]
        before, after = ax * y - ay * x, x * by - y * bx
        share = before / (before + after)
        if not 0 <= share <= 1:
            share = 0.5
        here, following = math.sqrt(x * x + y * y), math.sqrt(bx * bx + by * by)
        chord = math.sqrt((ax + share * (bx - ax)) ** 2 + (ay + share * (by - ay)) ** 2)
        measures[0, k], measures[1, k] = here, abs(following - here)
        measures[2, k] = abs(after) / max(here * following, 1e-300)
        measures[3, k] = abs(here - chord) / math.sqrt(1 + share**2 + (1 - share) ** 2)


@kernel
def search_scan(points: Floats, limits: Limits, turn: float, marks: Ints, room: Ints, answers: Floats) -> int:
    """`turn` is the angle between beams. `marks` starts FREE, and `room` has two places a point."""
    n, found, width = len(points), 0, 4
    effort = EFFORT * n
    fewest = MIN_COUNT - (turn > _COARSE) - (turn > 2 * _COARSE)
    while 16 * width < n:
        width *= 2
    while width >= min(fewest - 1, 4) // 2 * 2:
        for first in range(0, n, width // 2):
            middle = (first + width // 2) % n
            if marks[middle] == TAKEN or marks[middle] == width or effort < 0:
                continue
            line, straight = _seed(points, first, width, marks, limits.tolerance)
            if not straight:
                continue
            line, members, core, visits = _grow(line, points, middle, limits, turn, marks, room)
            effort -= visits
            if len(members) >= fewest and _is_wall(line, points, members, fewest, limits):
                describe(line, points, members, core, limits, n > 0, answers[found])
                mark(marks, members, TAKEN)
                found += 1
            else:
                mark(marks, members, width)  # narrower seeds may try again
        width //= 2
    return found


@inner
def _seed(points: Floats, first: int, width: int, marks: Ints, tolerance: float) -> tuple[Line, bool]:
    """The chord of a run of beams, and whether most of them are free and on it."""
    last = (first + width) % len(points)
    dx, dy = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
    length = math.sqrt(dx * dx + dy * dy)
    line = Line(points[first, 0], points[first, 1], dx / length, dy / length)
    misses = 0
    for k in range(first, first + width + 1):
        i = k if k < len(points) else k - len(points)
        misses += marks[i] == TAKEN or not abs(across(line, points, i)) < tolerance
        if 5 * misses > width:
            return line, False
    return line, length > min(3 * tolerance, 0.1 * math.hypot(line.x, line.y))


@inner
def _grow(
    line: Line, points: Floats, middle: int, limits: Limits, turn: float, marks: Ints, room: Ints
) -> tuple[Line, Ints, Ints, int]:
    """Gather and fit in turn until the members settle. Gives the line, members, core and work done."""
    n, visits = len(points), 0
    members = core = room[:0]
    for _ in range(_PASSES):
        before, ends, left = len(members), (n, n), n
        for side in range(2):
            step = 1 - 2 * side
            kept, spanned, seen = _walk(line, points, middle, step, left, limits, turn, marks, room)
            ends = (n - kept, ends[1]) if side else (n, n + kept)
            left, visits = left - spanned, visits + seen
        members = room[ends[0] : ends[1]]
        if len(members) < 4:
            break
        line, core = fit_core(line, points, members, limits)
        if len(members) == before:
            break
    return line, members, core, visits


@inner
def _walk(
    line: Line,
    points: Floats,
    middle: int,
    step: int,
    most: int,
    limits: Limits,
    turn: float,
    marks: Ints,
    room: Ints,
) -> tuple[int, int, int]:
    """List members outwards from the middle of `room`. Gives their count, and the beams spanned and seen."""
    n, back = len(points), int(step < 0)
    distance = line.x * line.dy - line.y * line.dx
    foot = -(line.x * line.dx + line.y * line.dy)
    last = resumed = foot + distance * _tangent(line, points, middle)
    count = kept = spanned = missed = run = 0
    joined, squares = True, 0.0
    for k in range(most):
        i = middle + step * k - back
        i += n if i < 0 else -n if i >= n else 0
        r = across(line, points, i)
        member = marks[i] != TAKEN and abs(r) < limits.tolerance
        s = along(line, points, i) if member else foot + distance * _tangent(line, points, i)
        if not abs(s - last) <= limits.max_gap:
            # Far or slanted walls are sampled thinly, and that is no gap.
            spacing = turn * (distance**2 + (last - foot) ** 2) / abs(distance)
            if not abs(s - last) <= 2.5 * spacing + limits.tolerance:
                return kept, spanned, k
        if not member:
            missed += 1
            continue
        if missed > 1:
            joined, resumed, run, squares = False, s, 0, 0.0
        room[n + step * count - back] = i
        count, run, missed, last, squares = count + 1, run + 1, 0, s, squares + r * r
        # Beyond a gap the wall must go on: a stray, a bin or a wall that crosses the line is not enough.
        close = 6 * squares < run * limits.tolerance**2
        joined = joined or (close and run >= 4 and abs(s - resumed) > 4 * limits.tolerance)
        if joined:
            kept, spanned = count, k + 1
    return kept, spanned, most


@inner
def _tangent(line: Line, points: Floats, i: int) -> float:
    """Of the beam's incidence on the line."""
    x, y = points[i, 0], points[i, 1]
    return float((x * line.dx + y * line.dy) / (x * line.dy - y * line.dx))


@inner
def _is_wall(line: Line, points: Floats, members: Ints, fewest: int, limits: Limits) -> bool:
    least, greatest = extent(line, points, members)
    faces = abs(line.x * line.dy - line.y * line.dx) > _EDGE_ON * math.hypot(line.x, line.y)
    neighbours = 0
    for k in range(1, len(members)):
        neighbours += members[k] == members[k - 1] + 1
    solid = neighbours >= max(
        len(members) // 2, min(MIN_COUNT - 2, fewest - 1)
    )  # chance alignments skip beams
    return faces and solid and is_straight(line, points, members, greatest - least, limits)
