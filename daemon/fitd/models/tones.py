"""Choose the tone that fits a window best, and say whether the samples prove it.

A tone's *misfit* is the share of y's variance that it leaves. A search refines the periodogram's peaks, and
notes the misfit of the runner-up, its *rival*. The last frequency is followed without a search only while its
misfit stays far below that, in a window of much the same size: no other peak can then be better.
"""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fitd.models.periodogram import candidates, nyquist
from fitd.models.rows import Samples
from fitd.numerics.compiler import Floats
from fitd.numerics.tone import SETTLED, refine_tone

_FEWEST_CYCLES = 0.02  # in a window, from a band's ends. At 0 and at half the sample rate, a wave vanishes
_FALSE_ALARMS = 1e-4  # the chance that white noise passes for a tone
_ODDS = 100  # by which a tone must be likelier than its rival
_GUESS_REACH = 0.2  # how far from a given frequency its tone may be, as a share of it
_MOST_STRIDES = 100
_BY_MISFIT = attrgetter("misfit")
_EXACT = 1e-18  # misfits below this differ by rounding alone


class Tone(NamedTuple):
    verdict: int  # see `numerics.tone`
    omega: float
    amplitude: float
    phase: float  # at the window's middle
    offset: float
    residual_squares: float
    total_squares: float
    factor: Floats

    @property
    def frequency(self) -> float:
        return self.omega / math.tau

    @property
    def misfit(self) -> float:
        return max(self.residual_squares / self.total_squares, _EXACT) if self.total_squares else 1.0


class Track(NamedTuple):
    """What is remembered of a key. All but the frequency is from the last search."""

    frequency: float
    low: float
    high: float
    rival: float
    samples: int
    reach: float


class Window:
    def __init__(self, samples: Samples) -> None:
        self._samples, self._x = samples, samples.x[0]
        first, last = samples.ends()
        self.center = samples.zero + (first + last) / 2  # a float, for clients to subtract
        self.middle, self.reach = samples.place(self.center), (last - first) / 2
        self._waves = np.empty((2, len(self._x)))

    def refine(self, frequency: float, low: float, high: float) -> Tone:
        answer, factor = np.empty(6), np.empty((4, 4))
        margin = _FEWEST_CYCLES / (2 * self.reach)
        low, high = low + margin, high - margin
        omegas = math.tau * min(max(frequency, low), high), math.tau * low, math.tau * high
        samples = self._x, self._samples.y, self._samples.weights
        verdict = refine_tone(*samples, self.middle, self.reach, *omegas, self._waves, answer, factor)
        return Tone._make((verdict, *answer.tolist(), factor))

    def follow(self, remembered: Any) -> tuple[Tone, Track] | None:
        """The tone near the last one, if it is sure to be the best."""
        track = Track(*remembered)
        if not (0.8 < len(self._x) / track.samples < 1.25 and 0.8 < self.reach / track.reach < 1.25):
            return None
        tone = self.refine(track.frequency, track.low, track.high)
        if tone.misfit < track.rival / 3 and self._is_proven(tone, track):
            return tone, Track(tone.frequency, *track[1:])
        return None

    def search(self, guess: float | None) -> tuple[Tone, Track | None]:
        """The best tone, and its track if the samples prove it."""
        top = nyquist(self._x)
        tone, *others = self._ranked(0.0, top)
        band = 0.0, top
        reach = min(_GUESS_REACH * (guess or 0.0), top)
        if guess and 2 * reach * self.reach > _FEWEST_CYCLES and guess - reach < guess:
            near = self._ranked(guess - reach, guess + reach)
            # Aliases fit equally well, and the guess says which is meant.
            ties = [other for other in near if not self._is_likelier(near[0].misfit, other.misfit)]
            nearest = min(ties, key=lambda other: abs(other.frequency - guess))
            if self._stands_beside(nearest, tone, top):
                tone, band = nearest, (guess - reach, guess + reach)
                others = [other for other in near if self._is_likelier(near[0].misfit, other.misfit)]
        rival = min((other.misfit for other in others if self._differ(tone, other)), default=1.0)
        track = Track(tone.frequency, *band, rival, len(self._x), self.reach)
        return tone, track if self._is_proven(tone, track) else None

    def _ranked(self, low: float, high: float) -> list[Tone]:
        starts = candidates(self._x, self._samples.y, self._samples.weights, low, high) or [(low + high) / 2]
        tones = sorted((self.refine(start, low, high) for start in starts), key=_BY_MISFIT)
        if len(tones) > 1 and 1 - tones[1].misfit > 0.9 * (1 - tones[0].misfit) > 0.2:
            tones = sorted([*tones, *self._climb(tones[0], low, high)], key=_BY_MISFIT)
        return tones

    def _climb(self, best: Tone, low: float, high: float) -> Iterator[Tone]:
        """A long gap splits a peak into fringes too alike for the periodogram to rank. Walk to their top."""
        stride = 1
        for _ in range(_MOST_STRIDES):
            jump = stride / (2 * self.reach)
            pair = [self.refine(best.frequency + side * jump, low, high) for side in (-1, 1)]
            yield from pair
            if (better := min(pair, key=_BY_MISFIT)).misfit < best.misfit and self._differ(best, better):
                best, stride = better, 2 * stride
            elif not (stride := stride // 2):
                return

    def _stands_beside(self, tone: Tone, best: Tone, top: float) -> bool:
        """Whether a tone is as good as the best, or is one in its own right and no side lobe of it."""
        if not self._is_likelier(best.misfit, tone.misfit):
            return True
        left = self._samples.y - best.amplitude * np.sin(best.omega * (self._x - self.middle) + best.phase)
        again = Window(self._samples._replace(y=left)).refine(tone.frequency, 0.0, math.inf)
        survives = again.amplitude > tone.amplitude / 2 and not self._differ(tone, again)
        return survives and self._is_significant(tone.misfit, top)

    def _differ(self, tone: Tone, other: Tone) -> bool:
        return abs(tone.omega - other.omega) * self.reach > 1

    def _is_proven(self, tone: Tone, track: Track) -> bool:
        return (
            tone.verdict == SETTLED
            and self._is_significant(tone.misfit, track.high - track.low)
            and self._is_likelier(tone.misfit, track.rival)
        )

    def _is_likelier(self, misfit: float, other: float) -> bool:
        return (len(self._x) - 4) / 2 * math.log(other / misfit) > math.log(_ODDS)

    def _is_significant(self, misfit: float, width: float) -> bool:
        """By the rate at which the periodogram of white noise crosses this height, over a band so wide."""
        count = len(self._x)
        crossings = 1 + 2 * self.reach * width * math.sqrt(count * max(1 - misfit, 0.0) / 2)
        return math.log(crossings) + (count - 4) / 2 * math.log(misfit) < math.log(_FALSE_ALARMS)
