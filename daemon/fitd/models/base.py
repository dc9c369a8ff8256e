"""What a model is: its options, the columns that it reads, and a reader of window summaries."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.alert import ALERT_FIELDS, Alert
from fitd.numerics.answers import Question
from fitd.numerics.compiler import Floats
from fitd.numerics.elimination import HELD, SOLVED, UNFIXED
from fitd.numerics.layout import Layout
from fitd.numerics.readings import Readings
from fitd.options import Seconds, SpanOption, suggest
from fitd.samples.fields import Field
from fitd.samples.options import Positive, SampleOptions
from fitd.windows.options import WindowOptions

Fields = dict[str, Any]

STATUSES: dict[float, str] = {SOLVED: "ok", HELD: "held", UNFIXED: "undetermined"}
HEADER_FIELDS = ("v", "fit", "key", "model", "run", "seq", "t", "n", "status", "ok", "events")
PANE_FIELDS = ("window_start", "window_end")


class Design(NamedTuple):
    """The terms that a model needs summed; see `numerics.layout`."""

    columns: dict[str | None, list[Field]]  # without u if that is the time. With several y, a list for each
    timed: bool  # u is the time
    degree: int
    parameters: int
    form: int  # see `numerics.holding`
    spanned: int = 0
    wants_rows: bool = False  # the reader looks at the rows, where the window keeps them
    needs_rows: bool = False  # it can't do without them. The daemon then runs it as a job, in another process
    spare: int = 1  # samples beyond the parameters, before a window that is not full has warmed up
    carried: int = 0  # the last columns are kept in the rows, but not summed
    prepare: Callable[[Floats], None] | None = None  # changes rows in place, before the window takes them


class Reader(ABC):
    """Turns readings into result fields. It may remember something about each key, by slot."""

    def __init__(self) -> None:
        self.memory: dict[int, Any] = {}

    @abstractmethod
    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        """For each reading that is ready, `status` and the model's fields, with nil for what is unknown."""

    def trace(self, readings: Readings, rows: Floats, ready: list[bool]) -> tuple[Floats, Floats, Floats]:
        """For each reading, whether its status is ok, its coefficients and its value."""
        table = np.full((len(ready), 2 + len(self.traced({}))), math.nan)
        for i, fields in enumerate(self.read(readings, rows, ready)):
            if fields:
                table[i] = fields["status"] == "ok", fields.get("value"), *self.traced(fields)
        return table[:, 0], table[:, 2:], table[:, 1]

    def plain_question(self) -> Question | None:
        """What it asks, if that is plain least squares, which a trace can follow from row to row."""
        return None

    @abstractmethod
    def traced(self, fields: Fields) -> Sequence[float | None]:
        """The coefficients that `trace` gives for a result: always as many, with None for those it lacks."""


class Model(SampleOptions, WindowOptions, ABC):
    """All options of a fit. Each model adds its own."""

    model: str
    """The kind of fit, such as "polynomial" or "spline"."""
    min_samples: Annotated[int, Bounds(ge=1)] | None = None
    """Stay warming_up with fewer samples than this. Unset: one more than there are parameters."""
    min_span: SpanOption | None = None
    """Stay warming_up until the samples span this duration, or this much of x if it is a number."""
    max_rate: Positive | None = None
    """The most results a second for a key. The newest state always goes out in the end."""
    fields: list[str] | None = None
    """The model's fields to publish. Unset: all."""
    stale_after: Seconds | None = None
    """Silence after which a stale result goes out. Unset: ten of the key's usual gaps, and at least 5 s."""
    alert: Alert | None = None
    """A limit to forecast, such as {above = 100, within = "1h"}, where x is time."""

    @abstractmethod
    def design(self) -> Design: ...

    @abstractmethod
    def reader(self, layout: Layout) -> Reader: ...

    @abstractmethod
    def blank(self) -> Fields:
        """The model's fields before there is a fit."""

    @property
    def is_linear(self) -> bool:
        """In its coefficients."""
        return False

    @property
    def has_series(self) -> bool:
        """Whether results fall due by themselves, through `every` or `tumbling`."""
        return bool(self.every or self.tumbling)

    @property
    def uses_time(self) -> bool:
        by_time = any(span and span.unit == "seconds" for span in (self.span, self.every, self.min_span))
        design = self.design()
        return by_time or (design.timed and design.degree > 0)

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        design = self.design()
        if self.window and self.window.unit == "samples":
            if self.window.amount < design.parameters:
                raise ValueError(
                    f"window: {self.window} can't fix {design.parameters} parameters; lengthen it"
                )
            if self.min_samples and self.min_samples > self.window.amount:
                raise ValueError(
                    f"min_samples: a window of {self.window} never holds {self.min_samples}; lower it"
                )
        if self.min_span:
            if self.min_span.unit == "messages" or (self.min_span.unit == "samples" and design.spanned != 1):
                raise ValueError('min_span: give a duration such as "10s"; a number needs a model with one x')
            if (
                self.window
                and self.min_span.unit == self.window.unit == "seconds"
                and self.min_span >= self.window
            ):
                raise ValueError(
                    f"min_span: a window of {self.window} never spans {self.min_span}; shorten it"
                )
        if design.needs_rows and self.is_fading:
            raise ValueError(
                "this model or its loss needs the samples, which forgetting doesn't keep: use a window"
            )
        if self.alert and not (design.timed and design.spanned == 1):
            raise ValueError("alert: needs a fit whose one x is time, to forecast from")
        if self.detect_change and (self.tumbling or not self.is_linear):
            raise ValueError(
                "detect_change: needs a model that is linear in coef, in a window that doesn't tumble"
            )
        if self.tumbling and self.max_rate:
            raise ValueError("max_rate and tumbling don't go together: it would drop whole windows")
        known = [*self.blank(), *PANE_FIELDS, *(ALERT_FIELDS if self.alert else ()), *HEADER_FIELDS]
        for name in self.fields or ():
            if name not in known:
                raise ValueError(f"fields: results have no {name!r}; {suggest(name, known)}")
        return self


def nil_for_unknown(value: Any) -> Any:
    """The value with None in place of each NaN or infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list):
        return [nil_for_unknown(item) for item in value]
    if isinstance(value, dict):
        return {name: nil_for_unknown(item) for name, item in value.items()}
    return value
