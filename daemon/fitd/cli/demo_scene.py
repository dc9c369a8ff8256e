"""The demo's simulated sensors, with the truth that their fits should find."""

import math
from typing import Any

import numpy as np

FITS = """
[fit.drift]
topic = "thermometer"
model = "polynomial"
degree = 3
y = "temp"
window = "10s"

[fit.edge]
topic = "scanner"
model = "line"
points = ["x", "y"]
window = "1 message"

[fit.room]
topic = "lidar"
model = "edges"
ranges = "ranges"
pose = ["x", "y", "heading"]
"""

TITLES = {
    "drift": "A drifting thermometer: a cubic in time, over the last 10 s",
    "edge": "A moving edge: the line nearest to each scan of 60 points",
    "room": "A robot circling in a room: each wall that its lidar sees, and where it is",
}

_DRIFT_PERIOD = 40  # seconds; slow enough that a cubic follows it within the noise
_TEMPERATURE_NOISE = 0.2
_POINT_NOISE = 0.01
_BEAMS = np.linspace(-0.75 * math.pi, 0.75 * math.pi, 271)
_WALLS = {
    "east": (0.0, 4.0),
    "north": (math.pi / 2, 3.0),
    "west": (math.pi, 3.5),
    "south": (-math.pi / 2, 2.5),
}


class Scene:
    def __init__(self) -> None:
        self._random = np.random.default_rng()

    def messages(self, start: float, end: float) -> dict[str, dict[str, Any]]:
        """What each topic measured after `start` and up to `end`."""
        times = np.linspace(start, end, 3)[1:]
        temperatures = [_temperature(t)[0] for t in times] + self._random.normal(
            0, _TEMPERATURE_NOISE, len(times)
        )
        angle, d = _edge(end)
        along = np.linspace(-1, 1, 60)
        points = d * np.array([[math.cos(angle)], [math.sin(angle)]])
        points = points + np.outer([-math.sin(angle), math.cos(angle)], along)
        x, y = points + self._random.normal(0, _POINT_NOISE, points.shape)
        return {
            "thermometer": {"t": times, "temp": temperatures},
            "scanner": {"t": end, "x": x, "y": y},
            "lidar": self._scan(end),
        }

    def _scan(self, t: float) -> dict[str, Any]:
        """With the fields of a ROS LaserScan."""
        x, y, heading = 1.5 * math.cos(t / 3), 1.5 * math.sin(t / 3), t / 3 + math.pi / 2
        angles, distances = np.array(list(_WALLS.values())).T[..., None]
        facing = np.maximum(np.cos(heading + _BEAMS - angles), 1e-9)
        ranges = ((distances - x * np.cos(angles) - y * np.sin(angles)) / facing).min(axis=0)
        return {
            "t": t,
            "x": x,
            "y": y,
            "heading": heading,
            "ranges": ranges + self._random.normal(0, _POINT_NOISE, len(ranges)),
            "angle_min": _BEAMS[0],
            "angle_increment": _BEAMS[1] - _BEAMS[0],
            "range_max": 30.0,
        }


def nearest_wall(normal: list[float], d: float) -> tuple[str, float]:
    """The name and true distance of the wall that a line is."""
    bearing = math.atan2(normal[1] * d, normal[0] * d)
    name = max(_WALLS, key=lambda name: math.cos(_WALLS[name][0] - bearing))
    return name, _WALLS[name][1]


def truth(fit: str, t: float) -> dict[str, float]:
    """The true values of a fit's first parameters, in their order."""
    if fit == "drift":
        return dict(zip(("temperature (°C)", "rate (°C/s)"), _temperature(t), strict=True))
    return dict(zip(("angle (rad)", "distance (m)"), _edge(t), strict=True))


def _temperature(t: float) -> tuple[float, float]:
    """The value and its rate."""
    omega = 2 * math.pi / _DRIFT_PERIOD
    return 20 + 3 * math.sin(omega * t), 3 * omega * math.cos(omega * t)


def _edge(t: float) -> tuple[float, float]:
    """The angle of its normal, and its distance from the origin."""
    return 0.8 + 0.5 * math.sin(t / 3), 2 + 0.5 * math.sin(t / 5)
