"""The daemon on a real scheduler and worker processes. Most tests share one, and use keys of their own."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from fitd.cli import main
from live import toml, wait_until_ended
from sharded import LINE, Sharded

distributed = pytest.importorskip("distributed")

FITS = {"a": {**LINE, "topic": "a/"}, "b": {**LINE, "topic": "b/", "window": 20, "every": 5}}
ROWS = {"x": [0, 1, 2, 3, 4], "y": [1, 3, 5, 7, 9], "t": 1}


@pytest.fixture(scope="module")
def live():
    with closing(Sharded(FITS, "--workers", "2")) as live:
        yield live.start()


def kill(shard):
    """With its worker, and with no time to save."""
    process = psutil.Process(shard["pid"])
    worker = process.parent()
    process.suspend()
    worker.kill()
    wait_until_ended([worker])
    return process


async def lets_strangers_in(ports):
    """With no keys, or with their own."""

    async def ask(address, **keys):
        async with asyncio.timeout(1), distributed.rpc(address, connection_args=keys) as peer:
            return await peer.identity()

    own_keys = distributed.Security.temporary().get_connection_args("client")
    tries = [ask(f"tcp://127.0.0.1:{port}") for port in ports]
    tries += [ask(f"tls://127.0.0.1:{port}", **own_keys) for port in ports]
    return dict in map(type, await asyncio.gather(*tries, return_exceptions=True))


def test_results_and_answers_are_those_of_one_daemon(live):
    def run(daemon):
        rng, results = np.random.default_rng(1), daemon.subscribe("fit/b/")
        for t in range(10):
            for name, topic in [("east", "a/1"), ("west", "a/2"), ("east", "b/1"), ("west", "b/2")]:
                daemon.publish(
                    name, topic, {"x": rng.random(5).tolist(), "y": rng.random(5).tolist(), "t": t}
                )
        stream = sorted((results.next() for _ in range(20)), key=lambda result: result["key"])
        current = sorted(daemon.results(), key=lambda result: result["key"])
        status = daemon.ask("status")
        assert {result["run"] for result in stream + current} == {status["run"]}
        requests = [
            ("predict", {"key": "a/2", "x": [1, 2]}),
            ("samples", {"fit": "b", "key": "b/1"}),
            ("predict", {"fit": "a", "key": "a/1"}),
            ("get", {"fit": "c"}),
            ("get", {"key": "none"}),
            ("get", {"kee": "a/1"}),
            ("pause", {}),
            ("resume", {"fit": "a"}),
            ("resume", {"fit": "b"}),
            ("checkpoint", {}),
        ]
        assert "of 2; the keys include" in daemon.ask("predict", fit="a", x=1)["error"]
        assert "there is no key 'none'" in daemon.ask("reset", key="none")["error"]
        return (
            [result | {"run": None} for result in stream],
            [result | {"run": None, "seq": None} for result in current],
            [daemon.ask(op, **request) for op, request in requests],
            status["counters"] | {"results": None},
            [(fit["keys"], set(fit)) for fit in status["fits"].values()],
            set(status) - {"shards", "gaps"},
        )

    with closing(Sharded(FITS)) as plain:
        assert run(live) == run(plain.start())
    assert len({psutil.Process(live.shard(name)["pid"]).ppid() for name in ("east", "west")}) == 2


def test_nobody_else_can_submit_work(live):
    listening = [c.laddr for c in psutil.Process(live.process.pid).net_connections() if c.status == "LISTEN"]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert not asyncio.run(lets_strangers_in([address.port for address in listening]))


def test_a_killed_workers_keys_come_back_however_often(live):
    results = live.subscribe("fit/b/b/killed/")
    live.publish("east", "b/killed", ROWS)
    assert results.next()["seq"] == 1
    live.ask("pause", fit="a")
    for deaths in range(1, 6):
        gaps = live.settle()["gaps"]["count"]
        assert live.ask("checkpoint")["ok"]
        kill(live.shard("east")).kill()
        assert re.match("shard . .* is down", live.ask("get")["error"])
        assert deaths > 1 or live.ask("get", fit="b", key="b/2")["ok"]  # later, both may share a worker
        status = live.await_gaps(gaps + 1)
        live.await_subscriptions(["east"])
        live.publish("east", "b/killed", ROWS)
        result = results.next()
        assert (result["seq"], result["events"], result["run"]) == (deaths + 1, ["gap"], status["run"])
        assert (result["n"], result["coef"]) == (min(5 + 5 * deaths, 20), [1, 2])
    assert status["gaps"]["seconds"] > 0
    assert {result["status"] for result in live.results(fit="a")} == {"paused"}
    live.ask("resume", fit="a")


def test_a_gap_is_no_longer_for_parts_that_were_idle(live):
    before, began = live.settle()["gaps"], time.monotonic()
    assert live.ask("checkpoint")["ok"]  # those with nothing new write none
    assert live.ask("status")["checkpoint_age"] < time.monotonic() - began
    psutil.Process(live.shard("west")["pid"]).terminate()
    after = live.await_gaps(before["count"] + 1)["gaps"]
    assert 0 < after["seconds"] - before["seconds"] < time.monotonic() - began
    live.await_subscriptions(["west"])
    assert "it got SIGTERM" in (live.folder / "log").read_text()


def test_an_old_copy_can_neither_publish_nor_save(live):
    live.publish("east", "a/fenced", ROWS)
    gaps = live.settle()["gaps"]["count"]
    live.ask("checkpoint")
    results, old = live.subscribe("fit/a/a/fenced/"), kill(live.shard("east"))
    try:
        for _ in range(3):  # these wait for the old copy alone
            live.publish("east", "a/fenced", {**ROWS, "y": 100})
        live.sent -= 3
        live.await_gaps(gaps + 1)
        live.await_subscriptions(["east"])
        saved = {file: file.read_bytes() for file in (live.folder / "state").rglob("checkpoint*")}
    finally:
        old.resume()
    wait_until_ended([old])
    assert {file: file.read_bytes() for file in (live.folder / "state").rglob("checkpoint*")} == saved
    live.publish("east", "a/fenced", ROWS)
    assert [(r["n"], r["coef"]) for r in results.until(lambda r: r["n"] > 5)][-1] == (10, [1, 2])


def test_reloads_keep_state(live, capsys):
    before, pid = live.counts(fit="a"), live.shard("west")["pid"]
    live.sections["fit.b"]["degree"] = 2
    live.config.write_text(toml(live.sections))
    assert live.ask("reload") == {"ok": True, "kept": ["a"], "started": ["b"], "removed": []}
    assert (live.counts(), live.shard("west")["pid"]) == (before, pid)
    results = live.subscribe("fit/b/")
    live.publish("west", "b/gone", ROWS)
    assert results.next()["seq"] == 1
    live.sections["fit.slow"] = {**LINE, "topic": "s/", "loss": "l1", "window": 9}
    del live.sections["fit.b"]
    live.config.write_text(toml(live.sections))
    live.process.send_signal(signal.SIGHUP)
    assert [(last := results.next())["status"], last["seq"]] == ["removed", 2]
    live.await_subscriptions()
    live.publish("west", "s/1", ROWS)
    assert live.result(fit="slow")["coef"] == pytest.approx([1, 2])
    assert live.counts(fit="a") == before
    assert main(["status", "--control", live.endpoint("control")]) == 0
    assert re.search("shard 2\n  up, pid .*shard restarts may have lost", capsys.readouterr().out, re.DOTALL)


def test_a_fit_that_changes_with_the_split_ends_before_it_starts_afresh(live):
    results = live.subscribe("fit/slow/")
    live.sections["fit.slow"]["window"] = 8
    live.sections["fit.c"] = {**LINE, "topic": "c/"}
    live.config.write_text(toml(live.sections))
    live.process.send_signal(signal.SIGHUP)
    results.until(lambda result: result["status"] == "removed")
    live.await_subscriptions()
    live.publish("west", "s/1", ROWS)
    assert [(r := results.next())["status"], r["seq"], r["n"]] == ["ok", 1, 5]


def test_a_reload_whose_shards_cannot_start_is_undone(live):
    before = live.counts()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = {"input.z": {"bind": f"tcp://127.0.0.1:{taken.getsockname()[1]}"}}
        live.config.write_text(toml(live.sections | busy))
        assert "in use" in live.ask("reload")["error"]
    assert live.counts() == before
    assert "a fault in fitd" not in (live.folder / "log").read_text()


def test_state_follows_any_number_of_workers_and_a_key_has_one_owner():
    with closing(Sharded({"a": FITS["a"]})) as live:
        live.start()
        for topic in ("a/east", "a/west", "a/quiet"):
            live.publish("east", topic, ROWS)
        live.settle()
        live.restart("--workers", "1")
        live.publish("west", "a/west", ROWS)
        assert live.counts() == {"a/east": 5, "a/west": 10, "a/quiet": 5}
        live.restart("--workers", "2")
        live.publish("east", "a/east", ROWS)
        assert live.counts() == {"a/east": 10, "a/west": 10, "a/quiet": 5}
        live.until(lambda status: status["fits"]["a"]["keys"] == 3)

        results = live.subscribe()
        live.publish("east", "a/west", {**ROWS, "y": 100})
        assert len(live.await_gaps(1)["shards"]) == 1
        live.await_subscriptions()
        for name in ("east", "west"):
            live.publish(name, "a/west", ROWS)
        seen = results.until(lambda result: result["n"] == 20)
        assert seen[0]["events"] == ["gap"]
        assert all(result["coef"] == [1, 2] for result in seen)
        assert "brought the same keys" in subprocess.getoutput(
            f"{sys.executable} -m fitd check {live.config}"
        )
        live.restart()
        assert live.counts() == {"a/east": 10, "a/west": 20, "a/quiet": 5}


def test_an_existing_cluster_outlives_the_front_and_its_shards_do_not():
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "n_workers": 1}
    with (
        distributed.LocalCluster(
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **settings
        ) as cluster,
        closing(Sharded({"a": FITS["a"]}, "--scheduler", cluster.scheduler_address)) as live,
    ):
        live.start().publish("west", "a/1", ROWS)
        assert asyncio.run(lets_strangers_in([cluster.scheduler.port]))
        assert live.result()["coef"] == [1, 2]
        shard = psutil.Process(live.shard("west")["pid"])
        worker = shard.parent()
        live.stop(signal.SIGKILL)
        wait_until_ended([shard])
        assert worker.is_running()
        assert live.start().counts() == {"a/1": 5}
        cluster.sync(cluster.scheduler.close)
        assert live.process.wait(30) == 1
        log = (live.folder / "log").read_text()
        assert log.endswith("the Dask scheduler is gone\n")
        assert "Traceback" not in log
