"""Find segments among unordered points: grow each seed along its line, through a grid of square cells.

A segment's n members lie in a band of ± the tolerance, and f other points lie in flanks k times as wide.
In even clutter n would be binomial with p = 1/(1 + k); a segment must make that very unlikely.
"""

import math
from typing import NamedTuple

from fitd.numerics.compiler import Floats, Ints, inner, kernel
from fitd.numerics.segments import (
    EFFORT,
    FREE,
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

_TRIED = 1
_PASSES = 24
_FLANK = 5  # tolerances from the line
_SURPRISE = 6.0  # the log-likelihood ratio that a segment needs, beyond the log of the number of points
_FARTHEST_CELL = 1e15


class Grid(NamedTuple):
    """Cells share the buckets of a hash table, so that empty space costs nothing."""

    points: Floats
    size: float  # of a cell
    cells: Ints  # n × 2
    heads: Ints  # each bucket's first point, or -1. Their number is a power of two
    links: Ints  # each point's successor in its bucket
    marks: Ints
    room: Ints  # three places a point: two for the members, and one for a strip


@kernel
def search_points(
    grid: Grid, seeds: Ints, lines: Floats, reach: float, limits: Limits, answers: Floats
) -> int:
    """A seed is a point, with a row of `lines` that holds for about `reach` around it."""
    _fill(grid)
    points, found = grid.points, 0
    effort = 4 * EFFORT * len(points)
    for k in range(len(seeds)):
        if grid.marks[seeds[k]] != FREE or effort < 0:
            continue
        line = Line(lines[k, 0], lines[k, 1], lines[k, 2], lines[k, 3])
        line, members, core, visits = _grow(grid, line, reach, limits)
        effort -= visits
        if len(members) >= MIN_COUNT and _is_edge(grid, line, members, limits):
            describe(line, points, members, core, limits, k < 0, answers[found])
            mark(grid.marks, members, TAKEN)
            found += 1
        else:
            mark(grid.marks, members, _TRIED)
    return found


@inner
def _cell(grid: Grid, place: float) -> int:
    cell = place / grid.size
    return math.floor(cell) if abs(cell) < _FARTHEST_CELL else 0


@inner
def _bucket(grid: Grid, column: int, row: int) -> int:
    return (column * 73856093 + row * 19349663) & (len(grid.heads) - 1)


@inner
def _fill(grid: Grid) -> None:
    for i in range(len(grid.points)):
        column, row = _cell(grid, grid.points[i, 0]), _cell(grid, grid.points[i, 1])
        bucket = _bucket(grid, column, row)
        grid.cells[i, 0], grid.cells[i, 1] = column, row
        grid.links[i], grid.heads[bucket] = grid.heads[bucket], i


@inner
def _grow(grid: Grid, line: Line, reach: float, limits: Limits) -> tuple[Line, Ints, Ints, int]:
    """Gather and fit in turn, trusting the line a little further each time, until the members settle."""
    n, visits = len(grid.points), 0
    members = core = grid.room[:0]
    x, y = line.x, line.y
    for _ in range(_PASSES):
        before = len(members)
        s = (x - line.x) * line.dx + (y - line.y) * line.dy  # start at the seed: the centroid may be in a gap
        line = Line(line.x + s * line.dx, line.y + s * line.dy, line.dx, line.dy)
        start = stop = n
        for side in range(2):
            kept, seen = _walk(grid, line, 1 - 2 * side, reach, limits)
            start, stop, visits = start - side * kept, stop + (1 - side) * kept, visits + seen
        members = grid.room[start:stop]
        if len(members) < 4:
            break
        line, core = fit_core(line, grid.points, members, limits)
        if before - 1 <= len(members) <= before and reach > limits.max_gap:
            break
        least, greatest = extent(line, grid.points, members)
        reach = max(2 * (greatest - least), reach) + limits.max_gap
    return line, members, core, visits


@inner
def _strip(grid: Grid, line: Line, k: int, width: float, start: int) -> tuple[int, int]:
    """List the points within `width` of the line in its kth column of cells (or row, if it is steep).

    They go in `room` from `start`. Gives where they stop, and the work done.
    """
    steep = abs(line.dy) > abs(line.dx)
    u, v, du, dv = (line.y, line.x, line.dy, line.dx) if steep else (line.x, line.y, line.dx, line.dy)
    major = _cell(grid, u) + (k if du > 0 else -k)
    middle = v + ((major + 0.5) * grid.size - u) * dv / du
    half = (width + abs(dv) * grid.size / 2) / abs(du)
    first, stop, visits = _cell(grid, middle - half), start, 1
    for minor in range(first, min(_cell(grid, middle + half), first + 4 * _FLANK) + 1):
        column, row = (minor, major) if steep else (major, minor)
        i = grid.heads[_bucket(grid, column, row)]
        while i >= 0:
            if grid.cells[i, 0] == column and grid.cells[i, 1] == row:
                if abs(across(line, grid.points, i)) < width:
                    grid.room[stop] = i
                    stop += 1
            i, visits = grid.links[i], visits + 1
    return stop, visits


@inner
def _walk(grid: Grid, line: Line, step: int, reach: float, limits: Limits) -> tuple[int, int]:
    """List members outwards from the middle of `room`. Gives their count, and the work done."""
    n, back, points, room = len(grid.points), int(step < 0), grid.points, grid.room
    count = kept = visits = run = 0
    last, joined, k = 0.0, True, -1
    while (k - 2) * grid.size < min(reach, last + limits.max_gap):
        stop, seen = _strip(grid, line, step * k, limits.tolerance, 2 * n)
        k, visits = k + 1, visits + seen + _sort(line, points, room[2 * n : stop], step)
        for i in room[2 * n : stop]:
            s = step * along(line, points, i)
            if s < 0 or (back and s == 0):
                continue  # the walk the other way has it
            if s > reach or s - last > limits.max_gap:
                return kept, visits
            if grid.marks[i] != TAKEN:
                if count > 3 and (s - last) * count > 3 * last:
                    joined, run = False, 0
                room[n + step * count - back] = i
                count, run = count + 1, run + 1
                joined = joined or run > 4  # a few strays beyond a gap don't lengthen an edge
                kept = count if joined else kept
            last = max(last, s)
    return kept, visits


@inner
def _sort(line: Line, points: Floats, members: Ints, step: int) -> int:
    """Shell's sort along the line, as a cell may be crowded. Gives the work done."""
    stride, moves = len(members), 0
    while stride > 1:
        stride = max(stride * 3 // 7, 1)
        for k in range(stride, len(members)):
            i, j = members[k], k
            s = step * along(line, points, i)
            while j >= stride and step * along(line, points, members[j - stride]) > s:
                members[j], j, moves = members[j - stride], j - stride, moves + 1
            members[j] = i
    return moves


@inner
def _is_edge(grid: Grid, line: Line, members: Ints, limits: Limits) -> bool:
    points, count = grid.points, len(members)
    least, greatest = extent(line, points, members)
    if not is_straight(line, points, members, greatest - least, limits):
        return False
    near = far = 0
    start = 2 * len(points)
    for k in range(_cell(grid, least) - 2, _cell(grid, greatest) + 3):
        stop, _ = _strip(grid, line, k, _FLANK * limits.tolerance, start)
        for i in grid.room[start:stop]:
            away = abs(across(line, points, i)) / limits.tolerance
            if away >= 1 and least <= along(line, points, i) <= greatest:
                near, far = near + (away < 2), far + 1
    # The narrow flanks pass an edge that has another beside it.
    surprise = max(_surprise(count, near, 1.0), _surprise(count, far, _FLANK - 1.0))
    return surprise > _SURPRISE + math.log(len(points))


@inner
def _surprise(n: int, f: int, k: float) -> float:
    if n * k < 3 * f:  # the rim of a cloud is twice as dense as its flanks
        return 0.0
    even = (n + f) / (1 + k)
    return n * math.log(n / even) + f * math.log(max(f, 1) / (k * even))
