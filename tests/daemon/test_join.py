"""Joins and lags in the daemon: routing, order of arrival and checkpoints."""

import msgpack
import numpy as np
import pytest
import zmq

from fitd.config import load_config
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from live import toml

JOIN = {"ref": {"topic": "lab/co", "within": "5s"}}
CALIBRATION = {"model": "linear", "x": "raw", "y": "ref.co", "join": JOIN}
AR = {"model": "linear", "topic": "s/", "x": "lag(raw, 2)", "y": "raw"}


def engine_of(folder, fits, **sections):
    tables = {"input.a": {"bind": f"ipc://{folder}/a"}, **{f"fit.{name}": fit for name, fit in fits.items()}}
    (folder / "fitd.toml").write_text(toml(tables | sections))
    return Engine(load_config(folder / "fitd.toml"), "run", Outside(lambda *_: None, lambda *_: None))


def receive(engine, *messages):
    topics, payloads = zip(*messages, strict=True)
    engine.sources["a"].receive(list(topics), list(map(msgpack.packb, payloads)), (0.0, 0.0))


def results(engine, name):
    fitting = engine.feeds[name].fitting
    return {result["key"]: result for _, result in fitting.current(fitting.live_slots())}


def test_order_of_arrival_holds_inside_one_batch(folder):
    plain = {"model": "polynomial", "topic": "lab/", "y": "co"}
    engine = engine_of(folder, {"all": CALIBRATION, "some": {**CALIBRATION, "topic": "s/"}, "plain": plain})
    messages = []
    for i in range(5):
        early, late = {"t": 100 * i, "raw": 9}, [{"t": 100 * i + 1, "raw": i}]
        messages += [(b"s/1", early), (b"lab/co", {"t": 100 * i, "co": 1 + 2 * i}), (b"s/1", late)]
    receive(engine, *messages)
    for name in ("all", "some"):
        ((key, result),) = results(engine, name).items()
        assert (key, result["n"], result["coef"]) == ("s/1", 5, pytest.approx([1, 2]))
    assert results(engine, "plain")["lab/co"]["n"] == 5
    counters = engine.status()["counters"]
    assert (counters["unmatched"], counters["bad_samples"], counters["unrouted"]) == (10, 0, 0)


def test_unmatched_rows_keep_a_key_fresh(folder):
    engine = engine_of(folder, {"cal": {**CALIBRATION, "stale_after": "10s"}})
    receive(
        engine, (b"lab/co", {"t": [0, 10, 20], "co": [1, 3, 5]}), (b"s", {"t": [0, 10, 20], "raw": [0, 1, 2]})
    )
    for now in range(30, 100, 5):
        engine.outside.now = now
        receive(engine, (b"s", {"t": now, "raw": now}))
        engine.tick()
        assert engine.status()["fits"]["cal"]["stale_keys"] == 0
    assert results(engine, "cal")["s"]["value"] == pytest.approx(191)


def test_a_removed_key_leaves_no_past_to_the_next(folder):
    engine = engine_of(folder, {"ar": AR}, limits={"max_keys": 1})
    receive(engine, (b"s/1", {"raw": [1, 2]}))
    receive(engine, (b"s/2", {"raw": [1, 2, 3]}))
    assert {key: result["n"] for key, result in results(engine, "ar").items()} == {"s/2": 1}


def test_a_joined_pose_holds_a_wall_still(daemon):
    join = {"odom": {"topic": "odom", "within": "50ms"}}
    wall = {"model": "line", "topic": "scan", "points": "p", "window": "5 messages", "join": join}
    wall["pose"] = ["odom.x", "odom.y", "odom.heading"]
    live = daemon({"fixed": wall, "seen": {**wall, "frame": "sensor", "loss": "tukey"}})
    for t in range(8):
        x, y, heading = 0.3 * t, 0.1 * t, 0.2 * t
        seen = (np.linspace(-2, 2, 20) + 3j - complex(x, y)) * np.exp(-1j * heading)
        live.send("odom", {"t": t, "x": x, "y": y, "heading": heading})
        live.send("scan", {"t": t + 0.01, "p": np.column_stack([seen.real, seen.imag]).tolist()})
    live.settle(16)
    fixed, seen = live.result(fit="fixed"), live.result(fit="seen")
    assert (fixed["n"], fixed["angle"], fixed["d"], fixed["rms"]) == pytest.approx((100, np.pi / 2, 3, 0))
    assert (seen["angle"], seen["d"]) == pytest.approx((np.pi / 2 - heading, 3 - y))


def test_references_come_from_another_input_and_survive_a_restart_with_lags(daemon, folder):
    fits = {"cal": {**CALIBRATION, "topic": "s/", "input": "test"}, "ar": {**AR, "input": "test"}}
    live = daemon(fits, sections={"input.lab": {"connect": f"ipc://{folder}/lab"}})
    raw = np.random.default_rng(7).random(12)
    with live.context.socket(zmq.XPUB) as lab:
        lab.linger, lab.rcvtimeo = 0, 30_000
        lab.bind(f"ipc://{folder}/lab")
        assert lab.recv() == b"\x01lab/co"
        lab.send_multipart([b"lab/co", msgpack.packb({"t": list(range(12)), "co": (1 + 2 * raw).tolist()})])
        live.settle(1)
    live.send("s/1", {"t": list(range(6)), "raw": raw[:6].tolist()})
    live.settle(2)
    assert live.stop() == 0
    live.start().send("s/1", {"t": list(range(6, 12)), "raw": raw[6:].tolist()})
    assert (live.result(fit="cal")["n"], live.result(fit="cal")["coef"]) == (12, pytest.approx([1, 2]))
    assert live.result(fit="ar")["coef"] == pytest.approx(np.polyfit(raw[:-2], raw[2:], 1)[::-1])
