"""Every straight edge in each frame, tracked from one frame to the next."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, NoReturn, Self

from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Design, Fields, Reader
from fitd.models.edges.extraction import Segments, Settings, find_in_points, find_in_scan, warm_up
from fitd.models.edges.tracker import Tracker
from fitd.models.pose import WithPose, seen_from
from fitd.numerics.compiler import Floats
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import Layout
from fitd.numerics.readings import Readings
from fitd.options import OptionError, Span, SpanOption, as_list
from fitd.samples.expressions import interpret
from fitd.samples.fields import Field
from fitd.samples.frames import FRAME, Beams, Cloud
from fitd.samples.options import Name, Positive

_BEAM_OPTIONS = ("angle_min", "angle_increment", "range_max", "range_min")
_UNFIT = {
    **dict.fromkeys(
        ("window", "tumbling", "half_life", "forgetting", "max_jump"),
        "takes no window: each message is one frame, and `coast` says how long a line outlasts its points",
    ),
    **dict.fromkeys(("weight", "sigma"), "measures each frame's noise itself; `tolerance` overrides that"),
    "sample_rate": "has one time a frame",
}


class Edges(WithPose):
    points: Name | Annotated[list[Name], Bounds(min_length=2, max_length=2)] | None = None
    """Edge points in any order: the two coordinate fields, or one N×2 field."""
    ranges: Name | None = None
    """In place of `points`: the field that holds a scan's ranges, in beam order."""
    angle_min: float | Name = "angle_min"
    """The first beam's angle in radians: a number or a field."""
    angle_increment: float | Name = "angle_increment"
    """The angle from one beam to the next in radians: a number or a field."""
    range_max: Positive | Name = "range_max"
    """A range of this or more is no return: a number or a field."""
    range_min: Annotated[float, Bounds(ge=0)] | Name | None = None
    """A range below this is no return: a number or a field. Unset: the field range_min, if there is one."""
    tolerance: Positive | None = None
    """How far a point may lie from its segment. Unset: follows the frame's noise."""
    min_length: Positive | None = None
    """The shortest segment. Unset: follows the frame's noise and scale."""
    max_gap: Positive | None = None
    """The longest gap within a segment. Unset: follows the points' spacing."""
    coast: SpanOption = Span(Fraction(15), "samples")
    """How long a line is kept unseen: a number of frames, or a duration."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unfit(cls, given: Any) -> Any:
        for name, reason in _UNFIT.items():
            if given.get(name):
                raise ValueError(f"{name}: remove it, as edges {reason}")
        return given

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.points is None) == (self.ranges is None):
            raise ValueError("give either points, for edge points, or ranges, for a scan")
        if self.points and (extra := self.model_fields_set.intersection(_BEAM_OPTIONS)):
            raise ValueError(f"{min(extra)}: applies only to ranges; remove it")
        if self.angle_increment == 0:
            raise ValueError("angle_increment: can't be zero")
        if isinstance(self.range_min, float) and isinstance(self.range_max, float):
            if self.range_min >= self.range_max:
                raise ValueError("range_min: must be below range_max")
        for text in as_list(self.points or self.ranges):
            if not isinstance(meaning := interpret(text), str) and meaning.extras:
                raise ValueError(f"{text!r}: a frame's points take plain arithmetic, with no lag or text")
        return self

    @property
    def uses_time(self) -> bool:
        return super().uses_time or self.coast.unit == "seconds"

    def describe_window(self) -> str:
        return "each frame"

    def design(self) -> Design:
        """Of the one row that stands for a frame."""
        return Design({None: [*map(Field, self.pose or ()), FRAME]}, True, 0, 1, WITH_INTERCEPT, spare=0)

    def shape(self) -> Cloud | Beams:
        if self.points:
            return Cloud.of(self.points)
        given = [getattr(self, name) for name in ("ranges", *_BEAM_OPTIONS)]
        sources: list[Any] = [Field(each) if isinstance(each, str) else each for each in given]
        return Beams(*sources)

    def finder(self) -> Callable[[Floats], Segments]:
        settings = Settings(self.tolerance, self.min_length, self.max_gap)
        return partial(find_in_scan if self.ranges else find_in_points, settings=settings)

    def tracker(self) -> Tracker:
        return Tracker(float(self.coast.amount), self.coast.unit == "seconds", self.ranges is not None)

    def blank(self) -> Fields:
        return {"lines": [], "noise": None}

    def reader(self, layout: Layout) -> Reader:
        return EdgesReader(self)


class EdgesReader(Reader):
    """Its memory holds each key's tracker."""

    def __init__(self, model: Edges) -> None:
        super().__init__()
        self._model = model

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        if not ready:
            warm_up(self._model.ranges is not None)
        slots = readings.marks["slot"].tolist()
        return [self._fields(slot) if is_ready else None for slot, is_ready in zip(slots, ready, strict=True)]

    def _fields(self, slot: int) -> Fields | None:
        tracker = self.memory.get(slot)
        if tracker is None or tracker.frames < (self._model.min_samples or 1):
            return None
        lines = tracker.tracks.fields()
        if self._model.frame == "sensor":
            lines = [seen_from(tracker.pose, line) for line in lines]
        noise = tracker.noise or None
        return {"status": "ok", "t": tracker.time, "n": tracker.points, "lines": lines, "noise": noise}

    def traced(self, fields: Fields) -> NoReturn:
        raise OptionError('edges has no coefficients to trace: set every = "message", and call update')
