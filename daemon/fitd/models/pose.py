"""The options `pose` and `frame`, and results as a sensor sees them.

A pose is the sensor's place t = (x, y) and heading in a fixed frame. A point p that the sensor sees lies at
R·p + t in that frame, where R turns by the heading about z.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Fields, Model
from fitd.samples.options import Name


class WithPose(Model):
    pose: Annotated[list[Name], Bounds(min_length=3, max_length=3)] | None = None
    """The fields [x, y, heading] that place the sensor in a fixed frame. The heading is in radians."""
    frame: Literal["fixed", "sensor"] = "fixed"
    """Give results in the fixed frame, or as seen from the newest pose."""

    @model_validator(mode="after")
    def _check_frame(self) -> Self:
        if self.frame == "sensor" and not self.pose:
            raise ValueError('frame: "sensor" needs pose; without one, results are in that frame already')
        return self


def seen_from(pose: Sequence[float], line: Fields) -> Fields:
    """A copy of a 2-D line's fields in the sensor's frame. The normal keeps its side, so d may change sign."""
    x, y, heading = pose
    cos, sin = math.cos(heading), math.sin(heading)

    def turn(vector: Sequence[float]) -> list[float]:
        return [cos * vector[0] + sin * vector[1] + 0.0, cos * vector[1] - sin * vector[0] + 0.0]

    def place(point: Sequence[float]) -> list[float]:
        return turn([point[0] - x, point[1] - y])

    seen = dict(line)
    if line.get("centroid"):
        seen["centroid"] = place(line["centroid"])
    if line.get("endpoints"):
        seen["endpoints"] = [place(end) for end in line["endpoints"]]
    if normal := line.get("normal"):
        across, up = turn(normal)
        seen.update(normal=[across, up], angle=math.atan2(up, across), direction=[0.0 - up, across])
        seen["d"] = line["d"] - normal[0] * x - normal[1] * y
        if line.get("cov"):
            (var_angle, both), (_, var_d) = line["cov"]
            lever = normal[1] * x - normal[0] * y  # what d gains for each radian
            shared = both + lever * var_angle
            seen["cov"] = [[var_angle, shared], [shared, var_d + lever * (both + shared)]]
    return seen


def seen_in_space(pose: Sequence[float], flat: Fields) -> Fields:
    """The same for a plane, or a line in 3-D."""
    x, y, heading = pose
    cos, sin, place = math.cos(heading), math.sin(heading), np.array([x, y, 0])
    turn, seen = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]), dict(flat)
    for name, zero in (("centroid", place), ("endpoints", place), ("normal", 0), ("direction", 0)):
        if flat.get(name):
            seen[name] = (np.subtract(flat[name], zero) @ turn.T).tolist()
    if flat.get("normal"):
        seen["d"] = flat["d"] - float(place @ flat["normal"])
    if flat["cov"]:
        jacobian = np.eye(len(flat["cov"]))
        jacobian[:3, :3] = turn
        if flat.get("normal"):
            jacobian[3, :3] = -place
        else:
            jacobian[3:, 3:] = turn
        seen["cov"] = (jacobian @ flat["cov"] @ jacobian.T).tolist()
    return seen
