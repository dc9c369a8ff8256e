"""The options that choose a window."""

import math
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitd.numerics.losses import SQUARED
from fitd.numerics.wide import from_fraction
from fitd.options import Options, Seconds, Span, SpanOption
from fitd.windows.rule import (
    ALL,
    FADING,
    MAX_TERM,
    MESSAGES,
    NEVER,
    SAMPLES,
    SECONDS,
    SLIDING,
    TUMBLING,
    Rule,
)

_CLOCKS = {"samples": SAMPLES, "seconds": SECONDS, "messages": MESSAGES}


class WindowOptions(Options):
    window: SpanOption | None = None
    """The last N samples, a duration, or "N messages". Unset: all samples so far."""
    tumbling: bool = False
    """Back-to-back windows, with one result each."""
    half_life: SpanOption | None = None
    """Fade a sample by half at this age, in samples or as a duration."""
    forgetting: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fade all samples by this factor at each new one."""
    max_jump: Seconds | None = None
    """A time this far from the newest is a jump. Unset: half the window, or one half-life."""
    every: SpanOption | None = None
    """Publish each N samples, each duration of sample time, or each "message". Unset: on any change."""
    detect_change: Literal["report", "reset"] | None = None
    """Give a `change` event when the residuals show a shift; "reset" also starts afresh."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        chosen = [name for name in ("window", "half_life", "forgetting") if getattr(self, name) is not None]
        if len(chosen) > 1:
            raise ValueError(
                f"{' and '.join(chosen)} don't go together: each says which samples count, so keep one"
            )
        for name, span in (("window", self.window), ("every", self.every)):
            if span and span.unit == "samples" and span.amount.denominator != 1:
                raise ValueError(
                    f'{name}: samples come whole; for a duration write "{float(span.amount):g}s"'
                )
        if self.tumbling and not self.window:
            raise ValueError("tumbling: needs a window to say how long each one is")
        if self.tumbling and self.every:
            raise ValueError(
                "every and tumbling don't go together: a tumbling window publishes once, as it closes"
            )
        if self.half_life and self.half_life.unit == "messages":
            raise ValueError('half_life: give a number of samples or a duration such as "30s", not messages')
        if self.every and self.every.unit == "messages" and self.every.amount != 1:
            raise ValueError('every: can be "message", but not several; give samples or a duration')
        if self.max_jump and not self.is_by_time:
            raise ValueError("max_jump: applies only where window or half_life is a duration; remove it")
        return self

    @property
    def span(self) -> Span | None:
        """The window's length or half-life."""
        if self.forgetting and self.forgetting < 1:
            return Span(Fraction(-1 / math.log2(self.forgetting)), "samples")
        return self.window or self.half_life

    @property
    def is_by_time(self) -> bool:
        return self.span is not None and self.span.unit == "seconds"

    @property
    def is_fading(self) -> bool:
        return self.span is not None and self.window is None

    @property
    def weighing(self) -> int:
        """The loss by which the window weighs each sample as it comes."""
        return SQUARED

    def describe_window(self) -> str:
        if self.window:
            return f"{'each' if self.tumbling else 'last'} {self.window}"
        if self.half_life:
            return f"half-life {self.half_life}"
        return f"forgetting {self.forgetting}" if self.forgetting else "all so far"

    def rule(self, *, degree: int, form: int, wants_rows: bool, needs_rows: bool, max_rows: int) -> Rule:
        kind = TUMBLING if self.tumbling else SLIDING if self.window else FADING if self.span else ALL
        span = _wide(self.span)
        keeps_rows = kind == SLIDING or needs_rows or (wants_rows and kind == TUMBLING)
        return Rule(
            kind=kind,
            clock=_CLOCKS[self.span.unit] if self.span else NEVER,
            span=span,
            max_jump=self.max_jump or span.real / (1 if kind == FADING else 2),
            every_clock=_CLOCKS[self.every.unit] if self.every else NEVER,
            every=_wide(self.every),
            keeps_rows=keeps_rows,
            reads_rows=needs_rows or (keeps_rows and wants_rows),
            max_rows=max_rows,
            form=form,
            loss=self.weighing,
            detects=self.detect_change is not None,
            max_u=MAX_TERM ** (1 / max(degree, 1)),
        )


def _wide(span: Span | None) -> complex:
    return from_fraction(span.amount) if span else 1 + 0j
