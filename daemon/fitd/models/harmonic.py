"""y = a polynomial trend + Σ aⱼ·cos θⱼ + bⱼ·sin θⱼ, where θ = 2π·harmonic·x/period for known periods."""

import math
from typing import Annotated, Self

from pydantic import Field as Bounds
from pydantic import model_validator

from fitd.models.base import Design, Fields, Reader, nil_for_unknown
from fitd.models.regression import RegressionReader
from fitd.models.trend import Trend
from fitd.numerics.compiler import Floats
from fitd.numerics.holding import WITH_INTERCEPT
from fitd.numerics.layout import Layout
from fitd.numerics.readings import PROBE, Readings
from fitd.options import Seconds
from fitd.samples.fields import Field, Wave

_MOST_WAVES = 64


class Harmonic(Trend):
    period: Seconds | Annotated[list[Seconds], Bounds(min_length=1)]
    """One or a list: a number in the unit of x, or a duration."""
    harmonics: Annotated[int, Bounds(ge=1, le=_MOST_WAVES)] = 1
    """Waves for each period: itself, its half, its third and so on."""
    degree: Annotated[int, Bounds(ge=0, le=20)] = 0
    """The degree of the polynomial trend. 0 is a constant."""

    @model_validator(mode="after")
    def _check_waves(self) -> Self:
        lengths = [f"{period / harmonic:.12g}" for period, harmonic in self.waves]
        if len(lengths) > _MOST_WAVES:
            raise ValueError(f"period and harmonics make {len(lengths)} waves; the most is {_MOST_WAVES}")
        if twice := [length for length in lengths if lengths.count(length) > 1]:
            raise ValueError(f"period: the wave of period {twice[0]} comes twice; leave one out")
        return self

    @property
    def waves(self) -> list[tuple[float, int]]:
        periods = self.period if isinstance(self.period, list) else [self.period]
        return [(period, harmonic) for period in periods for harmonic in range(1, self.harmonics + 1)]

    @property
    def uses_time(self) -> bool:
        return self.x_is_time or super().uses_time

    def design(self) -> Design:
        x = None if self.x_is_time else Field(str(self.x))
        inputs = [
            *filter(None, [x]),
            *(Wave(x, *wave, sine) for wave in self.waves for sine in (False, True)),
        ]
        columns = {y: [*inputs, *last] for y, last in self.columns([]).items()}
        parameters = len(self.names())
        return Design(
            columns, x is None, self.degree, parameters, WITH_INTERCEPT, 1, needs_rows=self.loss_needs_rows
        )

    def names(self) -> list[str]:
        lengths = (period / harmonic for period, harmonic in self.waves)
        return self.power_names(self.degree) + [
            f"{part} {length:g}" for length in lengths for part in ("cos", "sin")
        ]

    def blank(self) -> Fields:
        return {**super().blank(), "amplitude": None, "phase": None}

    def reader(self, layout: Layout) -> Reader:
        return self.under_loss(HarmonicReader(self, layout), layout)


class HarmonicReader(RegressionReader):
    def __init__(self, model: Harmonic, layout: Layout) -> None:
        super().__init__(model, layout)
        self._waves = [list(wave) for wave in model.waves]

    def read(self, readings: Readings, rows: Floats, ready: list[bool]) -> list[Fields | None]:
        found = super().read(readings, rows, ready)
        for fields, probe in zip(
            found, readings.points[:, PROBE, self._layout.first_column + 1 :].tolist(), strict=True
        ):
            if fields:
                self._add_waves(fields, probe)
        return found

    def _add_waves(self, fields: Fields, probe: list[float]) -> None:
        coef = [math.nan if value is None else value for value in fields["coef"][self._layout.degree + 1 :]]
        pairs = list(zip(coef[::2], coef[1::2], strict=True))
        slopes = (
            2 * math.pi * harmonic / period * (b * probe[2 * i] - a * probe[2 * i + 1])
            for i, ((a, b), (period, harmonic)) in enumerate(zip(pairs, self._waves, strict=True))
        )
        added: Fields = {
            "amplitude": [math.hypot(a, b) for a, b in pairs],
            "phase": [math.atan2(a, b) for a, b in pairs],
            "rate": None if fields["rate"] is None else fields["rate"] + sum(slopes),
        }
        is_known = math.isfinite(sum(added["amplitude"]) + (added["rate"] or 0.0))
        fields.update(added if is_known else nil_for_unknown(added))
        center = fields["local"]["center"]
        fields["local"].update(kind="harmonic", center=center[:1], waves=self._waves, wave_center=center[1:])
