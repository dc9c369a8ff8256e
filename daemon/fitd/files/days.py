"""Days in their usual spellings. A log repeats each many times, so they are read one by one."""

import calendar
import re
from datetime import UTC, date, datetime
from functools import lru_cache

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMES = (*calendar.month_abbr[1:], *calendar.month_name[1:])
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_START = re.compile(
    rf"""{_WEEKDAY}(?:
        (?:\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
         | \d\d?([-/])\d\d?\1\d\d | \d\d\.\d\d\.\d\d)
        (?![\d.])
        | (?:19|20)\d\d-(?:0[1-9]|1[0-2])$ | (?:{"|".join(_MONTH_NAMES)})[- ](?:19|20)\d\d$
        | \d{{1,4}}\.?[-/ ]{_MONTH}[-/, ]+\d | {_MONTH}[-/ ]+\d\d?[-/, ]+\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMED_FORMATS = [
    layout.replace("M", month)
    for layout in ("%d M %Y", "M %d %Y", "%Y M %d", "%d M %y", "M %d %y")
    for month in ("%b", "%B")
]
_NUMERIC_FORMATS = {"dmy": "%d %m Y", "mdy": "%m %d Y", "ymd": "Y %m %d"}


def is_date(cell: str) -> bool:
    """Whether the cell starts like a date. It may still be no valid one."""
    return bool(_START.match(cell))


def epoch_seconds(iso: str) -> float:
    """UTC unless the text says otherwise, as in the daemon."""
    moment = datetime.fromisoformat(iso)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def possible_orders(day: str) -> set[str]:
    # With points, nobody puts the month first.
    return set(readings(day)) - ({"mdy"} if "." in day[:3] else set())


@lru_cache(maxsize=1024)
def readings(day: str) -> dict[str, date]:
    """By order, or under "any" where the spelling itself settles the order."""
    parts = re.findall(r"[^-/.,\s]+", re.sub(f"^{_WEEKDAY}", "", day, flags=re.IGNORECASE))
    text = " ".join(parts)
    if len(parts) == 2:  # a month, which counts from its first day
        formats = [("any", layout) for layout in ("%Y %m", "%b %Y", "%B %Y")]
    elif not text.replace(" ", "").isdigit():
        formats = [("any", layout) for layout in _NAMED_FORMATS]
    elif len(parts[0]) == 4:
        formats = [("any", "%Y %m %d")]
    else:
        year = "%Y" if len(parts[-1]) == 4 else "%y"
        formats = [(order, layout.replace("Y", year)) for order, layout in _NUMERIC_FORMATS.items()]
    found: dict[str, date] = {}
    for order, layout in formats:
        try:
            found.setdefault(order, datetime.strptime(text, layout).date())
        except ValueError:
            continue
    return found
