"""Floods, overfull windows and expanding messages cost bounded memory, and harm no other stream."""

import json
import random
import tracemalloc

import msgpack
import numpy as np
import pytest
from pydantic import ValidationError

from fitd.config import load_config
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.limits import Limits
from fitd.numerics.census import count_values
from live import toml

TREND = {"model": "polynomial", "y": "y", "stale_after": "1h"}
LONG = {**TREND, "window": "1000000s"}
LIMIT = 4_000_000


class Rig:
    """An engine with one input, on a clock of its own."""

    def __init__(self, folder, fits, source=None, **limits):
        tables = {f"fit.{name}": fit for name, fit in fits.items()}
        tables["input.a"] = {"bind": f"ipc://{folder}/a", "dtype": "float64", **(source or {})}
        (folder / "fitd.toml").write_text(toml({**tables, "limits": {"max_memory": LIMIT, **limits}}))
        self.engine = Engine(
            load_config(folder / "fitd.toml"), "run", Outside(lambda *_: None, lambda *_: None)
        )

    def send(self, topics, payload):
        payload = payload if isinstance(payload, bytes) else msgpack.packb(payload)
        self.engine.sources["a"].receive([t.encode() for t in topics], [payload] * len(topics), (0.0, 0.0))

    def ramp(self, topics, start, stop):
        t = np.arange(start, stop, dtype=float)
        self.send(topics, {"t": t.tobytes(), "y": (t * t).tobytes()})

    def wait(self, seconds):
        for _ in range(seconds):
            self.engine.outside.now += 1
            self.engine.publish(10**6)
            self.engine.tick()

    def result(self, fit, key):
        fitting = self.engine.feeds[fit].fitting
        return next(fitting.current(np.array([fitting.keys.slots[key]])))[1]

    def status(self, fit):
        return self.engine.status()["fits"][fit]

    def held(self):
        return sum(fit["memory_bytes"] for fit in self.engine.status()["fits"].values())


def names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def assert_fits_the_ramp(result):
    """A line through t² at consecutive whole t has twice their mean as its slope."""
    assert result["coef"][1] == pytest.approx(2 * result["t"] - (result["n"] - 1), rel=1e-12)


