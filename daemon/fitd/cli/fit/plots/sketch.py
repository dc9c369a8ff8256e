"""What a picture keeps of one key, in bounded memory."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME
from fitd_client import Result
from fitd_client.parameters import Parameter, followed

_MOST_RESULTS = 2000
_MOST_WALLS = 5000
_SERIAL, _LOT = -2, -1  # the columns that a kept row gains


class Thinned:
    """Rows from which any last n can be drawn evenly: about `size` of them, or all if there are fewer.

    Each row draws a lot u in [0, 1), and stays while u·age < size. So size·ln(N/size) of N stay.
    """

    def __init__(self, size: int) -> None:
        self.count = 0
        self._size, self._random = size, np.random.default_rng(0)
        self._parts: list[Floats] = []
        self._waiting = 0

    def add(self, rows: Floats) -> None:
        serials = np.arange(self.count, self.count + len(rows))
        self._parts.append(np.column_stack([rows, serials, self._random.random(len(rows))]))
        self.count, self._waiting = self.count + len(rows), self._waiting + len(rows)
        if self._waiting > 8 * self._size or len(self._parts) > 1000:
            self._kept()

    def extend(self, later: "Thinned") -> Floats:
        """Returns the rows that it gains, which may still be changed in place."""
        if self._parts:
            self._kept()
        rows = later._kept()
        rows[:, _SERIAL] += self.count
        self._parts.append(rows)
        self.count += later.count
        return rows

    def _kept(self) -> Floats:
        rows = np.concatenate(self._parts)
        rows = rows[rows[:, _LOT] * (self.count - rows[:, _SERIAL]) < self._size]
        self._parts, self._waiting = [rows], 0
        return rows

    def last(self, count: float = math.inf, until: float | None = None) -> Floats:
        """Of the so many rows that end with the one of this time, or with the newest."""
        rows, stop = self._kept(), self.count
        if (until is not None and (at := np.flatnonzero(rows[:, TIME] == until)).size) or (
            until is not None and (at := np.flatnonzero(rows[:, TIME] < until)).size
        ):
            stop = int(rows[at[-1], _SERIAL]) + 1
        start, serials = max(stop - count, 0), rows[:, _SERIAL]
        is_drawn = rows[:, _LOT] * (self.count - start) < self._size
        chosen: Floats = rows[is_drawn & (serials >= start) & (serials < stop), :_SERIAL]
        return chosen


class Sketch:
    def __init__(self, size: int) -> None:
        self.samples = Thinned(size)
        self.result: Result | None = None  # the last that has a fit
        self.history: list[tuple[float, list[Parameter]]] = []
        self.walls: dict[int, tuple[int, Any]] = {}  # by id: the points and ends of its best sighting
        self.in_view: list[Mapping[str, Any]] = []  # the last frame's lines, in the fixed frame
        self.path = Thinned(size // 10)  # of the sensor
        self._results, self._stride = 0, 1

    def note(self, result: Result) -> None:
        if result.status in ("warming_up", "failed"):
            return
        self.result = result
        if not self._results % self._stride:
            self.history.append((result.t, followed(result)))
            if len(self.history) == _MOST_RESULTS:
                self.history, self._stride = self.history[::2], 2 * self._stride
        self._results += 1

    def note_lines(self, lines: list[Any]) -> None:
        self.in_view = lines
        for line in lines:
            if line["state"] == "tracking" and line["n"] > self.walls.get(line["id"], (0,))[0]:
                self.walls[line["id"]] = line["n"], line["endpoints"]
        if len(self.walls) > _MOST_WALLS:
            best = sorted(self.walls.items(), key=lambda wall: -wall[1][0])
            self.walls = dict(best[: _MOST_WALLS // 2])
