"""Keep the state of all fits within `max_memory`, and give back what they no longer need."""

import ctypes
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

import numpy as np

from fitd.numerics.compiler import Ints
from fitd.samples.derived import Deriver
from fitd.samples.keys import Keys
from fitd.windows.arena import LEAST_REGION
from fitd.windows.bank import WindowBank

_KEY_OBJECTS = 640  # bytes of a key in Python's maps and the feed's arrays
_RESERVED = 0.25  # of the limit, in equal parts that only their own fit can use
_REVIEW_SECONDS = 1.0
_WORTH_FREEING = 2**20  # bytes

# glibc keeps freed memory for itself until it is asked.
_trim_heap: Callable[[int], int] = getattr(ctypes.CDLL(None), "malloc_trim", int)


class Holder(Protocol):
    def make_room(self, busy: Ints, wanted: int) -> bool:
        """Remove up to so many keys, other than the busy ones, and say whether any went."""

    def complain(self, topic: bytes, cause: str, refused: bool) -> None:
        """About a refused record, or a skipped row of it."""


class Budget:
    """What the fits of one daemon share."""

    def __init__(self, limit: int, accounts: Collection["Account"]) -> None:
        self.limit = limit
        self._reserve = int(limit * _RESERVED / max(len(accounts), 1))
        self._claims = dict.fromkeys(accounts, self._reserve)
        self._total = sum(self._claims.values())
        for account in accounts:
            account.open(self)

    def share(self, account: "Account", claim: int) -> int:
        """Note a fit's claim, and return the bytes that the others leave it."""
        others = self._total - self._claims[account]
        self._claims[account] = max(claim, self._reserve)
        self._total = others + self._claims[account]
        return max(self.limit - others, self._reserve)


class Account:
    """The memory of one fit. Until a budget opens it, it bounds nothing."""

    def __init__(
        self,
        keys: Keys,
        windows: WindowBank,
        derivers: Sequence[Deriver],
        counters: Counter[str],
        holder: Holder,
    ) -> None:
        self._keys, self._windows, self._counters, self._holder = keys, windows, counters, holder
        self._references = [joiner.references for each in derivers for joiner in each.joiners]
        arrays = windows.key_bytes + sum(each.past.key_bytes for each in derivers)
        self._key_bytes = _KEY_OBJECTS + arrays + arrays // 4  # arrays grow by a quarter
        self._budget: Budget | None = None
        self.busy: Ints = np.empty(0, np.int64)  # the slots of the batch in hand
        self.next_review = math.inf
        self._reviewed = 0.0
        self._has_grown = False
        self._removed = 0  # keys whose memory has not been given back

    def open(self, budget: Budget) -> None:
        self._budget, self._keys.has_room, self._windows.allowance = budget, self._has_room, self
        self._share(len(self._windows.store.rows))  # it may hold state from before a reload

    @property
    def held(self) -> int:
        return self._beside_arena() + self._windows.arena_bytes

    def _beside_arena(self) -> int:
        joined = sum(references.nbytes for references in self._references)
        return len(self._keys.slots) * self._key_bytes + self._keys.name_bytes + joined

    def _claim(self, rows: int) -> int:
        """An arena counts twice, since it is copied when it changes size. Any key may take a least region."""
        least = len(self._keys.slots) * LEAST_REGION * 5 // 4
        return self._beside_arena() + 2 * max(rows, least) * self._windows.row_bytes

    def _share(self, rows: int) -> int:
        assert self._budget is not None
        return self._budget.share(self, self._claim(rows))

    def _has_room(self) -> bool:
        rows = len(self._windows.store.rows)
        return self._claim(rows) + self._key_bytes <= self._share(rows)

    def _most_rows(self) -> int:
        share = self._share(len(self._windows.store.rows))
        return (share - self._beside_arena()) // (2 * self._windows.row_bytes)

    def explain_refusal(self) -> str:
        limit = f"max_keys ({self._keys.most})"
        if self._budget and len(self._keys.slots) < self._keys.most:
            limit = f"max_memory ({self._budget.limit} bytes)"
        return f"a new key is beyond [limits] {limit}, or has over 1,024 characters"

    # What a `WindowBank` asks and tells

    def afford(self, rows: int) -> int:
        if (short := rows - self._most_rows()) > 0:
            wanted = 2 * short * self._windows.row_bytes // self._key_bytes + 1
            self._holder.make_room(self.busy[self.busy >= 0], wanted)
        return self._most_rows()

    def note_cut(self, windows: int, rows: int) -> None:
        assert self._budget is not None
        self._counters["cut_windows"] += windows
        cause = f"[limits] max_memory ({self._budget.limit} bytes) has cut windows to {rows} samples"
        self._holder.complain(b"", cause, False)

    def note_growth(self) -> None:
        self._has_grown = True
        self._plan_review()

    # Giving back

    def note_removal(self) -> None:
        self._removed += 1
        self.next_review = self._reviewed + _REVIEW_SECONDS if self._budget else math.inf

    def _plan_review(self) -> None:
        if self._budget:
            self._share(len(self._windows.store.rows))
            self.next_review = self._reviewed + _REVIEW_SECONDS

    def review(self, now: float) -> None:
        """An arena is left alone while it grows, so that the two don't undo each other."""
        assert self._budget is not None
        windows, worth = self._windows, min(_WORTH_FREEING, self._budget.limit // 64)
        freed = not self._has_grown and windows.tighten(worth)
        if self._removed * self._key_bytes > worth and self._removed > len(self._keys.slots) // 4:
            windows.release(np.fromiter(self._keys.slots.values(), np.int64))
            self._removed, freed = 0, True
        windows.relax(self._most_rows())
        if freed or self.held > _WORTH_FREEING:
            _trim_heap(0)
        may_shrink = windows.arena_bytes > worth or windows.is_cut
        self._reviewed, self._has_grown = now, False
        self.next_review = now + _REVIEW_SECONDS if may_shrink else math.inf