def peak_of(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_sizes_are_bytes_or_text():
    sizes = {1000: 1000, "512MB": 512e6, "2GiB": 2**31, "1.5 kb": 1500, "7B": 7}
    assert {size: Limits(max_memory=size).max_memory for size in sizes} == sizes
    for size in ("much", "0MB", "5", -1, True):
        with pytest.raises(ValidationError):
            Limits(max_memory=size)


def test_warming_keys_go_first_and_then_new_keys_are_refused(folder):
    rig = Rig(folder, {"f": {**TREND, "topic": "f"}, "other": {**LONG, "topic": "o"}})
    rig.ramp(["f/old"], 0, 5)
    for flood in range(20):
        rig.ramp(names(f"f/cold{flood}/", 200), 0, 1)
    counters = rig.status("f")["counters"]
    assert (counters["evicted_keys"] > 3000, counters["refused_keys"]) == (True, 0)
    for flood in range(20):
        rig.ramp(names(f"f/warm{flood}/", 200), 0, 5)
    assert rig.status("f")["counters"]["refused_keys"] > 15_000
    assert "max_memory" in rig.status("f")["complaint"]
    rig.ramp(["f/old", "o/new"], 5, 1000)
    assert [rig.result("f", "f/old")["n"], rig.result("other", "o/new")["n"]] == [1000, 995]
    assert rig.held() <= LIMIT


@pytest.mark.parametrize(
    "fit", [TREND, LONG, {**TREND, "model": "linear", "x": "lag(y, 5000)"}], ids=["sums", "rows", "lags"]
)
def test_keys_that_fill_later_stay_within_the_limit(folder, fit):
    rig = Rig(folder, {"f": fit})
    for flood in range(10):
        rig.ramp(names(f"{flood}/", 200), 0, 5)
    for topic in list(rig.engine.feeds["f"].fitting.keys.slots):
        rig.ramp([topic], 5, 400)
    assert LIMIT / 4 < rig.held() <= LIMIT


def test_joined_rows_count(folder):
    join = {"ref": {"topic": "lab", "within": "5s"}}
    rig = Rig(folder, {"f": {"model": "linear", "topic": "s", "x": "y", "y": "ref.y", "join": join}})
    rig.ramp(["lab"], 0, 1000)
    assert rig.held() >= 1000 * 16


def test_only_the_largest_window_is_cut_and_its_memory_comes_back(folder):
    rig = Rig(folder, {"f": LONG})
    for step in range(40):
        rig.ramp(["large"], 5000 * step, 5000 * (step + 1))
        rig.ramp(["small"], 50 * step, 50 * (step + 1))
        rig.wait(step % 3)
        assert rig.held() <= LIMIT
        assert_fits_the_ramp(rig.result("f", "large"))
    large, small = rig.result("f", "large"), rig.result("f", "small")
    assert (large["status"], small["status"], small["n"]) == ("truncated", "ok", 2000)
    assert rig.status("f")["counters"]["cut_windows"] > 0
    assert "max_memory" in rig.status("f")["complaint"]
    for start in (2_000_000, 2_000_010):
        rig.ramp(["large"], start, start + 10)
    rig.wait(3)
    assert (rig.result("f", "large")["status"], rig.held() < LIMIT / 20) == ("ok", True)
    assert not rig.engine.feeds["f"].fitting.windows.is_cut


def test_removed_keys_give_their_memory_back(folder):
    rig = Rig(folder, {"f": LONG}, forget_after="3s")
    rig.ramp(names("gone", 100), 0, 200)
    full = rig.held()
    for step in range(7):
        rig.ramp(["stays"], 10 * step, 10 * step + 10)
        rig.wait(1)
    rig.ramp(["new"], 0, 100)
    assert rig.held() < full / 20
    for key, count in [("stays", 70), ("new", 100)]:
        assert rig.result("f", key)["n"] == count
        assert_fits_the_ramp(rig.result("f", key))


EMPTY = {b"nd": True, b"type": "<f8", b"shape": [10**9, 0], b"data": b""}
EXPANDING = {
    "empty maps": lambda: msgpack.packb([{}] * 900_000),
    "nested promises": lambda: b"\xdc\xff\x00" * 1000 + bytes(70_000),
    "deep": lambda: b"\x91" * 50_000 + b"\x00",
    "one number spread": lambda: msgpack.packb({"t": bytes(900_000), "id": 1, "a": 1, "b": 2}),
    "labels": lambda: msgpack.packb({"t": 1, "id": bytes(900_000), "a": 1, "b": 2}),
    "many records": lambda: msgpack.packb([{"t": bytes(9000), "id": 1, "a": 1, "b": 2}] * 100),
    "empty array": lambda: msgpack.packb({"t": 1, "id": 1, "a": EMPTY, "b": EMPTY}),
}


@pytest.mark.parametrize("kind", EXPANDING)
def test_an_expanding_message_is_refused_cheaply(folder, kind):
    fits = {"f": {**LONG, "y": ["a", "b"], "by": "id"}}
    rig, payload = Rig(folder, fits, {"dtype": "u1"}, max_message_bytes="1MB"), EXPANDING[kind]()
    rig.send(["good"], {"t": [0, 1, 2] * 2000, "id": 1, "a": 1, "b": 2})
    assert peak_of(lambda: rig.send(["bad"], payload)) < 30e6  # times are converted before rows are counted
    assert rig.engine.status()["counters"]["bad_messages"] == 1
    assert rig.result("f", "good/1/a")["n"] == 6000


def test_expanding_json_is_refused(folder):
    rig = Rig(folder, {"f": TREND}, {"format": "json"}, max_message_bytes="1MB")
    rig.send(["bad"], json.dumps([{}] * 200_000).encode())
    assert "max_message_bytes" in rig.engine.status()["inputs"]["a"]["complaint"]


def test_long_topics_are_not_kept(folder):
    rig = Rig(folder, {"f": {**TREND, "topic": "s"}})

    def flood():
        for i in range(50):
            rig.send([f"s{i}" + "x" * 10**6], {"seq": 0, "y": 1, "t": 1})

    rig.ramp(["s"], 0, 5)
    assert peak_of(flood) < 5e6
    assert (rig.status("f")["keys"], rig.status("f")["counters"]["refused_keys"]) == (1, 50)


def test_values_are_counted_in_every_msgpack_type():
    sizes = (0, 1, 2, 3, 4, 8, 16, 40, 300, 70_000)
    leaves = [None, True, False, 1.5, *(sign * 2**bits for sign in (1, -1) for bits in (0, 6, 7, 14, 30, 62))]
    leaves += [value for n in sizes for value in ("x" * n, bytes(n), msgpack.ExtType(1, bytes(n)))]
    random.Random(1).shuffle(leaves)
    value = [leaves, *([0] * n for n in sizes), *(dict.fromkeys(range(n)) for n in sizes)]
    for single in (False, True):
        data = np.frombuffer(msgpack.packb(value, use_single_float=single), np.uint8)
        assert count_values(data, 10**6) == 1 + len(value) + len(leaves) + 3 * sum(sizes)
        assert count_values(data[:-1], 10**6) == -1
