"""Split messages into frames: the points, and a record that goes on as one row with the time, key and pose."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import msgpack
import numpy as np

from fitd.numerics.compiler import Floats
from fitd.samples.batch import Batch
from fitd.samples.columns import read_column
from fitd.samples.expressions import interpret
from fitd.samples.fields import Axis, Field, Record, list_fields
from fitd.samples.options import SampleOptions
from fitd.samples.table import blank_missing
from fitd.samples.values import ABSENT, NUMBERS, Unreadable, brief, unpack

FRAME = Field("number of the frame")  # the column that leads from a row back to its points
_MOST_COORDINATE = 1e60  # its fourth power must be finite

Read = Callable[[Field], Floats]  # a field's batch, or its one number with no dimension


class Cloud(NamedTuple):
    """Points that are given by their coordinates."""

    x: Field
    y: Field

    @classmethod
    def of(cls, points: str | list[str]) -> "Cloud":
        return (
            cls(Axis(points, 0, 2), Axis(points, 1, 2))
            if isinstance(points, str)
            else cls(*map(Field, points))
        )

    def points(self, read: Read) -> Floats:
        x, y = read(self.x), read(self.y)
        if x.ndim and y.ndim and len(x) != len(y):
            raise Unreadable(
                f"batches differ in length: {self.x.name!r} has {len(x)}, and {self.y.name!r} has {len(y)}"
            )
        return np.stack(np.broadcast_arrays(x, y), axis=-1)


class Beams(NamedTuple):
    """Points that are given by their ranges, at evenly spaced angles."""

    ranges: Field
    angle_min: Field | float
    angle_increment: Field | float
    range_max: Field | float
    range_min: Field | float | None  # None: the field of this name, if there is one

    def points(self, read: Read) -> Floats:
        ranges = np.atleast_1d(read(self.ranges))
        if not len(ranges):
            return np.empty((0, 2))
        first, step = (self._number(name, read) for name in ("angle_min", "angle_increment"))
        if not (math.isfinite(first + step * len(ranges)) and step):
            raise Unreadable(f"angle_min {first:g} and angle_increment {step:g} don't spread the beams")
        least, most = (self._number(name, read) for name in ("range_min", "range_max"))
        returned = (ranges > 0) & (ranges >= least) & (ranges < most)
        return (_rays(first, step, len(ranges)) * ranges[:, None])[returned]

    def _number(self, option: str, read: Read) -> float:
        if isinstance(source := getattr(self, option), float):
            return source
        try:
            number = read(source or Field(option))
            if number.size != 1 or math.isnan(number.item()):
                raise Unreadable(f"the field {(source or Field(option)).name!r} should hold one number")
        except Unreadable as error:
            if source is None:
                return 0.0
            raise Unreadable(f"{error}: set `{option}` to a number, or to the right field") from None
        return number.item()


@lru_cache(maxsize=16)
def _rays(first: float, step: float, count: int) -> Floats:
    angles = first + step * np.arange(count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


class Frames(NamedTuple):
    heads: Batch  # a record for each frame, in which FRAME is its number
    points: dict[int, Floats]  # the usable ones, by that number
    refused: dict[int, str]  # record: cause


class Framer:
    def __init__(self, options: SampleOptions, shape: Cloud | Beams) -> None:
        self._options, self.shape, self._time = options, shape, Field(options.time)
        self._stamp = self._time if "time" in options.model_fields_set else Field("header.stamp")
        self.numbered = 0

    def split(self, batch: Batch, shared: Sequence[Field]) -> Frames:
        """`shared` are the fields that have one value a frame. Joined topics' records pass as they are."""
        heads, places = [], []
        found: dict[int, Floats] = {}
        refused: dict[int, str] = {}
        for place, points in self._gather(batch, refused):
            head = batch.records[place]
            if points is not None:
                try:
                    head = {**self._head(head, shared, batch), FRAME.name: self.numbered + 1}
                except Unreadable as error:
                    refused[place] = str(error)
                    continue
                usable = np.abs(points) <= _MOST_COORDINATE
                self.numbered += 1
                found[self.numbered] = points if usable.all() else points[usable.all(axis=1)]
            heads.append(head)
            places.append(place)
        topics, messages = [batch.topics[i] for i in places], [batch.message_of(i) for i in places]
        is_plain = batch.messages is None and not refused
        return Frames(
            Batch(heads, topics, None if is_plain else messages, batch.arrival, batch.dtype), found, refused
        )

    def _gather(self, batch: Batch, refused: dict[int, str]) -> Iterator[tuple[int, Floats | None]]:
        """Each frame's first record and its points. A message's lone points make one frame for each key."""
        joined = [topic.encode() for topic in self._options.joined_topics]
        for _, places in groupby(range(len(batch.records)), batch.message_of):
            lone: dict[str, tuple[int, list[Floats]]] = {}
            for place in places:
                record = batch.records[place]
                try:
                    points = None if batch.topics[place] in joined else self._points(record, batch)
                except Unreadable as error:
                    refused[place] = str(error)
                    continue
                if points is None or points.ndim == 2:
                    yield place, points
                else:
                    label = (
                        Field(self._options.by).values([record], batch.dtype)[0] if self._options.by else ""
                    )
                    lone.setdefault(_signature(label), (place, []))[1].append(points)
            yield from ((place, np.array(rows)) for place, rows in lone.values())

    def _points(self, record: Record, batch: Batch) -> Floats:
        with np.errstate(all="ignore"):
            return self.shape.points(lambda source: self._read(source, record, batch))

    def _read(self, source: Field, record: Record, batch: Batch) -> Floats:
        values = source.values([record], batch.dtype)
        if values[0] is ABSENT:
            return self._compute(source, record, batch)
        column = read_column(values, NUMBERS, batch.dtype).apart()
        singles, batches, faults = column.numbers, column.batches, column.faults
        if faults:
            raise Unreadable(f"the field {source.name!r} {faults[0]}")
        if isinstance(values[0], str | dict) and not batches and math.isnan(singles[0]):
            raise Unreadable(f"the field {source.name!r} has no usable number: {brief(values[0])}")
        numbers = np.array(batches.get(0, singles[0]), np.float64)
        if self._options.missing:
            blank_missing(numbers, self._options.missing)
        return numbers

    def _compute(self, source: Field, record: Record, batch: Batch) -> Floats:
        meaning = interpret(source.name)
        if isinstance(meaning, str) or isinstance(source, Axis):
            raise Unreadable(f"no field {source.name!r} among {list_fields(record)}")
        values: dict[Any, Any] = {name: self._read(Field(name), record, batch) for name in meaning.names}
        if len({len(value) for value in values.values() if value.ndim}) > 1:
            raise Unreadable(f"the batches in {source.name!r} differ in length")
        return np.asarray(meaning.evaluate(values), np.float64)

    def _head(self, record: Record, shared: Sequence[Field], batch: Batch) -> Record:
        """A frame whose points have times of their own takes the first."""
        head = dict(record)
        for name in {self._time.name, *(source.name for source in shared)}:
            (value,) = Field(name).values([record], batch.dtype)
            if isinstance(value, dict):
                value = unpack(value, batch.dtype)
            if isinstance(value, list | np.ndarray):
                items = value.ravel() if isinstance(value, np.ndarray) else value
                if name != self._time.name and len(set(map(_signature, items))) > 1:
                    raise Unreadable(f"the field {name!r} should have one value a frame, not {brief(value)}")
                head[name] = items[0] if len(items) else None
        if self._stamp is self._time or not self._time.occurs([record]):
            if stamp := _ros_time(self._stamp.values([record], None)[0]):
                head[self._time.name] = stamp
        return head


def _signature(value: object) -> str:
    """For telling values apart. `repr` would run out of stack in a deeply nested one."""
    return brief(value) if isinstance(value, list | dict) else repr(value)


def _ros_time(stamp: object) -> msgpack.Timestamp | None:
    for names in (("sec", "nanosec"), ("secs", "nsecs")):
        if isinstance(stamp, dict) and all(type(stamp.get(name)) is int for name in names):
            return msgpack.Timestamp.from_unix_nano(stamp[names[0]] * 10**9 + stamp[names[1]])
    return None
