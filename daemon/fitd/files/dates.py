"""Dates in their usual spellings, rewritten as ISO 8601."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_START = re.compile(
    rf"""{_WEEKDAY}(?:
        (?:\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
         | \d\d?([-/])\d\d?\1\d\d | \d\d\.\d\d\.\d\d)
        (?![\d.])
        | \d{{1,4}}\.?[-/ ]{_MONTH}[-/, ]+\d | {_MONTH}[-/ ]+\d\d?[-/, ]+\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOCK = re.compile(
    r"[T ,_]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([AP]M)?\s*(Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_NAMED_FORMATS = [
    layout.replace("M", month)
    for layout in ("%d M %Y", "M %d %Y", "%Y M %d", "%d M %y", "M %d %y")
    for month in ("%b", "%B")
]
_NUMERIC_FORMATS = {"dmy": "%d %m Y", "mdy": "%m %d Y", "ymd": "Y %m %d"}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def is_date(cell: str) -> bool:
    """Whether the cell starts like a date. It may still be no valid one."""
    return bool(_START.match(cell))


def possible_orders(cell: str) -> set[str]:
    """The orders of day, month and year under which this cell is a date."""
    return set(_readings(_CLOCK.sub(" ", cell, count=1)))


def parse_date(cell: str, column_order: Callable[[], str]) -> str:
    """Asks for the column's order unless the cell names its month or starts with its year."""
    clock = _CLOCK.search(cell)
    readings = _readings(f"{cell[: clock.start()]} {cell[clock.end() :]}" if clock else cell)
    if not readings:
        raise ValueError("is not a date in a known spelling (--date-format gives one)")
    order = "any" if "any" in readings else column_order()
    if order not in readings:
        raise ValueError(f"is not a date in the column's order, {order} (--date-order sets it)")
    return readings[order].isoformat() + (_iso_clock(clock) if clock else "")


def parse_formatted_date(cell: str, date_format: str) -> str:
    try:
        return datetime.strptime(cell, date_format).isoformat()
    except ValueError:
        raise ValueError(f"does not match --date-format {date_format!r}") from None


def from_serial(days: float) -> str:
    """A spreadsheet's day number, to the millisecond that it can hold."""
    try:
        return (_SPREADSHEET_EPOCH + timedelta(milliseconds=round(days * 86_400_000))).isoformat()
    except OverflowError:
        raise ValueError("is not a spreadsheet's day number") from None


def epoch_seconds(iso: str) -> float:
    """UTC unless the text says otherwise, as in the daemon."""
    moment = datetime.fromisoformat(iso)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@lru_cache(maxsize=1024)  # a log repeats each day many times
def _readings(day: str) -> dict[str, date]:
    """By order, or under "any" where the spelling itself settles the order."""
    parts = re.findall(r"[^-/.,\s]+", re.sub(f"^{_WEEKDAY}", "", day, flags=re.IGNORECASE))
    text = " ".join(parts)
    if not text.replace(" ", "").isdigit():
        formats = [("any", layout) for layout in _NAMED_FORMATS]
    elif len(parts[0]) == 4:
        formats = [("any", "%Y %m %d")]
    else:
        year = "%Y" if len(parts[-1]) == 4 else "%y"
        formats = [(order, layout.replace("Y", year)) for order, layout in _NUMERIC_FORMATS.items()]
    readings: dict[str, date] = {}
    for order, layout in formats:
        try:
            readings.setdefault(order, datetime.strptime(text, layout).date())
        except ValueError:
            continue
    return readings


def _iso_clock(clock: re.Match[str]) -> str:
    """Keeps the fraction as text, since datetime would drop nanoseconds."""
    hour, minute, second, fraction, half, utc, sign, zone_hours, zone_minutes = clock.groups("")
    hours = int(hour)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half.upper() == "PM" else 0)
    try:
        text = f"T{time(hours, int(minute), int(second or 0))}"
    except ValueError:
        raise ValueError("has no valid time of day") from None
    if fraction:
        text += f".{fraction}"
    if sign:
        return f"{text}{sign}{int(zone_hours):02}:{zone_minutes or '00'}"
    return f"{text}+00:00" if utc else text
