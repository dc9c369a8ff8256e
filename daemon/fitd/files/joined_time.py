"""One time from several columns: a date, or year, month and day; then a time of day, or hour, minute and second."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitd.files import dates
from fitd.files.source import AmbiguousError, Array, refuse, to_mask

_CLOCK_PARTS = (("an hour", 24, 3600), ("a minute", 60, 60), ("a second", 60, 1))
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([AP]M)?", re.IGNORECASE)
_DAY = 86400


class RunningClock:
    """Times of day with no date, as seconds from the first midnight. Any other time passes as it is."""

    def __init__(self) -> None:
        self._last, self._days = np.empty(0), 0

    @property
    def is_running(self) -> bool:
        return bool(len(self._last))

    def __call__(self, parts: Sequence[Array]) -> Array:
        (cells,) = parts
        first = next((cell for cell in cells if cell is not None), None) if cells.dtype == object else None
        if not (isinstance(first, str) and TIME_OF_DAY.fullmatch(first)):
            return cells
        texts = pa.array(cells, pa.string())
        if (is_short := to_mask(pc.match_substring_regex(texts, r"^\d+:\d+$"))).any():
            raise AmbiguousError(
                is_short, "could be hours or minutes: give --date-format %H:%M or --date-format %M:%S"
            )
        seconds: Array = dates.from_clock(texts) / np.timedelta64(1, "s")
        known = np.concatenate([self._last, seconds[present := ~np.isnan(seconds)]])
        days = self._days + np.cumsum(np.diff(known, prepend=known[0]) < -_DAY / 2)  # past midnight
        self._last, self._days = known[-1:], int(days[-1])
        seconds[present] += _DAY * days[len(known) - present.sum() :]
        return seconds


def join_time(parts: Sequence[Array]) -> Array:
    if parts[0].dtype.kind == "M":
        moments, clock = parts[0], parts[1:]
    elif _is_blank(parts[0]):
        return np.full(len(parts[0]), None, "datetime64[ns]")
    else:
        moments, clock = _day(*_numbers(parts[:3])), parts[3:]
    if len(clock) == 1 and clock[0].dtype == object:
        joined: Array = moments + dates.from_clock(pa.array(clock[0], pa.string()))
        return joined
    for (name, limit, seconds), part in zip(_CLOCK_PARTS, _numbers(clock), strict=False):
        refuse((part < 0) | (part >= limit), f"has {name} outside 0 to {limit - 1}")
        moments = moments + np.round(part * seconds * dates.SECOND).astype("timedelta64[ns]")
    return moments


def _is_blank(part: Array) -> bool:
    return part.dtype == float and bool(np.isnan(part).all())


def _numbers(parts: Sequence[Array]) -> Sequence[Array]:
    if len(parts) > 3 or any(part.dtype != float for part in parts):
        raise ValueError(
            "--time: these columns don't join. Give a date, or year, month and day; "
            "then a time of day, or hour, minute and second"
        )
    return parts


def _day(year: Array, month: Array, day: Array | int = 1) -> Array:
    present = ~np.isnan(year + month + day)
    wrong = (year < 1000) | (year > 9999) | (month < 1) | (month > 12) | (day < 1) | (day > 31)
    for part in (year, month, day):
        wrong |= np.floor(part) != part
    reason = "is not a date, as year, month and day"
    refuse(present & wrong, reason)
    months = np.where(present, (year - 1970) * 12 + month - 1, np.nan).astype("datetime64[M]")
    moments = months + np.where(present, day - 1, np.nan).astype("timedelta64[D]")
    refuse(present & (moments.astype("datetime64[M]") != months), reason)
    return dates.in_nanoseconds(moments)
