"""Find a field in a record, by its exact name or by a path such as `imu.accel[2]` or `points[:,0]`."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, repeat
from operator import contains, is_not, itemgetter
from typing import Any, cast

import numpy as np

from fitd.samples.values import ABSENT, Array, Unreadable, brief, to_number, unpack

Record = dict[Any, Any]
Step = str | int | slice

NO_Z = -0.0  # it sums as 0, and needs no column of its own. A z that is sent as −0 is read as +0

_NAME = r"`[^`]+`|[^.\[\]`]+"
_INDEX = r"\s*(?:-?\d{1,18}|:)\s*"  # numpy takes no longer index
_PATH = re.compile(rf"(?:{_NAME})(?:\.(?:{_NAME})|\[{_INDEX}(?:,{_INDEX})*\])*")
_STEP = re.compile(rf"\[([^\]]*)\]|({_NAME})")


@dataclass(frozen=True)
class Field:
    name: str

    @cached_property
    def _steps(self) -> list[Step]:
        return _parse_path(self.name)

    def values(self, records: Sequence[Record], dtype: np.dtype[Any] | None) -> list[Any]:
        """One a record: the value, ABSENT, or an `Unreadable` that says what is wrong with it."""
        name, steps = self.name, self._steps
        if steps == [name]:
            try:
                return list(map(itemgetter(name), records))
            except KeyError:
                return [record.get(name, ABSENT) for record in records]
        if len(records) > 1 and not any(map(contains, records, repeat(name))):
            if values := _follow_all(records, steps):
                return values
        return [record[name] if name in record else _follow(record, steps, dtype) for record in records]

    def occurs(self, records: Sequence[Record]) -> bool:
        if any(map(contains, records, repeat(self.name))):
            return True
        root = self._steps[0]
        if root == self.name or not any(map(contains, records, repeat(root))):
            return False
        return any(value is not ABSENT for value in self.values(records, None))

    def example(self) -> Any:
        return 1.0


@dataclass(frozen=True)
class Has(Field):
    """Whether a record has the field."""

    def values(self, records: Sequence[Record], dtype: np.dtype[Any] | None) -> list[Any]:
        return list(map(is_not, super().values(records, dtype), repeat(ABSENT)))


@dataclass(frozen=True)
class Equals(Field):
    """Whether a field holds this text."""

    text: str

    def values(self, records: Sequence[Record], dtype: np.dtype[Any] | None) -> list[Any]:
        return self._compare(super().values(records, dtype))

    def _compare(self, values: Sequence[Any]) -> list[Any]:
        if set(map(type, values)) <= {str}:
            return list(map(self.text.__eq__, values))
        return list(map(self._compare_one, values))

    def _compare_one(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            value = value.tolist() if value.ndim < 2 else [[]]  # an empty array may have any number of rows
        if type(value) in (list, tuple):
            return (
                self._compare(value) if list not in map(type, value) else Unreadable("is an array of arrays")
            )
        if isinstance(value, str | bytes):
            return value == (self.text if isinstance(value, str) else self.text.encode())
        return value if value is ABSENT or isinstance(value, Unreadable) else None


@dataclass(frozen=True)
class Wave(Field):
    """The cosine or sine of 2π·harmonic·x/period. Without an x, it is of the time."""

    name: str = field(default="wave", init=False)
    x: Field | None
    period: float
    harmonic: int
    sine: bool

    def both_at(self, x: Any, low: Any) -> tuple[Any, Any]:
        """The cosine and the sine. Whole periods are taken off exactly, so that a large x loses nothing."""
        with np.errstate(all="ignore"):
            angle = (np.fmod(x, self.period) + low) * (math.tau * self.harmonic / self.period)
            return np.cos(angle), np.sin(angle)


@dataclass(frozen=True)
class Axis(Field):
    """One coordinate of a field that holds a point, or an N×d array of them."""

    axis: int
    axes: int
    may_lack_z: bool = False  # a point of two coordinates then has NO_Z as its third

    def values(self, records: Sequence[Record], dtype: np.dtype[Any] | None) -> list[Any]:
        return [self.coordinate(value, dtype) for value in super().values(records, dtype)]

    def example(self) -> Any:
        return [1.0] * self.axes

    def coordinate(self, value: Any, dtype: np.dtype[Any] | None) -> Any:
        if value is ABSENT or value is None or isinstance(value, Unreadable):
            return value
        try:
            points = unpack(value, dtype)
        except Unreadable as error:
            return error
        fewest = self.axes - self.may_lack_z
        if isinstance(value, bytes) and len(points) % fewest == 0:
            points = points.reshape(-1, fewest)
        if isinstance(points, np.ndarray) and points.ndim and fewest <= points.shape[-1] <= self.axes:
            return self._of_array(points.reshape(-1, points.shape[-1]))
        if isinstance(points, list | tuple):
            if not points:
                return []
            if size := next((len(point) for point in points if _is_point(point, fewest, self.axes)), 0):
                return self._of_list(points, size)
            if fewest <= len(points) <= self.axes and not isinstance(points[0], list | tuple):
                return self._of_list([points], len(points))[0]
        sizes = "2 or 3" if self.may_lack_z else self.axes
        return Unreadable(f"should hold points of {sizes} coordinates, not {brief(points)}")

    def _of_array(self, points: Array) -> Array:
        if self.axis == points.shape[1]:
            return np.full(len(points), NO_Z)
        column = points[:, self.axis]
        return column + 0.0 if self.may_lack_z and self.axis == 2 and column.dtype.kind == "f" else column

    def _of_list(self, points: Sequence[Any], size: int) -> Any:
        if self.axis == size:
            return [NO_Z] * len(points)
        column = [point[self.axis] if _is_point(point, size, size) else None for point in points]
        return [to_number(z) + 0.0 for z in column] if self.may_lack_z and self.axis == 2 else column


def lacks_z(z: float) -> bool:
    return z == 0 and math.copysign(1, z) < 0


def _is_point(value: Any, fewest: int, most: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and fewest <= len(value) <= most


def _parse_path(name: str) -> list[Step]:
    if not _PATH.fullmatch(name):
        return [name]
    steps: list[Step] = []
    for indices, key in _STEP.findall(name):
        if key:
            steps.append(key.strip("`"))
        else:
            steps += [slice(None) if ":" in index else int(index) for index in indices.split(",")]
    return steps


def _follow_all(values: Any, steps: list[Step]) -> list[Any] | None:
    """The quick way, where every record has the path, through maps and lists alone."""
    try:
        for step in steps:
            if type(step) is not str and (type(step) is slice or set(map(type, values)) != {list}):
                return None
            values = list(map(itemgetter(step), values))
    except (LookupError, TypeError):
        return None
    return cast("list[Any]", values)


def _follow(value: Any, steps: list[Step], dtype: np.dtype[Any] | None) -> Any:
    try:
        for i, step in enumerate(steps):
            if type(step) is str:
                value = value[step]
                continue
            value = unpack(value, dtype)
            if isinstance(value, np.ndarray):
                return value[cast(Any, tuple(steps[i:]))]
            if not isinstance(value, list | tuple):
                return ABSENT
            if isinstance(step, slice):
                return [_follow(item, steps[i + 1 :], dtype) for item in value]
            value = value[int(step)]
    except Unreadable as error:
        return error
    except (LookupError, TypeError):
        return ABSENT
    return value


def explain_field(source: Field, record: Record, dtype: np.dtype[Any] | None, wanted: str = "number") -> str:
    if isinstance(source, Equals):
        source, wanted = Field(source.name), "text"
    (value,) = source.values([record], dtype)
    if value is ABSENT:
        return f"no field {source.name!r} among {list_fields(record)}"
    is_batch = isinstance(value, np.ndarray)  # whose first values say nothing of the row at fault
    return f"the field {source.name!r} has no usable {wanted}" + ("" if is_batch else f": {brief(value)}")


def list_fields(record: Record, most: int = 24) -> str:
    """The paths that a record does have, for a complaint about one that it lacks."""
    paths = [brief(path) for path in islice(_paths(record, "", 4), most + 1)]
    return ", ".join(paths[:most] + ["…"] * (len(paths) > most)) or "no fields"


def _paths(record: Record, prefix: str, depth: int) -> Iterator[str]:
    for name, value in record.items():
        if depth and isinstance(value, dict) and value and b"nd" not in value:
            yield from _paths(value, f"{prefix}{name}.", depth - 1)
        else:
            yield f"{prefix}{name}"
