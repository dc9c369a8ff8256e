"""The result fields of a line or plane, from an answer of `numerics.flat`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitd.models.base import STATUSES, Fields, Reader, nil_for_unknown
from fitd.models.pose import seen_from, seen_in_space
from fitd.numerics.compiler import Floats
from fitd.numerics.elimination import HELD, UNFIXED
from fitd.numerics.flat import CENTROID, COV, DOF, ENDS, N_EFF, RMS, VECTOR, VERDICT, D, answer_width
from fitd.numerics.readings import NEWEST, Readings
from fitd.samples.fields import lacks_z
from fitd.samples.points import FIRST, PointColumns

_COMMON = ("rms", "cov", "n_eff", "dof")
_LINE_IN_SPACE = ("direction", "centroid", "endpoints", *_COMMON)
_LINE = ("normal", "d", "angle", *_LINE_IN_SPACE)
_PLANE = ("normal", "d", "centroid", *_COMMON)


class Shape(NamedTuple):
    along: int  # 1 for a line, 2 for a plane
    columns: PointColumns
    may_lack_z: bool  # each key's newest point says whether its line is in space
    known_noise: bool
    is_from_sensor: bool

    def blank(self) -> Fields:
        is_in_space = self.columns.coordinates == 3 and not self.may_lack_z
        return dict.fromkeys(_PLANE if self.along == 2 else _LINE_IN_SPACE if is_in_space else _LINE)


class FlatReader(Reader):
    """Remembers each key's last normal or direction, in the fixed frame, so that the next one doesn't flip."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape, self._blank = shape, shape.blank()
        self._width = answer_width(shape.along, shape.columns.coordinates)

    def traced(self, fields: Fields) -> Sequence[float | None]:
        if self._shape.along == 2:
            return [*(fields.get("normal") or [None] * 3), fields.get("d")]
        if (direction := fields.get("direction")) and len(direction) == 3:
            x, y, z = direction
            return [math.atan2(y, x), math.atan2(z, math.hypot(x, y))]
        return [fields.get("angle"), fields.get("d")]

    def _dimensions(self, readings: Readings) -> list[int]:
        if not self._shape.may_lack_z:
            return [self._shape.columns.coordinates] * len(readings.marks)
        return [3 - lacks_z(z) for z in readings.points[:, NEWEST, FIRST + 2].tolist()]

    def _publish(self, readings: Readings, answers: Floats, ready: list[bool]) -> list[Fields | None]:
        poses = [None] * len(ready)
        if self._shape.is_from_sensor:
            poses = readings.points[:, NEWEST, self._shape.columns.pose].tolist()
        slots = readings.marks["slot"].tolist()
        each = zip(ready, slots, self._dimensions(readings), answers.tolist(), poses, strict=True)
        return [
            self._fields(slot, dimensions, answer, pose) if is_ready else None
            for is_ready, slot, dimensions, answer, pose in each
        ]

    def _fields(self, slot: int, dimensions: int, answer: list[float], pose: list[float] | None) -> Fields:
        fields: Fields = {"status": STATUSES[answer[VERDICT]], **self._blank}
        fields.update(centroid=answer[CENTROID : CENTROID + dimensions], rms=answer[RMS], n_eff=answer[N_EFF])
        if answer[VERDICT] != UNFIXED:
            sign = self._orient(slot, dimensions, answer, pose)
            write = _write_line if dimensions == 2 else _write_plane if self._shape.along == 2 else _write_ray
            write(fields, answer, sign)
            if answer[VERDICT] == HELD or not math.isfinite(answer[COV]):
                fields["cov"] = None
            elif not self._shape.known_noise:
                fields["dof"] = answer[DOF]
        if pose:
            fields = seen_from(pose, fields) if dimensions == 2 else seen_in_space(pose, fields)
        return fields if math.isfinite(sum(answer)) else nil_for_unknown(fields)

    def _orient(self, slot: int, dimensions: int, answer: list[float], pose: list[float] | None) -> float:
        """1 or −1. At first d is positive as published, or a direction's largest part is."""
        x, y, z = answer[VECTOR:ENDS]
        if last := self.memory.get(slot):
            agreement = x * last[0] + y * last[1] + (z * last[2] if len(last) == 3 else 0.0)
        elif dimensions - self._shape.along == 2:
            agreement = max(x, y, z, key=abs)
        else:
            agreement = answer[D] - (x * pose[0] + y * pose[1] if pose else 0.0)
        sign = -1.0 if agreement < 0 else 1.0
        self.memory[slot] = [sign * x, sign * y, sign * z][:dimensions]
        return sign


def _vector(answer: list[float], sign: float) -> list[float]:
    """With no negative zero, whose angle is −π."""
    return [sign * answer[VECTOR] + 0.0, sign * answer[VECTOR + 1] + 0.0, sign * answer[VECTOR + 2] + 0.0]


def _ends(answer: list[float], dimensions: int, sign: float) -> list[list[float]]:
    first, last = answer[ENDS : ENDS + dimensions], answer[ENDS + 3 : ENDS + 3 + dimensions]
    return [first, last] if sign > 0 else [last, first]


def _write_line(fields: Fields, answer: list[float], sign: float) -> None:
    (x, y, _), both = _vector(answer, sign), sign * answer[COV + 1]
    fields.update(normal=[x, y], d=sign * answer[D], angle=math.atan2(y, x), direction=[0.0 - y, x])
    fields.update(endpoints=_ends(answer, 2, sign), cov=[[answer[COV], both], [both, answer[COV + 3]]])


def _write_plane(fields: Fields, answer: list[float], sign: float) -> None:
    cov = [answer[start : start + 4] for start in range(COV, COV + 16, 4)]
    fields.update(normal=_vector(answer, sign), d=sign * answer[D], cov=cov)


def _write_ray(fields: Fields, answer: list[float], sign: float) -> None:
    """A line in space."""
    cov = np.reshape(answer[COV:], (6, 6))
    cov[:3, 3:] *= sign
    cov[3:, :3] *= sign
    fields.update(direction=_vector(answer, sign), endpoints=_ends(answer, 3, sign), cov=cov.tolist())
