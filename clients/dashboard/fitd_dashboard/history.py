"""How the parameters of a few keys have moved."""

import math
from collections import deque
from itertools import dropwhile
from statistics import median
from typing import Any, NamedTuple

from fitd_client.parameters import Fields
from fitd_dashboard.estimates import estimates

_POINTS = 600
_PARAMETERS = 6
_WILD = 4  # times the usual standard error


class _Point(NamedTuple):
    t: float
    values: list[float | None]
    errors: list[float | None]


class History:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._points: deque[_Point] = deque(maxlen=_POINTS)

    def add(self, result: Fields) -> None:
        found, t = estimates(result)[:_PARAMETERS], result["t"]
        if not found or t is None or result["status"] in ("stale", "paused"):
            return
        names = [each.name for each in found]
        if names != self._names or "clock_reset" in result["events"]:
            self._names = names
            self._points.clear()
        while self._points and self._points[-1].t >= t:  # a replay, or a sample out of order
            self._points.pop()
        self._points.append(_Point(t, [each.value for each in found], [each.stderr for each in found]))

    def columns(self) -> dict[str, Any]:
        points = self._settled()
        series = [
            {
                "name": name,
                "values": [point.values[j] for point in points],
                "stderr": [point.errors[j] for point in points],
            }
            for j, name in enumerate(self._names)
        ]
        return {"t": [point.t for point in points], "series": series}

    def _settled(self) -> list[_Point]:
        """The first estimates of a young fit are wild, and would flatten all that follow."""
        errors = [point.errors[-1] or 0 for point in self._points]
        most = _WILD * median(errors or [0]) or math.inf
        return list(dropwhile(lambda point: (point.errors[-1] or 0) > most, self._points))
