"""The samples behind a key's result, thinned for a plot."""

import cmath
from typing import Any

import numpy as np

from fitd.fits.fitting import Fitting
from fitd.fits.frame_fitting import FrameFitting
from fitd.fits.results import WINDOW
from fitd.models.base import Fields
from fitd.models.pose import WithPose
from fitd.numerics.compiler import Floats
from fitd.numerics.layout import TIME
from fitd.numerics.readings import NEWEST
from fitd.samples.fields import Wave, lacks_z

_MOST_NUMBERS = 1_000_000  # in one answer


def samples_of(fitting: Fitting, slot: int, limit: int) -> dict[str, Any]:
    """The answer to the control operation `samples`, with arrays for its lists."""
    if isinstance(fitting, FrameFitting):
        return _of_frame(fitting, slot, limit)
    rows, count = _window(fitting, slot)
    rows = _thinned(rows, min(limit, _MOST_NUMBERS // rows.shape[1]))
    if isinstance(fitting.model, WithPose):
        return {"t": rows[:, TIME], "points": _points(fitting, fitting.model, slot, rows), "n": count}
    return {"t": rows[:, TIME], **_curve(fitting, slot, rows), "n": count}


def _thinned(rows: Floats, limit: int) -> Floats:
    """A copy. It always has the newest."""
    places = np.linspace(len(rows) - 1, 0, min(limit, len(rows)))[::-1]
    return rows[places.round().astype(np.int64)]


def _window(fitting: Fitting, slot: int) -> tuple[Floats, int]:
    """The rows that are held of it, and the number of all."""
    windows, closed = fitting.windows, fitting.closed.get(slot)
    mark = next(windows.read(np.array([slot]))).marks[0]
    count = int(mark["count"])
    if closed and WINDOW in closed:
        return closed[WINDOW]["rows"], closed["n"]
    if closed and len(rows := _of_closed(_since_reset(fitting, slot), closed, count)):
        return _in_order(fitting, rows), closed["n"]
    if windows.rule.keeps_rows:
        return windows.store.rows[mark["start"] : mark["stop"]], count
    rows = _since_reset(fitting, slot)
    if fitting.model.tumbling and fitting.model.window and fitting.model.is_by_time:
        rows = rows[rows[:, TIME] >= float(int(mark["pane"]) * fitting.model.window.amount)]
    if not len(rows):
        rows = windows.store.points[slot, NEWEST, None]
    return _in_order(fitting, _last(rows, count)), count


def _since_reset(fitting: Fitting, slot: int) -> Floats:
    store, rows = fitting.windows.store, fitting.recent.of(slot)
    if not fitting.model.is_by_time:
        return _last(rows, store.keys["accepted"][slot])
    # A stray is ahead of the newest, or else of the rows on both sides of it.
    rows = _last(rows[rows[:, TIME] <= store.points[slot, NEWEST, TIME]], store.keys["accepted"][slot])
    steps, jump = np.diff(rows[:, TIME]), fitting.windows.rule.max_jump
    return np.delete(rows, 1 + np.flatnonzero((steps[:-1] > jump) & (steps[1:] < -jump)), axis=0)


def _of_closed(rows: Floats, closed: Fields, open_count: int) -> Floats:
    """The rows of the tumbling window that closed last."""
    if closed.get("window_end") is None:
        return _last(rows[: max(0, len(rows) - open_count)], closed["n"])
    times = rows[:, TIME]
    was_open = np.maximum.accumulate(times) < closed["window_end"]
    return _last(rows[was_open & (times >= closed["window_start"]) & (times <= closed["t"])], closed["n"])


def _last(rows: Floats, count: int) -> Floats:
    return rows[max(0, len(rows) - count) :]


def _in_order(fitting: Fitting, rows: Floats) -> Floats:
    return rows[rows[:, TIME].argsort(kind="stable")] if fitting.model.is_by_time else rows


def _curve(fitting: Fitting, slot: int, rows: Floats) -> dict[str, Any]:
    design, layout = fitting.model.design(), fitting.windows.layout
    key = f"/{fitting.keys.names[slot]}"
    own = max((y for y in design.columns if y is None or key.endswith(f"/{y}")), key=lambda y: len(y or ""))
    *inputs, y = design.columns[own]
    names = [fitting.model.time] * design.timed + [x.name for x in inputs if not isinstance(x, Wave)]
    x = rows[:, layout.first_column : layout.first_column + len(names)]
    return {
        "x": x[:, 0] if len(names) == 1 else x,
        "y": rows[:, layout.first_column + layout.columns - 1],
        "x_names": names,
        "y_name": y.name,
        "x_is_time": design.timed and len(names) == 1,
    }


def _points(fitting: Fitting, model: WithPose, slot: int, rows: Floats) -> Floats:
    """Rows hold them in the fixed frame, with the pose after them."""
    layout = fitting.windows.layout
    end = layout.first_column + layout.columns
    points = rows[:, layout.first_column : end]
    newest = rows[-1] if model.tumbling and len(rows) else fitting.windows.store.points[slot, NEWEST]
    if layout.columns == 3 and lacks_z(newest[end - 1]):
        points = points[:, :2]
    if model.frame == "sensor":
        x, y, heading = newest[end : end + 3]
        _move(points, -heading, -complex(x, y) * cmath.rect(1, -heading))
    return points


def _of_frame(fitting: FrameFitting, slot: int, limit: int) -> dict[str, Any]:
    if (frame := fitting.frames.of(slot)) is None:
        tracker = fitting.reporter.reader.memory.get(slot)
        return {"t": [], "points": [], "n": tracker.points if tracker else 0}
    points = _thinned(frame.points, limit)
    if frame.pose and fitting.model.frame == "fixed":
        _move(points, frame.pose[2], complex(*frame.pose[:2]))
    return {"t": [frame.time] * len(points), "points": points, "n": len(frame.points)}


def _move(points: Floats, turn: float, shift: complex) -> None:
    moved = (points[:, 0] + 1j * points[:, 1]) * cmath.rect(1, turn) + shift
    points[:, 0], points[:, 1] = moved.real, moved.imag
