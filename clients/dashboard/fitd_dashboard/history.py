"""How the parameters of a few keys have moved."""

from collections import deque
from typing import Any

from fitd_dashboard.parameters import Fields, parameters

_POINTS = 600
_PARAMETERS = 6


class History:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._points: deque[tuple[float, list[float | None], list[float | None]]] = deque(maxlen=_POINTS)

    def add(self, result: Fields) -> None:
        found, t = parameters(result)[:_PARAMETERS], result["t"]
        if not found or t is None or result["status"] in ("stale", "paused"):
            return
        names = [each.name for each in found]
        if names != self._names or "clock_reset" in result["events"]:
            self._names = names
            self._points.clear()
        while self._points and self._points[-1][0] >= t:  # a replay, or a sample out of order
            self._points.pop()
        self._points.append((t, [each.value for each in found], [each.stderr for each in found]))

    def columns(self) -> dict[str, Any]:
        series = [
            {
                "name": name,
                "values": [values[j] for _, values, _ in self._points],
                "stderr": [errors[j] for _, _, errors in self._points],
            }
            for j, name in enumerate(self._names)
        ]
        return {"t": [t for t, _, _ in self._points], "series": series}
