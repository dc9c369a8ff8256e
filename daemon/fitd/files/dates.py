"""Columns of dates and times of day, as nanoseconds in UTC."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitd.files import days
from fitd.files.source import Array, refuse, to_mask, to_numpy

SECOND = 10**9
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?[\s\p{Zs}]*"
    r"(?P<half>[AP]M)?\s*(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
)
_DAY_AND_CLOCK = rf"(?is)^(?P<before>.*?)(?:[T ,_]+{_CLOCK}(?P<after>.*))?$"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "ms")
_FIRST, _END = np.datetime64("1678-01-01"), np.datetime64("2262-01-01")  # what 64 bits of nanoseconds hold


def from_iso(cells: pa.Array) -> Array:
    """Raises ArrowInvalid unless all are ISO 8601, and either all or none have an offset."""
    zone = None
    with suppress(pa.ArrowInvalid):
        pc.cast(cells.drop_null()[:1], pa.timestamp("ns", "UTC"))
        zone = "UTC"
    return to_numpy(pc.cast(cells, pa.timestamp("ns", zone)))


def from_text(cells: pa.Array, column_order: Callable[[Array], str]) -> Array:
    """Asks for the column's order, giving the rows that need it, unless their spelling settles it."""
    parts = _extract(cells, _DAY_AND_CLOCK)
    spellings, index = _distinct(_day_text(parts))
    readings = [days.readings(day) for day in spellings]
    present = to_mask(cells.is_valid())
    unknown = np.array([not found for found in readings])[index]
    refuse(present & unknown, "is not a date in a known spelling (--date-format gives one)")
    unsettled = present & np.array(["any" not in found for found in readings])[index]
    order = column_order(unsettled) if unsettled.any() else "any"
    dates = np.array([found.get("any") or found.get(order) for found in readings], "datetime64[D]")[index]
    refuse(present & np.isnat(dates), f"is not a date in the column's order, {order} (--date-order sets it)")
    moments: Array = in_nanoseconds(dates) + _time_of_day(parts)
    return moments


def distinct_days(cells: pa.Array) -> list[str]:
    return _distinct(_day_text(_extract(cells, _DAY_AND_CLOCK)))[0]


def from_clock(cells: pa.Array) -> Array:
    """Times of day alone, as spans from midnight. Here `18.00.00` is one too."""
    parts = _extract(pc.replace_substring_regex(cells, r"^(\d\d?)\.(\d\d)\.", r"\1:\2:"), f"(?i)^{_CLOCK}$")
    present = to_mask(cells.is_valid())
    refuse(present & to_mask(parts["hour"].is_null()), "is not a time of day")
    return np.where(present, _time_of_day(parts), np.timedelta64("NaT", "ns"))


def from_format(cells: pa.Array, date_format: str) -> Array:
    """By Python's strptime: Arrow's has no %f, and lets 30 February pass."""
    spellings, index = _distinct(cells)
    moments = np.array([formatted(cell, date_format) for cell in spellings], "datetime64[us]")[index]
    refuse(to_mask(cells.is_valid()) & np.isnat(moments), f"does not match --date-format {date_format!r}")
    return in_nanoseconds(moments)


def formatted(cell: str, date_format: str) -> datetime | None:
    try:
        moment = datetime.strptime(cell, date_format)
    except ValueError:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def from_serial(numbers: Array) -> Array:
    """A spreadsheet's day numbers, to the millisecond that they can hold."""
    numbers = numbers.astype(float)
    refuse(np.abs(numbers) > 1e7, "is not a spreadsheet's day number")
    return in_nanoseconds(_SPREADSHEET_EPOCH + np.round(numbers * 86_400_000).astype("timedelta64[ms]"))


def in_nanoseconds(moments: Array) -> Array:
    refuse((moments < _FIRST) | (moments >= _END), "is outside the years 1678 to 2261")
    return moments.astype("datetime64[ns]")


def _extract(cells: pa.Array, pattern: str) -> dict[str, pa.Array]:
    parts = pc.extract_regex(cells, pattern)
    return dict(zip(parts.type.names, parts.flatten(), strict=True))


def _day_text(parts: dict[str, pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(parts["before"], parts["after"], " ")


def _distinct(cells: pa.Array) -> tuple[list[str], Array]:
    encoded = cells.fill_null("").dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)


def _time_of_day(parts: dict[str, pa.Array]) -> Array:
    def number(digits: pa.Array) -> Array:
        return to_numpy(pc.cast(pc.ascii_lpad(digits, 1, "0"), pa.int64()).fill_null(0))

    hour, minute, second, zone_hours, zone_minutes = (
        number(parts[name]) for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    am, pm = (to_mask(pc.equal(pc.ascii_upper(parts["half"]), half)) for half in ("AM", "PM"))
    hour = np.where((am | pm) & (hour <= 12), hour % 12 + 12 * pm, hour)
    refuse((hour > 23) | (zone_hours > 23) | (minute > 59) | (second > 59), "has no valid time of day")
    zone = np.where(to_mask(pc.equal(parts["sign"], "-")), -1, 1) * (60 * zone_hours + zone_minutes)
    fraction = number(pc.utf8_slice_codeunits(pc.ascii_rpad(parts["fraction"], 9, "0"), 0, 9))
    spans: Array = ((60 * hour + minute - zone) * 60 + second) * SECOND + fraction
    return spans.astype("timedelta64[ns]")
