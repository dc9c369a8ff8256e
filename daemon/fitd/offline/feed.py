"""One fit over files. It has no clock of its own: results go out as they fall due, and at the end."""

import secrets
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from fitd.engine.feed import Feed
from fitd.engine.outside import nowhere
from fitd.limits import Limits
from fitd.models.base import Fields, Model
from fitd.numerics.compiler import Ints
from fitd_client import Result

Clock = Literal["seconds", "dates", "rows"]  # what a result's `t` is
Show = Callable[["FileFeed", Result], None]

RUN = secrets.token_hex(8)
_MOST_CAUSES = 3


class Place(NamedTuple):
    row: int
    file: str


class FileFeed(Feed):
    def __init__(self, name: str, model: Model, limits: Limits, show: Show) -> None:
        super().__init__(name, RUN, model, limits, nowhere())
        self.fitting.reporter.stencil = None  # results are shown, and not packed
        self.clock: Clock = "seconds"
        self.locate: Callable[[int, int], Place | None] = lambda record, row: (
            None
        )  # a row of the batch in hand
        self.causes: dict[str, Place | None] = {}  # the first few complaints, each with a place
        self.statuses: set[str] = set()  # of the results shown
        self.cut_short = 0  # keys with samples after their last result
        self.on_result: Callable[[int, Fields], None] | None = None  # sees it before `fields` trims it
        self.batches = 0  # that its windows were offered
        self.goes_by_key = False  # through the batch in hand, and not row by row
        self.lacked_room = False  # for a key
        self._show = show
        self._shown: dict[int, tuple[float, int, str]] = {}  # of each key's last result

    def result_due(self, slot: int, result: Fields) -> None:
        self.statuses.add(result["status"])
        self._shown[slot] = _mark(result)
        if self.on_result:
            self.on_result(slot, result)
        self._show(self, Result(self.fitting.reporter.issue(slot, result)))

    def keys_touched(self, slots: Ints, effects: Ints) -> None:
        self.batches += 1

    def make_room(self, busy: Ints, wanted: int) -> bool:
        self.lacked_room = True
        return False

    def complain(self, topic: bytes, cause: str, refused: bool) -> None:
        skipped, self.fitting.skips.last = self.fitting.skips.last, None
        self.add_cause(cause, self.locate(*skipped) if skipped else None)

    def add_cause(self, cause: str, place: Place | None) -> None:
        if len(self.causes) < _MOST_CAUSES:
            self.causes.setdefault(cause, place)

    def finish(self) -> None:
        """Close the tumbling windows, and give its result to each key that has had no fit."""
        slots = self.fitting.live_slots()
        if self.fitting.leaves_to_others:
            slots = slots[~self.fitting.leaves_to_others(slots)]
        if self.model.tumbling:
            self.fitting.close_panes(slots)
            return
        for slot, result in self._whole(slots):
            if self.model.when and not result["n"]:  # a key that was passed over
                continue
            last = self._shown.get(slot)
            if last is None or last[-1] == "warming_up" != result["status"]:
                self.result_due(slot, result)
            elif last != _mark(result):
                self.cut_short += 1

    def _whole(self, slots: Ints) -> Iterator[tuple[int, Fields]]:
        """No more will come, so no more samples are needed than determine the fit."""
        windows = self.fitting.windows
        for readings in windows.read(slots):
            readings.marks["complete"] = True
            yield from self.fitting.reporter.compose(readings, windows.store.rows)


def _mark(result: Fields) -> tuple[float, int, str]:
    return result["t"], result["n"], result["status"]
