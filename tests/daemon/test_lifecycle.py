"""Starting, stopping and checkpoints."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import fitd
from live import toml

TREND = {"model": "polynomial", "degree": 2, "y": "y"}
FITS = {
    "all": TREND,
    "count": {**TREND, "window": 100},
    "seconds": {**TREND, "window": "90s"},
    "tumbling": {**TREND, "window": "70s", "tumbling": True},
    "fading": {**TREND, "half_life": "20s"},
    "linear": {"model": "linear", "x": ["x", "t"], "y": "y", "forgetting": 0.98, "weight": "w"},
    "line": {"model": "line", "points": ["x", "y"], "window": "80 messages"},
}


def run(config, **environment):
    command = [sys.executable, "-m", "fitd", "run", config]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_after_a_restart_fits_go_on_as_if_uninterrupted(daemon, how):
    rng = np.random.default_rng(1)
    t = np.r_[0:150, 9000, 150:290] + 1.8e9  # the stop falls on the stray
    rows = [{"t": t, "x": 9 * rng.normal(), "y": rng.normal(), "w": rng.random()} for t in t.tolist()]
    live = daemon(FITS)
    for row in rows[:151]:
        live.send("a", row)
    before = live.results()
    assert live.stop(how) == 0
    assert sorted(path.name for path in live.folder.iterdir()) == ["fitd.toml", "log", "state"]
    for old, new in zip(before, live.start().results(), strict=True):
        assert (new["status"], new["n"], new["t"], new["run"] == old["run"]) == (
            "stale",
            old["n"],
            old["t"],
            False,
        )
    for row in rows[151:180]:
        live.send("a", row)
    for name, options in FITS.items():
        fit = fitd.Fit(**options)
        for row in rows[:180]:
            fit.update(row)
        got, wanted, field = live.result(fit=name), fit.result(), "normal" if name == "line" else "coef"
        assert (got["status"], got["n"]) == (wanted.status, wanted.n)
        np.testing.assert_allclose(np.abs(got[field]), np.abs(wanted[field]), 1e-12)
    assert not any("compil" in line["event"] for line in live.logs()[-4:])


def test_the_timer_saves_what_a_kill_would_lose(daemon):
    live = daemon({"f": TREND}, sections={"state": {"dir": "state", "every": "20ms"}})
    live.send("a", {"t": [0, 1, 2, 3], "y": [0, 1, 4, 9]})
    live.until(lambda status: status["checkpoint_age"] is not None)
    live.stop(signal.SIGKILL)
    assert live.start().result()["coef"] == [9, 6, 1]


def test_state_is_kept_for_new_publishing_but_not_for_a_new_model(daemon):
    live = daemon({"same": TREND, "changed": TREND})
    live.send("a", {"t": [0, 1, 2, 3], "y": [0, 1, 4, 9]})
    live.settle()
    live.stop()
    live.sections["fit.same"]["max_rate"], live.sections["fit.changed"]["degree"] = 5, 1
    assert [result["fit"] for result in live.start().results()] == ["same"]
    assert len(list((live.folder / "state").glob("unused-*"))) == 1


def test_a_damaged_checkpoint_is_set_aside(daemon):
    live = daemon({"f": TREND})
    live.send("a", {"t": 0, "y": 0})
    live.settle()
    live.stop()
    checkpoint = live.folder / "state" / "checkpoint"
    checkpoint.write_bytes(damaged := checkpoint.read_bytes()[:-9])
    assert "checksum" in live.start().ask("status")["checkpoint_complaint"]
    assert [path.read_bytes() for path in checkpoint.parent.iterdir()] == [damaged]


def test_a_second_daemon_takes_nothing_from_the_first(daemon):
    live = daemon({"f": TREND})
    assert "another program" in run(live.config).stderr
    other = live.folder / "other.toml"
    other.write_text(toml(live.sections).replace("ipc://" + str(live.folder) + "/", "ipc://other-"))
    assert "another fitd keeps its state" in run(other).stderr
    (live.folder / "other-out").write_text("precious")
    assert "a file is in the way" in run(other).stderr
    assert (live.folder / "other-out").read_text() == "precious"
    assert live.ask("status")["pid"] == live.process.pid


def test_default_control_and_state_belong_to_the_user(daemon, folder, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    for name in ("RUNTIME_DIRECTORY", "STATE_DIRECTORY", "FITD_CONTROL"):
        monkeypatch.delenv(name, raising=False)
    config = folder / "plant.toml"
    config.write_text(
        toml({"input.a": {"bind": "ipc://in"}, "output": {"bind": "ipc://out"}, "fit.oven": TREND})
    )
    with subprocess.Popen(
        [sys.executable, "-m", "fitd", "run", config], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any('"ready"' in line for line in process.stderr)
            assert "oven" in subprocess.check_output([sys.executable, "-m", "fitd", "status"], text=True)
            assert (folder / "fitd" / "control").stat().st_mode & 0o777 == 0o600
        finally:
            process.terminate()
    (state,) = (folder / "state" / "fitd").iterdir()
    assert (state.name[:6], state.stat().st_mode & 0o777) == ("plant-", 0o700)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_idle_daemon_does_not_wake(daemon):
    live = daemon({"f": TREND}, sections={"state": {"enabled": False}})
    live.send("a", {"t": 0, "y": 0})
    live.settle()

    def wakings():
        with open(f"/proc/{live.process.pid}/schedstat") as file:  # noqa: PTH123
            return int(file.read().split()[2])

    before = wakings()
    time.sleep(0.5)  # the thing under test is that nothing happens
    assert wakings() - before <= 2
