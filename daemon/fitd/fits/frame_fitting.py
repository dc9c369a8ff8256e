"""A fitting whose samples are whole frames, which are tracked in order.

Each frame passes through the window as one row, so keys, joins, times and `every` need no code of their own.
Its points wait here until the frame's turn comes.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitd.fits.fitting import Fitting, Owner
from fitd.fits.recent import RecentFrames, SeenFrame
from fitd.limits import Limits
from fitd.models.base import Model
from fitd.models.edges.extraction import Segments
from fitd.models.edges.model import Edges
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME
from fitd.numerics.readings import NEWEST, Readings
from fitd.samples.batch import Batch
from fitd.samples.fields import Field, Record
from fitd.samples.frames import FRAME, Framer
from fitd.windows.bank import Tracing


@dataclass(slots=True)
class Frame:
    time: float
    pose: list[float]  # empty if there is none
    points: Floats
    is_due: bool = False  # `every` wants a result after it
    segments: Segments | None = None  # if they were found ahead of its turn
    is_away: bool = False  # a worker is finding them
    waiters: list[Callable[[], None]] = field(default_factory=list)  # told once it is tracked or dropped


class FrameFitting(Fitting):
    model: Edges

    def __init__(self, name: str, run: str, model: Edges, limits: Limits, owner: Owner) -> None:
        super().__init__(name, run, model, limits, owner)
        self.waiting: dict[int, deque[Frame]] = {}  # by slot, and never empty
        self.after_ingest = self.track_all  # an owner may pace the work instead
        self.frames, self._logs_rows = RecentFrames(self.watched), False
        self._framer = Framer(model, model.shape())
        self._due: set[int] = set()

    def fields(self, records: Sequence[Record] = ()) -> list[Field]:
        """Of records in hand, only those that the framer doesn't ask for itself."""
        own = [] if records else [source for source in self._framer.shape if isinstance(source, Field)]
        return own + [source for source in super().fields(records) if source != FRAME]

    def ingest(
        self, batch: Batch, rows_are_messages: bool = False, tracer: Tracing | None = None
    ) -> set[int]:
        heads, points, faults = self._framer.split(batch, self.fields(batch.records))
        for record, cause in faults.items():
            self._owner.complain(batch.topics[record], cause, True)
        refused = set(map(batch.message_of, faults))
        self.counters["bad_messages"] += len(refused)
        admitted: dict[int, tuple[int, Frame]] = {}

        def note(readings: Readings) -> None:
            rows = readings.points[:, NEWEST].tolist()
            for slot, row in zip(readings.marks["slot"].tolist(), rows, strict=True):
                if (number := int(row[-1])) in points:  # after a skipped row, the newest is an older frame
                    admitted[number] = slot, Frame(row[TIME], row[TIME + 1 : -1], points[number])

        self._due.clear()
        refused |= super().ingest(heads, True, Tracing(note))
        for number, (slot, frame) in admitted.items():
            frame.is_due = number in self._due
            self.waiting.setdefault(slot, deque()).append(frame)
            self.frames.add(slot, SeenFrame(frame.time, frame.pose, frame.points))
        self.after_ingest()
        return refused

    def _report(self, readings: Readings) -> None:
        self._due.update(map(int, readings.points[:, NEWEST, -1]))

    def track_all(self) -> None:
        while self.waiting:
            self.track_next(next(iter(self.waiting)))

    def track_next(self, slot: int) -> None:
        """Track a key's oldest frame. The key then goes to the back of the line."""
        frames, trackers = self.waiting.pop(slot), self.reporter.reader.memory
        frame = frames.popleft()
        if frames:
            self.waiting[slot] = frames
        for tell in frame.waiters:
            tell()
        if slot not in trackers:
            trackers[slot] = self.model.tracker()
        segments = frame.segments or self.model.finder()(frame.points)
        trackers[slot].step(segments, frame.time, frame.pose, len(frame.points))
        if frame.is_due:
            self._owner.result_due(*next(self.current(np.array([slot]))))

    def reset(self, slot: int) -> None:
        super().reset(slot)
        self.frames.forget(slot)
        for frame in self.waiting.pop(slot, ()):
            for tell in frame.waiters:
                tell()

    def save(self) -> dict[str, Any]:
        saved = super().save()
        saved["memory"] = [[place, tracker.save()] for place, tracker in saved["memory"]]
        saved["waiting"] = [
            [place, [[each.time, each.pose, each.points, each.is_due] for each in self.waiting[slot]]]
            for place, slot in enumerate(self.keys.slots.values())
            if slot in self.waiting
        ]
        return {**saved, "frames": self._framer.numbered}

    def restore(self, saved: dict[str, Any]) -> None:
        trackers = [[slot, self.model.tracker().restore(state)] for slot, state in saved["memory"]]
        super().restore({**saved, "memory": trackers})
        self._framer.numbered = saved["frames"]
        for slot, frames in saved["waiting"]:
            self.waiting[slot] = deque(Frame(t, pose, points.copy(), due) for t, pose, points, due in frames)


def make_fitting(name: str, run: str, model: Model, limits: Limits, owner: Owner) -> Fitting:
    if isinstance(model, Edges):
        return FrameFitting(name, run, model, limits, owner)
    return Fitting(name, run, model, limits, owner)
