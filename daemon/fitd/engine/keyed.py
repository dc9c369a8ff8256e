"""Take one fit's saved state apart by key, and put such states together. They must have been vetted."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fitd.numerics.compiler import Ints

Saved = dict[str, Any]
Share = tuple[Saved, Ints]  # a state, and the places of the keys to take from it, in rising order

_BY_PLACE = ("memory", "closed", "waiting")  # lists of [place, item]


def select(saved: Saved, keys: Collection[str]) -> Saved:
    wanted = set(keys)
    return _gather([(saved, np.flatnonzero([key in wanted for key in saved["keys"]]))])


def combine(states: Sequence[Saved]) -> Saved:
    """A key that is in several comes from the first of them."""
    seen: set[str] = set()
    shares = []
    for saved in states:
        shares.append((saved, np.flatnonzero([key not in seen for key in saved["keys"]])))
        seen.update(saved["keys"])
    return _gather(shares)


def _gather(shares: list[Share]) -> Saved:
    states, places = [saved for saved, _ in shares], [chosen for _, chosen in shares]

    def each(name: str) -> list[Any]:
        return [saved[name] for saved in states]

    paused = _renumber([[[place, None] for place in own] for own in each("paused")], places)
    gathered = {
        **states[0],
        "keys": [saved["keys"][place] for saved, chosen in shares for place in chosen.tolist()],
        "windows": _windows(each("windows"), places),
        "rows_received": _stack(each("rows_received"), places),
        "paused": [place for place, _ in paused],
        "all_paused": any(each("all_paused")),
        "derived": [_derived(same, places) for same in zip(*each("derived"), strict=True)],
        **{name: _renumber(each(name), places) for name in _BY_PLACE if name in states[0]},
    }
    if "frames" in gathered:
        gathered["frames"] = max(each("frames"))
    return gathered


def _stack(arrays: Sequence[Any], places: Sequence[Any]) -> Any:
    return np.concatenate([array[chosen] for array, chosen in zip(arrays, places, strict=True)])


def _renumber(lists: Sequence[list[Any]], places: list[Ints]) -> list[Any]:
    items, start = [], 0
    for pairs, chosen in zip(lists, places, strict=True):
        new = {place: start + i for i, place in enumerate(chosen.tolist())}
        items += [[new[place], item] for place, item in pairs if place in new]
        start += len(chosen)
    return items


def _windows(windows: list[Saved], places: list[Ints]) -> Saved:
    rows = [
        np.isin(np.arange(len(own["row_counts"])), chosen).repeat(own["row_counts"])
        for own, chosen in zip(windows, places, strict=True)
    ]
    gathered: Saved = {
        "sums": None,
        "jumped_back": _renumber([own["jumped_back"] for own in windows], places),
    }
    for name, like in windows[0].items():
        if isinstance(like, np.ndarray):
            gathered[name] = _stack([own[name] for own in windows], rows if name == "rows" else places)
    return gathered


def _derived(derived: Sequence[Saved], places: list[Ints]) -> Saved:
    """The lags have one row ahead of the keys'. Joined rows belong to no key, and the longest record is kept."""
    lags = [np.append(0, places[0] + 1), *(chosen + 1 for chosen in places[1:])]
    return {
        "past": [_stack(same, lags) for same in zip(*(own["past"] for own in derived), strict=True)],
        "joins": [max(same, key=np.size) for same in zip(*(own["joins"] for own in derived), strict=True)],
    }
