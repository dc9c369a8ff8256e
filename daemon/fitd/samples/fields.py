"""Find a field in a record, by its exact name or by a path such as `imu.accel[2]` or `points[:,0]`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import Any, cast

import numpy as np

from fitd.samples.values import ABSENT, Unreadable, brief, unpack

Record = dict[Any, Any]
Step = str | int | slice

_NAME = r"`[^`]+`|[^.\[\]`]+"
_INDEX = r"\s*(?:-?\d+|:)\s*"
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
        return [record[name] if name in record else _follow(record, steps, dtype) for record in records]

    def example(self) -> Any:
        return 1.0


@dataclass(frozen=True)
class Axis(Field):
    """One coordinate of a field that holds a point, or an N×d array of them."""

    axis: int
    axes: int

    def values(self, records: Sequence[Record], dtype: np.dtype[Any] | None) -> list[Any]:
        return [self._coordinate(value, dtype) for value in super().values(records, dtype)]

    def example(self) -> Any:
        return [1.0] * self.axes

    def _coordinate(self, value: Any, dtype: np.dtype[Any] | None) -> Any:
        if value is ABSENT or value is None or isinstance(value, Unreadable):
            return value
        try:
            points = unpack(value, dtype)
        except Unreadable as error:
            return error
        if isinstance(value, bytes) and len(points) % self.axes == 0:
            points = points.reshape(-1, self.axes)
        if isinstance(points, np.ndarray) and points.shape[-1:] == (self.axes,):
            return points[..., self.axis].reshape(-1)
        if isinstance(points, list | tuple):
            if not points or any(_is_point(point, self.axes) for point in points):
                return [point[self.axis] if _is_point(point, self.axes) else None for point in points]
            if len(points) == self.axes and not isinstance(points[0], list | tuple):
                return points[self.axis]
        return Unreadable(f"should hold points of {self.axes} coordinates, not {brief(points)}")


def _is_point(value: object, axes: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) == axes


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
