"""The `alert` option: how long until a fit in time reaches a limit."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from fitd.options import Options, Seconds
from fitd_client.prediction import predict

ALERT_FIELDS = ("time_to_limit", "alerting")
_STEPS = 4096  # in which a curve that is no polynomial is searched
_CYCLES = 64  # of the shortest wave, in the first stretch of the search
_GROWTH = 8


class Alert(Options):
    above: float | None = None
    """The upper limit of the fitted value. Give this, `below` or both."""
    below: float | None = None
    """The lower limit of the fitted value."""
    within: Seconds
    """How soon the limit must come for `alerting` to be true."""

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("give a limit as above or below")
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise ValueError("with both limits, below must be less than above")
        return self

    def assess(self, result: Mapping[str, Any]) -> dict[str, Any]:
        soonest = math.inf
        if result.get("local") and result["status"] not in ("undetermined", "failed"):
            limits = [
                (limit, sign) for limit, sign in ((self.above, 1), (self.below, -1)) if limit is not None
            ]
            search = _solve_polynomial if result["local"]["kind"] == "terms" else self._scan
            with np.errstate(all="ignore"):
                soonest = min(search(result, limit, sign) for limit, sign in limits)
        return {"time_to_limit": soonest if soonest < math.inf else None, "alerting": soonest <= self.within}

    def _scan(self, result: Mapping[str, Any], limit: float, sign: int) -> float:
        """Only as far ahead as `within`, in stretches that grow, so that no step hides a near crossing."""
        start, end = 0.0, _first_stretch(result) or self.within
        while start < self.within:
            end = min(end, self.within)
            if (wait := _first_beyond(result, limit, sign, start, end)) < math.inf:
                return wait
            if result["local"]["kind"] == "sinusoid":  # it only repeats itself
                break
            start, end = end, _GROWTH * end
        return math.inf


def _first_stretch(result: Mapping[str, Any]) -> float:
    """A time over which `_STEPS` show all of the curve's detail."""
    local = result["local"]
    if local["kind"] == "harmonic":
        return float(_CYCLES * min(period / harmonic for period, harmonic in local["waves"]))
    if local["kind"] == "sinusoid":
        return float(1 / result["frequency"]) if result["frequency"] else 0.0
    return float(result["x_range"][1] - result["x_range"][0])


def _first_beyond(result: Mapping[str, Any], limit: float, sign: int, before: float, after: float) -> float:
    for _ in range(2):  # the second round looks inside the step that the first found
        waits = np.linspace(before, after, _STEPS)
        beyond = np.flatnonzero(sign * (predict(result, result["t"] + waits, None).y - limit) >= 0)
        if not beyond.size:
            return math.inf
        before, after = waits[max(beyond[0] - 1, 0)], waits[beyond[0]]
    return float(after)


def _solve_polynomial(result: Mapping[str, Any], limit: float, sign: int) -> float:
    local = result["local"]
    if None in local["coef"]:
        return math.inf
    excess, now = [local["coef"][0] - limit, *local["coef"][1:]], result["t"] - local["center"][0]
    if sign * math.fsum(coef * now**power for power, coef in enumerate(excess)) >= 0:
        return 0.0
    if len(excess) == 2:
        roots = [-excess[0] / excess[1]] if excess[1] else []
    else:
        roots = [root.real for root in np.roots(excess[::-1]).tolist() if root.imag == 0]
    return min((float(root - now) for root in roots if root >= now), default=math.inf)
