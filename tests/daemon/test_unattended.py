"""Reload, systemd's protocol, metrics, and peers that misbehave."""

import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import msgpack
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from live import toml

LINE = {"model": "polynomial", "x": "x", "y": "y", "stale_after": "1h"}
SAMPLES = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def rewrite(live, **changes):
    live.sections = {name: table for name, table in {**live.sections, **changes}.items() if table is not None}
    live.config.write_text(toml(live.sections))


def test_reload_keeps_what_it_can(daemon):
    slow = {**LINE, "loss": "l1", "window": 50}
    live = daemon({"same": LINE, "rate": LINE, "slow": slow, "model": LINE, "gone": LINE})
    results = live.subscribe()
    live.send("a", SAMPLES)
    assert {results.next()["seq"] for _ in range(5)} == {1}
    changes = {"fit.rate": {**LINE, "every": 2}, "fit.slow": {**slow, "fields": ["coef"]}, "fit.gone": None}
    rewrite(live, **changes, **{"fit.model": {**LINE, "degree": 2}, "fit.new": LINE})
    command = [sys.executable, "-m", "fitd", "reload", "--control", live.endpoint("control")]
    assert subprocess.check_output(command, text=True).splitlines()[1:] == [
        "Fits that kept their state: same, rate, slow",
        "Fits that started afresh: model, new",
        "Fits that were removed: gone",
    ]
    assert {r["fit"]: r["status"] for r in live.results()} == dict.fromkeys(["same", "rate", "slow"], "ok")
    live.send("a", SAMPLES)
    assert {r["fit"]: r["n"] for r in live.results()} == {
        "same": 8,
        "rate": 8,
        "slow": 8,
        "model": 4,
        "new": 4,
    }
    seen = results.until(lambda result: (result["fit"], result["n"]) == ("slow", 8))
    assert [(r["seq"], r["n"]) for r in seen if r["fit"] == "rate"] == [(2, 6), (3, 8)]
    assert {r["fit"] for r in seen if r["status"] == "removed"} == {"model", "gone"}
    live.stop()
    assert {result["fit"] for result in live.start().results()} == {"same", "rate", "slow", "model", "new"}


def test_a_bad_config_is_refused_and_the_old_one_runs_on(daemon):
    live = daemon({"f": LINE})
    good = dict(live.sections)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = {"bind": f"tcp://127.0.0.1:{taken.getsockname()[1]}"}
        cases = [
            ({"fit.f": {**LINE, "windw": 9}}, "window"),
            ({"output": busy}, "in use"),
            ({"state": {}}, "restart"),
        ]
        for changes, cause in cases:
            rewrite(live, **{**good, **changes})
            assert cause in live.ask("reload")["error"]
            assert cause in live.ask("status")["reload_complaint"]
    results = live.subscribe()
    live.send("a", SAMPLES)
    assert results.next()["coef"] == [1, 2]
    rewrite(live, **good)
    live.process.send_signal(signal.SIGHUP)
    live.until(lambda status: status["reload_complaint"] is None)


def test_reload_changes_subscriptions_and_sockets(daemon):
    live = daemon({"f": {**LINE, "topic": "a"}}, {"socket": "sub"})
    publisher = live.connect(zmq.XPUB, "in")
    assert publisher.recv() == b"\1a"
    rewrite(live, **{"fit.f": {**LINE, "topic": "b"}, "control": {"bind": live.endpoint("moved")}})
    assert live.ask("reload")["ok"]
    assert {publisher.recv(), publisher.recv()} == {b"\1b", b"\0a"}
    publisher.send_multipart([b"b", msgpack.packb(SAMPLES)])
    live.control = live.connect(zmq.REQ, "moved")
    live.settle(1)
    assert live.result()["coef"] == [1, 2]


def test_systemd_hears_of_each_phase_and_the_watchdog_is_fed(daemon, folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        monkeypatch.delenv("WATCHDOG_PID", raising=False)

        def next_news():
            return next(news for news in iter(lambda: systemd.recv(999), b"") if news != b"WATCHDOG=1")

        live = daemon({"f": LINE})
        assert [systemd.recv(999) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        live.ask("reload")
        assert (next_news().startswith(b"RELOADING=1\nMONOTONIC_USEC="), next_news()) == (True, b"READY=1")
        assert (live.stop(), next_news()) == (0, b"STOPPING=1")


def test_metrics(daemon):
    address = f"127.0.0.1:{free_port()}"
    live = daemon({"f": LINE}, sections={"metrics": {"bind": address}})
    for number in (1, 5):
        live.send("a", {**SAMPLES, "seq": number})
    live.settle()
    live.ask("checkpoint")
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    assert (found["fitd_fit_samples_total", "f"], found["fitd_fit_keys", "f"]) == (8, 1)
    assert (found["fitd_input_lost_total", "test"], found["fitd_input_lag_seconds", "test"]) == (3, 0)
    assert found[("fitd_checkpoint_age_seconds",)] < 30


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_an_input_comes_back_after_an_oversized_frame_and_a_restarted_publisher(daemon, host):
    port = free_port()
    sections = {"input.radio": {"connect": f"tcp://{host}:{port}"}, "limits": {"max_message_bytes": 1000}}
    live = daemon({"f": LINE}, sections=sections)
    for round_, oversized in enumerate((True, False), start=1):
        with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
            publisher.rcvtimeo, publisher.xpub_verbose = 30_000, 1
            publisher.bind(f"tcp://127.0.0.1:{port}")
            assert publisher.recv() == b"\1"
            if oversized:
                publisher.send_multipart([b"a", bytes(3_000_000)])
                while publisher.recv() != b"\1":
                    pass
            publisher.send_multipart([b"a", msgpack.packb(SAMPLES)])
            status = live.settle(round_)
    assert (status["counters"]["samples"], status["counters"]["cuts"]) == (8, 1)
    assert "max_message_bytes" in status["inputs"]["radio"]["complaint"]


def test_a_stalled_subscriber_is_counted_and_holds_up_nobody(daemon):
    live = daemon({"f": {**LINE, "every": 1, "fields": []}})
    stalled = live.context.socket(zmq.SUB)
    stalled.rcvhwm = 1
    stalled.subscribe("")
    stalled.connect(live.endpoint("out"))
    results = live.subscribe()
    for count in range(5000, 40_001, 5000):
        live.send("a", {"x": list(range(5000)), "y": 1})
        assert len(results.until(lambda result, count=count: result["n"] == count)) == 5000
    assert live.ask("status")["output"]["stalls"] >= 1
