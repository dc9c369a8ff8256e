"""What became of the rows that are in no result."""

import re
from collections.abc import Iterator

from fitd.offline.columns import as_flag
from fitd.offline.feed import FileFeed

_FITTED = {"ok", "held", "truncated", "undetermined"}
_COUNTS = {
    "bad_messages": "messages refused",
    "bad_samples": "samples skipped",
    "refused_keys": "samples refused for want of room for their key",
    "filtered": "samples passed over by `when`",
    "unmatched": "samples with no joined row near enough in time",
    "late": "samples too late for the window, as their time goes back",
    "strays": "samples dropped for a stray time far ahead (see --max-jump)",
    "clock_resets": "restarts after the clock stepped back, which forget the earlier samples (see --max-jump)",
    "model_changes": "changes of the model detected",
}


def remarks(feed: FileFeed) -> Iterator[str]:
    counters = feed.fitting.counters
    for name, meaning in _COUNTS.items():
        if counters[name]:
            yield f"{meaning}: {counters[name]:,}"
    if reach := max((each.deriver.past.reach for each in feed.fitting.intakes if each.deriver), default=0):
        yield f"  `lag` has no past for the first {'row' if reach == 1 else f'{reach} rows'} of a key"
    for cause, place in feed.causes.items():
        cause = re.sub(r"`(time_unit|time|sample_rate|max_jump)`", lambda option: as_flag(option[1]), cause)
        yield f"  row {place.row:,} of {place.file}: {cause}" if place else f"  {cause}"
    if "truncated" in feed.statuses:
        yield "a window was cut: raise max_window_samples or max_memory under [limits] in a --config"
    if feed.cut_short:
        yield "the last samples came after the last result that `every` asked for"


def failure(feed: FileFeed) -> str | None:
    """Why nothing could be fitted, if so."""
    if feed.statuses & _FITTED:
        return None
    if "failed" in feed.statuses:
        return "the fit did not converge" + "; try another --start" * (feed.model.model == "formula")
    if not (samples := feed.fitting.counters["samples"]):
        return "no row could be used" if any(feed.fitting.counters.values()) else "there are no rows for it"
    model = feed.model
    least = model.min_samples or model.design().parameters
    span = f" that span {model.min_span}" if model.min_span else ""
    return f"it needs {least:,} samples{span} in one key's window, and had {samples:,} in all"
