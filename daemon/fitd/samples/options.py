"""The options that say which samples a fit reads, and how."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fitd.options import OptionError, Options, Seconds
from fitd.samples.expressions import check
from fitd_client.arithmetic import parse

Name = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Sigma = Name | Annotated[float, Field(ge=1e-140, le=1e140)]
TimeUnit = Literal["s", "ms", "us", "ns"]

_COLUMN_OPTIONS = ("x", "y", "weight", "sigma", "points", "pose")


class Join(Options):
    topic: Name
    """The exact topic, on any input."""
    within: Seconds
    """How far apart in time two rows may be, such as "30min"."""
    time: Name | None = None
    """The topic's time field. Unset: as the fit's."""
    time_unit: TimeUnit | None = None
    """The unit of its times. Unset: as the fit's, or seconds if `time` is given."""
    keep: Annotated[int, Field(ge=1, le=10**9)] = 100_000
    """How many of its latest rows to remember."""


class SampleOptions(Options):
    topic: str = ""
    """Read the messages whose topic starts with this. Each distinct topic is a key with its own state."""
    input: str | list[str] | None = None
    """Read only from this input, or these. Unset: all."""
    by: Name | None = None
    """A field that splits a topic into the keys topic/value."""
    time: Name = "t"
    """The time field, or "arrival" for the daemon's clock."""
    time_unit: TimeUnit | None = None
    """The unit of times that are numbers. Unset: seconds, up to 1e11."""
    sample_rate: Positive | None = None
    """Samples a second, in a batch that has one time or none."""
    weight: Name | None = None
    """A field of relative inverse variances: w in Σ w·r². The noise level is estimated."""
    sigma: Sigma | None = None
    """The known standard deviation of a sample: a field or a number."""
    missing: list[float] = Field(default_factory=list)
    """Values that stand for no reading, such as [-200]."""
    when: Name | None = None
    """An expression. Rows where it is false are passed over."""
    join: dict[str, Join] = Field(default_factory=dict)
    """Other topics, by name. Each row gets the fields NAME.FIELD of their row nearest in time."""

    @property
    def joined_topics(self) -> list[str]:
        return sorted({join.topic for join in (self.join or {}).values()})

    @field_validator("join", mode="before")
    @classmethod
    def _parse_joins(cls, given: Any) -> dict[str, Join]:
        if not (isinstance(given, dict) and all(isinstance(each, dict | Join) for each in given.values())):
            raise ValueError('name each one, as in join.ref = {topic = "lab/co", within = "30min"}')
        return {name: _parse_join(name, each) for name, each in given.items()}

    @model_validator(mode="after")
    def _check_expressions(self) -> Self:
        for option in (*_COLUMN_OPTIONS, "when"):
            given = getattr(self, option, None)
            for text in given if isinstance(given, list) else [given]:
                try:
                    if isinstance(text, str):
                        parse(text, stream=True) if option == "when" else check(text)
                except ValueError as error:
                    raise ValueError(f"{option}: {error}") from None
        return self

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weight and self.sigma:
            raise ValueError(
                "weight and sigma don't go together: keep sigma if the noise is known, else weight"
            )
        return self


def _parse_join(name: object, given: object) -> Join:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"{name!r} can't start a field's name: use letters, digits and _")
    try:
        return given if isinstance(given, Join) else Join.parse(given)
    except OptionError as error:
        raise ValueError("; ".join(f"{name}.{fault}" for fault in str(error).splitlines())) from None
