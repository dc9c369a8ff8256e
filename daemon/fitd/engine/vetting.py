"""Check a fit's saved state before it is used. Kernels check no bounds, and a checksum only shows decay."""

from typing import Any

import msgpack
import numpy as np

from fitd.engine.feed import Feed
from fitd.engine.outside import nowhere
from fitd.fits.fitting import Fitting
from fitd.fits.frame_fitting import FrameFitting
from fitd.fits.results import WINDOW
from fitd.limits import Limits
from fitd.models.base import Model
from fitd.models.formula import Formula
from fitd.models.tones import Track
from fitd.numerics.layout import TIME, WEIGHT
from fitd.numerics.readings import MARK, Readings
from fitd.windows.store import make_readings

_MAX_COUNT = 2**62


class Unsound(Exception):
    pass


def vet(name: str, model: Model, limits: Limits, saved: dict[str, Any]) -> None:
    """Hold the state against that of an empty fit, then try it out on that fit."""
    spare = Feed(name, "", model, limits, nowhere())
    try:
        with np.errstate(all="ignore"):
            _check(spare.fitting, saved)
            _rehearse(spare.fitting, saved)
    except MemoryError:
        raise
    except Exception as error:
        cause = error if isinstance(error, Unsound) else repr(error)
        raise Unsound(f"the state of fit {name!r} is unusable: {cause}") from None


def _need(condition: Any, what: str) -> None:
    if not condition:
        raise Unsound(f"wrong {what}")


def _check_array(array: Any, like: Any, shape: tuple[int, ...], what: str) -> None:
    _need(isinstance(array, np.ndarray) and (array.dtype, array.shape) == (like.dtype, shape), what)
    if array.dtype.kind == "i":
        _need(((array >= 0) & (array < _MAX_COUNT)).all(), what)


def _check_table(array: Any, like: Any, length: int, what: str) -> None:
    _check_array(array, like, (length, *like.shape[1:]), what)


def _are_numbers(values: Any, *lengths: int) -> bool:
    return type(values) is list and len(values) in lengths and all(type(v) in (int, float) for v in values)


def _is_count(value: Any, limit: int = _MAX_COUNT) -> bool:
    return type(value) is int and 0 <= value < limit


def _check(fitting: Fitting, saved: dict[str, Any]) -> None:
    empty, keys = fitting.save(), saved["keys"]
    _need(all(type(saved[name]) is type(like) for name, like in empty.items()), "parts")
    _need(all(type(key) is str for key in keys) and len(set(keys)) == len(keys), "keys")
    _need(saved.get("unclaimed", {}).keys() <= set(keys), "unclaimed keys")
    _need(all(type(shown) is bool for shown in saved.get("unclaimed", {}).values()), "unclaimed keys")
    _check_table(saved["rows_received"], empty["rows_received"], len(keys), "counts of rows")
    _check_windows(fitting, saved["windows"], empty["windows"], len(keys))
    for derived, like in zip(saved["derived"], empty["derived"], strict=True):
        _check_derived(derived, like, len(keys))
    by_key = [*saved["memory"], *saved["closed"], *saved.get("waiting", ())]
    places = [*saved["paused"], *(place for place, _ in by_key)]
    _need(all(_is_count(place, len(keys)) for place in places), "places of keys")
    for place, result in saved["closed"]:
        _check_closed(fitting, result, keys[place])
    if isinstance(fitting, FrameFitting):
        _check_frames(fitting, saved)
    else:
        _need(all(_is_memory(fitting.model, kept) for _, kept in saved["memory"]), "memory")


def _check_windows(fitting: Fitting, saved: dict[str, Any], empty: dict[str, Any], keys: int) -> None:
    for name, like in empty.items():
        if isinstance(like, np.ndarray) and name != "rows":
            _check_table(saved[name], like, keys, name)
    live = saved["row_counts"]
    _check_table(saved["rows"], empty["rows"], sum(live.tolist()), "rows")
    _check_samples(fitting, saved["rows"])
    _need(
        (saved["rows_expired"] <= live).all() and (saved["rows_disordered"] <= live).all(), "places of rows"
    )
    _need(np.isfinite(saved["pane"]).all(), "panes")
    behind = np.flatnonzero(saved["behind"]).tolist()
    _need([place for place, _ in saved["jumped_back"]] == behind, "jumps")
    for place, messages in saved["jumped_back"]:
        _need(type(messages) is list and len(messages) == saved["behind"][place], "jumps")
        for rows in messages:
            _check_array(rows, empty["rows"], (len(rows), fitting.windows.width), "jumps")


