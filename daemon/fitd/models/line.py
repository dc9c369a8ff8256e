"""The line normal·p = d that is nearest to points in the plane, measured at right angles."""

import math
from typing import Annotated

from pydantic import Field as Bounds

from fitd.models.base import STATUSES, Design, Fields, Model, Reader, nil_for_unknown
from fitd.numerics import line as kernel
from fitd.numerics.compiler import Floats
from fitd.numerics.elimination import HELD, UNFIXED
from fitd.numerics.holding import PERPENDICULAR
from fitd.numerics.layout import Layout
from fitd.numerics.pointer import by_pointer
from fitd.numerics.readings import Readings
from fitd.samples.fields import Axis, Field
from fitd.samples.options import Name

_FIELDS = ("normal", "d", "angle", "direction", "centroid", "endpoints", "rms", "cov", "n_eff", "dof")


class Line(Model):
    points: Name | Annotated[list[Name], Bounds(min_length=2, max_length=2)]
    """The two coordinate fields, or one N×2 field."""

    def design(self) -> Design:
        columns = (
            [Axis(self.points, axis, 2) for axis in range(2)]
            if isinstance(self.points, str)
            else map(Field, self.points)
        )
        return Design({None: list(columns)}, False, 1, 2, PERPENDICULAR, spanned=2, wants_rows=True)

    def blank(self) -> Fields:
        return dict.fromkeys(_FIELDS)

    def reader(self, layout: Layout) -> Reader:
        return LineReader(layout, self.sigma is not None)


class LineReader(Reader):
    """Remembers each key's last normal, so that the next one doesn't flip."""

    def __init__(self, layout: Layout, known_noise: bool) -> None:
        super().__init__()
        self._layout, self._known_noise = by_pointer(layout), known_noise

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        answers = kernel.make_answers(len(readings.marks))
        kernel.read_lines(self._layout, self._known_noise, readings, rows, answers)
        each = zip(ready, readings.marks["slot"].tolist(), answers.tolist(), strict=True)
        return [self._fields(slot, answer) if is_ready else None for is_ready, slot, answer in each]

    def traced(self, fields: Fields) -> list[float | None]:
        return [fields.get("angle"), fields.get("d")]

    def _fields(self, slot: int, answer: list[float]) -> Fields:
        verdict, x, y, d, centroid_x, centroid_y, rms, n_eff, dof, var_angle, covariance, var_d, *ends = (
            answer
        )
        fields: Fields = {"status": STATUSES[verdict], **dict.fromkeys(_FIELDS)}
        fields.update(centroid=[centroid_x, centroid_y], rms=rms, n_eff=n_eff)
        if verdict != UNFIXED:
            last = self.memory.get(slot)
            if (x * last[0] + y * last[1] if last else d) < 0:
                x, y, d, covariance, ends = -x, -y, -d, -covariance, ends[2:] + ends[:2]
            x, y = x + 0.0, y + 0.0  # no negative zero, whose angle is −π
            self.memory[slot] = [x, y]
            fields.update(normal=[x, y], d=d, angle=math.atan2(y, x), direction=[0.0 - y, x])
            fields["endpoints"] = [ends[:2], ends[2:]]
            if verdict != HELD and math.isfinite(var_angle):
                fields["cov"] = [[var_angle, covariance], [covariance, var_d]]
                fields["dof"] = None if self._known_noise else dof
        return fields if math.isfinite(sum(answer)) else nil_for_unknown(fields)
