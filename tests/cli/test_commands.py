"""The control commands and `watch`, against one real daemon."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from live import LiveDaemon

FITS = {"oven": {"topic": "oven/", "model": "polynomial", "degree": 1, "x": "x", "y": "y"}}
SAMPLES = {"x": [0, 1, 2, 3], "y": [1.1, 2.9, 4.9, 7.1]}  # 1 + 2x, with residuals of 0.1


@pytest.fixture(scope="module")
def shared_daemon():
    with closing(LiveDaemon(FITS)) as live:
        yield live.start()


@pytest.fixture(autouse=True)
def live(shared_daemon, _no_real_daemon, monkeypatch):
    monkeypatch.setenv("FITD_CONTROL", shared_daemon.endpoint("control"))
    shared_daemon.ask("resume")
    shared_daemon.ask("reset")
    for key in ("oven/a", "oven/b"):
        shared_daemon.send(key, SAMPLES)
    shared_daemon.settle()
    return shared_daemon


def start_watch(*flags, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "fitd", "watch", "--seconds", "20", *flags]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_get(fitd):
    assert [json.loads(line)["key"] for line in fitd("get", "--json").out.splitlines()] == [
        "oven/a",
        "oven/b",
    ]
    (line,) = fitd("get", "oven", "oven/b").out.splitlines()
    assert line.startswith("oven oven/b  ok")
    assert "2.000 ± 0.063" in line
    assert "no results yet for the key 'c'" in fitd("get", "--key", "c").err
    assert "no fit" in fitd("get", "fridge").err


def test_predict(fitd):
    header, *rows = fitd("predict", "oven", 10, -1, "--key", "oven/a", "--level", 0.9).out.splitlines()
    assert "90% confidence" in header
    assert [row.split()[:2] for row in rows] == [["10", "21"], ["-1", "-1"]]
    reply = json.loads(fitd("predict", "oven", "1970-01-01T00:01", "--key", "oven/a", "--json").out)
    assert reply["y"] == pytest.approx([121])


def test_pause_resume_and_reset(fitd, live):
    assert fitd("pause", "oven", "oven/a").out == "paused 1 key\n"
    assert [result["status"] for result in live.results()] == ["paused", "ok"]
    assert fitd("resume").code == 0
    assert fitd("reset", "--fit", "oven").out == "reset 2 keys\n"
    assert [result["status"] for result in live.results()] == ["warming_up"] * 2


def test_status_ends_with_what_is_wrong(fitd, live):
    assert fitd("status").out.endswith("All is well\n")
    live.send("[bold]\x1b[2J", SAMPLES)
    live.send("oven/a", {"x": 1, "y": None})
    live.ask("pause", key="oven/b")
    live.settle()
    problems = fitd("status").out.partition("\n\n")[2]
    for part in ("no fit takes", r"[bold]\x1b[2J", "1 sample had a missing", "1 of 2 keys paused"):
        assert part in problems
    assert json.loads(fitd("status", "--json").out)["counters"]["unrouted"] == 1


def test_watch_starts_with_the_current_results_and_goes_on(live):
    with start_watch("--json", "--key", "oven/b", "--count", "2") as watch:
        assert json.loads(watch.stdout.readline())["n"] == 4
        live.send("oven/a", SAMPLES)
        live.send("oven/b", SAMPLES)
        second = json.loads(watch.stdout.read())
    assert (second["key"], second["n"], watch.returncode) == ("oven/b", 8, 0)


def test_watch_ends_on_time(fitd, live):
    assert len(fitd("watch", "--seconds", 0.2).out.splitlines()) == 2
    assert fitd("watch", "--seconds", 0.1, "--connect", live.endpoint("out")).out == ""


def test_a_closed_pipe_is_quiet(live):
    with start_watch("--key", "oven/a") as watch:
        watch.stdout.readline()
        watch.stdout.close()
        live.send("oven/a", SAMPLES)
        assert (watch.stderr.read(), watch.wait()) == ("", 0)


def test_a_terminal_gets_a_table_and_ctrl_c_is_quiet(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with start_watch(stdout=terminal) as watch, os.fdopen(screen, "rb", buffering=0) as reader:
        os.close(terminal)
        shown = b""
        while b"2 keys: 2 ok" not in shown:
            shown += reader.read(4096)
        watch.send_signal(signal.SIGINT)
        assert (watch.stderr.read(), watch.wait()) == ("", 130)
