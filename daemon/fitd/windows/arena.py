"""How large each key's region of the arena should be."""

from typing import Protocol

import numpy as np

from fitd.numerics.compiler import Ints, Records
from fitd.numerics.summary import BLOCK

LEAST_REGION = 64  # rows that no shortage takes from a key
LEAST_SPARE = 16  # rows beyond a window, with which it can slide in place


class Allowance(Protocol):
    """Whoever bounds an arena."""

    def afford(self, rows: int) -> int:
        """Make room for an arena of so many rows if possible, and return the most that it may have."""

    def note_cut(self, windows: int, rows: int) -> None: ...

    def note_growth(self) -> None: ...


def with_free_space(used: int) -> int:
    return used + used // 4 + 64


def roomy_regions(keys: Records) -> Ints:
    """For windows that may still be filling."""
    live = keys["stop"] - keys["floor"]
    capacities: Ints = np.minimum(keys["end"] - keys["offset"], live + live // 2 + 256)
    return capacities


def tight_regions(keys: Records, keeps_rows: bool) -> Ints:
    """For steady windows: a little more spare than makes a region ask to grow."""
    live = keys["stop"] - keys["floor"]
    spare = np.maximum(live // 8, LEAST_SPARE if keeps_rows else BLOCK)
    capacities: Ints = np.minimum(keys["end"] - keys["offset"], live + spare)
    return capacities


def ceiling_for(capacities: Ints, total: int) -> int:
    """The size to which the largest regions must be cut, for all to fit in the total."""
    ordered = np.sort(capacities)
    smaller = ordered.cumsum() - ordered
    ceilings = (total - smaller) // np.arange(len(ordered), 0, -1)
    return max(int(ceilings.max()), LEAST_REGION)


def rows_within(region: int) -> int:
    """The longest window that slides in a region without asking for more."""
    return region - max(region // 9, LEAST_SPARE)


def cut_windows(keys: Records, most: int) -> None:
    """Let the oldest rows go. The cached sums are wrong until the arena is repacked."""
    over = keys["stop"] - keys["floor"] > most
    keys["truncated"] |= keys["stop"] - keys["start"] > most
    keys["start"] = np.maximum(keys["start"], keys["stop"] - most)
    keys["disordered"] = np.minimum(keys["disordered"], keys["stop"] - keys["start"])
    keys["floor"][over], keys["jumped"][over] = keys["start"][over], False