def _check_samples(fitting: Fitting, rows: Any) -> None:
    layout = fitting.windows.layout
    summed = rows[:, : layout.first_column + layout.columns]
    _need(np.isfinite(summed).all() and (rows[:, WEIGHT] >= 0).all(), "samples")


def _check_derived(saved: dict[str, Any], empty: dict[str, Any], keys: int) -> None:
    for array, like in zip(saved["past"], empty["past"], strict=True):
        _check_table(array, like, keys + 1, "lags")
    for columns, like in zip(saved["joins"], empty["joins"], strict=True):
        _check_array(columns, like, (len(like), columns.shape[-1]), "joins")
        _need(np.isfinite(columns).all() and (np.diff(columns[TIME]) >= 0).all(), "joins")
        _need(((columns[WEIGHT] >= 0) & (columns[WEIGHT] < _MAX_COUNT)).all(), "order of joins")


def _check_closed(fitting: Fitting, result: dict[str, Any], key: str) -> None:
    _need(result["key"] == key and type(result["status"]) is str and "ok" in result, "tumbling result")
    if WINDOW not in result:
        return
    window, store = result[WINDOW], fitting.windows.store
    _need(fitting.model.design().needs_rows, "tumbling result")
    _need(window.keys() == {"mark", "rows", *Readings._fields[1:]}, "tumbling window")
    blank = make_readings(store, 1)
    for name in Readings._fields[1:]:
        like = getattr(blank, name)[0]
        _check_array(window[name], like, like.shape, "tumbling window")
    mark = np.array([tuple(window["mark"])], MARK)[0]
    _check_table(window["rows"], store.rows, mark["stop"] - mark["start"], "tumbling window")
    _need(type(window["mark"]) is list and mark["count"] == len(window["rows"]), "tumbling window")
    _check_samples(fitting, window["rows"])


def _is_memory(model: Model, kept: Any) -> bool:
    if isinstance(model, Formula):
        return _are_numbers(kept, len(model.start))
    if model.model == "sinusoid":
        return _are_numbers(kept, len(Track._fields))
    if model.model == "spline":
        return type(kept) is float and kept >= 0
    return _are_numbers(kept, 2, 3)  # which way a line or a plane faced


def _check_frames(fitting: FrameFitting, saved: dict[str, Any]) -> None:
    _need(_is_count(saved["frames"]), "count of frames")
    for _, tracker in saved["memory"]:
        _check_tracker(tracker, fitting.model.tracker().save())
    for _, frames in saved["waiting"]:
        _need(frames, "frames")
        for time, pose, points, _ in frames:
            _need(type(time) is float and _are_numbers(pose, 0, 3), "frames")
            _check_array(points, np.empty(0), (len(points), 2), "frames")


def _check_tracker(saved: dict[str, Any], empty: dict[str, Any]) -> None:
    for name, like in empty.items():
        if type(like) in (int, float):
            _need(_is_count(saved[name]) if type(like) is int else _are_numbers([saved[name]], 1), "tracker")
    _need(_are_numbers(saved["pose"], 0, 3) and _are_numbers(saved["velocity"], 3), "motion")
    for array, like in zip(saved["pose_error"], empty["pose_error"], strict=True):
        _check_array(array, like, like.shape, "pose error")
    tracks = saved["tracks"]
    _need(_is_count(tracks["next_id"]), "tracks")
    for name, like in empty["tracks"].items():
        if isinstance(like, np.ndarray):
            _check_table(tracks[name], like, len(tracks["id"]), "tracks")
            _need(np.isfinite(tracks[name]).all(), "tracks")


def _rehearse(fitting: Fitting, saved: dict[str, Any]) -> None:
    fitting.reporter.drafts_only = fitting.model.design().needs_rows and not isinstance(fitting, FrameFitting)
    fitting.restore(saved)
    pack = msgpack.Packer(default=np.ndarray.tolist).pack
    for slot, result in fitting.current(fitting.live_slots()):
        result.pop(WINDOW, None)
        pack(fitting.reporter.peek(slot, result))
