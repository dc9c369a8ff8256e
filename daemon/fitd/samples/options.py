"""The options that say which samples a fit reads, and how."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitd.options import Options

Name = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]


class SampleOptions(Options):
    topic: str = ""
    """Read the messages whose topic starts with this. Each distinct topic is a key with its own state."""
    input: str | list[str] | None = None
    """Read only from this input, or these."""
    by: Name | None = None
    """A field that splits a topic into the keys topic/value."""
    time: Name = "t"
    """The time field, or "arrival" for the daemon's clock."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of times that are numbers. Unset: seconds, up to 1e11."""
    sample_rate: Positive | None = None
    """Samples a second, in a batch that has one time or none."""
    weight: Name | None = None
    """A field of relative inverse variances. The noise level is estimated."""
    sigma: Name | Annotated[float, Field(ge=1e-140, le=1e140)] | None = None
    """The known standard deviation of a sample: a field or a number."""
    missing: list[float] = Field(default_factory=list)
    """Values that stand for no reading."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weight and self.sigma:
            raise ValueError(
                "weight and sigma don't go together: keep sigma if the noise is known, else weight"
            )
        return self
