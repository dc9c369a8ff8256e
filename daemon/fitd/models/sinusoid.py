"""y = amplitude·sin(2π·frequency·(x − origin) + phase) + offset, with the frequency unknown."""

import math

import numpy as np

from fitd.models.base import Fields, Reader
from fitd.models.nonlinear import Nonlinear, NonlinearReader, Origin, Solution, finished
from fitd.models.rows import Samples
from fitd.models.tones import Tone, Window
from fitd.numerics.layout import Layout
from fitd.numerics.tone import UNSETTLED
from fitd.samples.options import Name, Positive

_NAMES = ["amplitude", "frequency", "phase", "offset"]
_IDENTITY = np.eye(4)


class Sinusoid(Nonlinear):
    x: Name | None = None
    """The input field. Unset: time, in seconds."""
    frequency: Positive | None = None
    """Prefer a tone near this, in cycles a unit of x. Unset: the strongest below half the sample rate."""

    def names(self) -> list[str]:
        return _NAMES

    def inputs(self) -> list[str]:
        return [self.x or self.time]

    def blank(self) -> Fields:
        return {**super().blank(), **dict.fromkeys(_NAMES)}

    def reader(self, layout: Layout) -> Reader:
        return SinusoidReader(self, layout)


class SinusoidReader(NonlinearReader):
    def __init__(self, model: Sinusoid, layout: Layout) -> None:
        usual: Origin = "latest" if model.design().timed else 0.0
        super().__init__(model, layout, usual if model.origin is None else model.origin)
        self._guess = model.frequency

    def warm_up(self) -> None:
        super().warm_up()
        x = np.arange(8.0)
        Window(Samples(x[None], np.sin(x), np.ones(8), [0.0], 0.0, 0.0, 0.0)).search(None)

    def fit(self, samples: Samples, slot: int) -> Fields:
        remembered = self.memory.pop(slot, None)
        if not len(samples.y) or (window := Window(samples)).reach < 1e-140:
            return self.without_fit("undetermined", samples)
        tone, track = (remembered and window.follow(remembered)) or window.search(self._guess)
        if tone.verdict == UNSETTLED or not math.isfinite(tone.total_squares + tone.factor.sum()):
            return self.without_fit("failed", samples)
        fields = self._fields(samples, window, tone)
        if track and fields["status"] == "ok":
            self.memory[slot] = list(track)
        else:
            fields.update(status="undetermined", stderr=[None] * 4, cov=None)
            fields["local"]["root"] = None
        if not tone.amplitude:
            fields.update(frequency=None, phase=None, coef=[0.0, 0.0, 0.0, tone.offset])
        return finished(fields)

    def _fields(self, samples: Samples, window: Window, tone: Tone) -> Fields:
        shift = samples.place(*self.origin(samples)) - window.middle
        conversion = _IDENTITY.copy()
        conversion[2, 1] = math.tau * shift
        coef = [tone.amplitude, tone.frequency, _wrapped(tone.phase + tone.omega * shift), tone.offset]
        solution = Solution(coef, tone.factor, tone.residual_squares, tone.total_squares)
        fields = self.describe(samples, solution, conversion)
        angle = _wrapped(tone.phase + tone.omega * (samples.probe[0] - window.middle))
        fields.update(
            zip(_NAMES, coef, strict=True),
            value=tone.amplitude * math.sin(angle) + tone.offset,
            rate=tone.amplitude * tone.omega * math.cos(angle),
        )
        local_coef = [tone.amplitude, tone.frequency, tone.phase, tone.offset]
        fields["local"].update(kind="sinusoid", center=[window.center], coef=local_coef)
        return fields


def _wrapped(angle: float) -> float:
    """Into (−π, π]."""
    angle = math.pi - (math.pi - angle) % math.tau
    return math.pi if angle == -math.pi else angle
