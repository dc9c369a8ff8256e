"""Slow fits run in other processes."""

import signal

import numpy as np
import psutil
import pytest

import fitd
from live import wait_until_ended

LINE = {"model": "polynomial", "x": "x", "y": "y"}
SLOW = {**LINE, "loss": "l1", "window": 25}


def samples(seed, count=100):
    return dict(zip("xy", np.random.default_rng(seed).normal(size=(2, count)).tolist(), strict=True))


def workers(live):
    return [
        child for child in psutil.Process(live.process.pid).children() if "spawn_main" in str(child.cmdline())
    ]


@pytest.mark.parametrize("options", [{"every": 10}, {"tumbling": True}])
def test_each_result_that_falls_due_comes_in_order_for_each_key(daemon, options):
    live = daemon({"f": {**SLOW, **options}})
    results = live.subscribe()
    wanted = {key: fitd.Fit(**SLOW, **options).update(samples(seed)) for seed, key in enumerate("ab")}
    for seed, key in enumerate("ab"):
        live.send(key, samples(seed))
    seen = [results.next() for _ in range(2 * len(wanted["a"]))]
    for key, due in wanted.items():
        assert [(r["seq"], r["ok"], r["coef"]) for r in seen if r["key"] == key] == [
            (r.seq, True, r.coef) for r in due
        ]
    live.stop()
    assert live.start().result(key="b")["coef"] == wanted["b"][-1].coef


def test_results_end_on_the_newest_window_then_go_stale_and_are_removed(daemon):
    live = daemon({"f": {**SLOW, "stale_after": "300ms"}}, sections={"limits": {"forget_after": "3s"}})
    live.send("first", samples(0))
    live.results()  # the worker has started, however long that took
    results, fit = live.subscribe("fit/f/a/"), fitd.Fit(**SLOW)
    for seed in range(300):
        live.send("a", samples(seed, 3))
        fit.update(samples(seed, 3))
    assert live.result(key="a")["coef"] == fit.result().coef
    assert live.ask("predict", key="a", x=[0])["y"] == pytest.approx(fit.result().coef[:1])
    *_, stale, removed = results.until(lambda result: result["status"] == "removed")
    assert (stale["status"], stale["coef"], removed["coef"]) == (
        "stale",
        fit.result().coef,
        fit.result().coef,
    )


def test_a_stuck_worker_delays_nothing_else_and_a_dead_one_is_replaced(daemon):
    live = daemon({"slow": SLOW, "fast": LINE})
    live.send("a", samples(0))
    assert live.result(fit="slow")["ok"]
    results = live.subscribe("fit/slow/")
    for worker in (stuck := workers(live)):
        worker.suspend()
    live.send("a", samples(1))
    assert live.result(fit="fast")["n"] == 200
    for worker in stuck:
        worker.kill()
    assert results.until(lambda result: not result["ok"])[-1]["status"] == "failed"
    live.send("a", samples(2))
    assert results.next()["ok"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_daemon(daemon, how):
    live = daemon({"slow": SLOW})
    live.send("a", samples(0))
    live.result()
    started = workers(live)
    live.stop(how)
    assert started
    wait_until_ended(started)
