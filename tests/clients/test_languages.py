"""The JavaScript and C++ clients, against a real daemon."""

import json
import os
import select
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from live import LiveDaemon

CLIENTS = Path(__file__).parents[2] / "clients"
EPOCH = 1_800_000_000.0
FITS = {
    "cubic": {"model": "polynomial", "degree": 3},
    "chebyshev": {"model": "polynomial", "degree": 2, "basis": "chebyshev", "half_life": "20s"},
    "waves": {"model": "harmonic", "period": [7.3, "1min"], "harmonics": 2, "degree": 1},
    "inputs": {"model": "linear", "x": ["t", "u"]},
    "through_zero": {"model": "linear", "x": ["u"], "intercept": False},
    "whole": {"model": "polynomial", "x": "i", "y": "i", "sigma": 1},
    "warming": {"model": "polynomial", "min_samples": 10**6},
    "tone": {"model": "sinusoid", "window": 200},
}


def require(is_there, mend):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(mend)


def javascript(_):
    require(shutil.which("node"), "install Node.js")
    require((CLIENTS / "javascript/node_modules").is_dir(), "run npm install in clients/javascript")
    return lambda name: ["node", CLIENTS / f"javascript/{name}.js"]


def cpp(folder):
    require(shutil.which("g++") and shutil.which("make"), "install g++ and make")
    headers = subprocess.run(
        ["g++", "-DMSGPACK_NO_BOOST", "-xc++", "-M", "-"],
        input=b"#include <zmq.hpp>\n#include <msgpack.hpp>",
        capture_output=True,
    )
    require(headers.returncode == 0, "install cppzmq-dev and libmsgpack-cxx-dev")
    source = CLIENTS / "cpp"
    for file in [source / "Makefile", *source.glob("*.?pp")]:
        shutil.copy(file, folder)
    subprocess.run(["make", "-j2", "CXXFLAGS=-Wall -Wextra -Werror"], cwd=folder, check=True)
    return lambda name: [folder / name]


@pytest.fixture(scope="module", params=[javascript, cpp])
def program(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("build"))


@pytest.fixture(scope="module")
def live():
    fits = {name: {"topic": "rig", "y": "y", **options} for name, options in FITS.items()}
    fits["oven"] = {"topic": "oven/", "model": "polynomial", "y": "temp"}
    with closing(LiveDaemon(fits)) as live:
        live.sections["input.sensor"] = {"connect": live.endpoint("sensor")}
        live.start()
        i, noise = np.arange(200), np.random.default_rng(1).normal(size=(2, 200))
        columns = {"t": EPOCH + i / 2, "i": i, "u": 5 + noise[0], "y": np.sin(i / 3) + i / 99 + noise[1] / 9}
        live.send("rig", {name: column.tolist() for name, column in columns.items()})
        live.settle()
        yield live


@contextmanager
def subscriber(program, live, fit, x):
    """One that has something to say. Pausing and resuming has the daemon publish the same fit again."""
    command = [*program("subscriber"), live.endpoint("out"), f"fit/{fit}/", *map(repr, x)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            deadline = time.monotonic() + 30
            while not select.select([process.stdout], [], [], 0.02)[0]:
                assert time.monotonic() < deadline
                live.ask("pause", fit=fit)
                live.ask("resume", fit=fit)
            yield process
        finally:
            process.kill()


def test_the_sensor_loses_nothing(program, live):
    topic = f"oven/{time.monotonic_ns()}"
    live.sent += 10
    subprocess.run([*program("sensor"), live.endpoint("sensor"), topic, "10"], check=True, timeout=30)
    result = live.result(fit="oven", key=topic)
    assert (result["status"], result["n"], live.counters()["lost"]) == ("ok", 10, 0)
    assert result["t"] == pytest.approx(time.time(), abs=30)
    assert result["rate"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("fit", "x"),
    [
        ("cubic", []),
        ("cubic", [EPOCH + 130.125]),
        ("chebyshev", [EPOCH + 90.1]),
        ("waves", [EPOCH + 111.7]),
        ("inputs", [EPOCH + 50, -2.5]),
        ("through_zero", [3.0]),
        ("whole", [7.0]),
    ],
)
def test_the_subscriber_agrees_with_predict(program, live, fit, x):
    with subscriber(program, live, fit, x) as process:
        key, _, value, _, stderr = process.stdout.readline().split()
    x = x or [live.result(fit=fit)["t"]]
    expected = live.ask("predict", fit=fit, key=json.loads(key), x=[x] if len(x) > 1 else x)
    assert [float(value), float(stderr)] == pytest.approx([*expected["y"], *expected["stderr"]], rel=1e-11)


def test_a_result_with_no_fit_yet_has_no_value(program, live):
    with subscriber(program, live, "warming", []) as process:
        assert process.stdout.readline() in ('"rig" warming_up\n', '"rig" paused\n')


@pytest.mark.parametrize(("fit", "fault"), [("tone", 'the kind "sinusoid"'), ("inputs", "2 inputs, not 1")])
def test_what_the_subscriber_cannot_evaluate_is_refused(program, live, fit, fault):
    with subscriber(program, live, fit, []) as process:
        assert fault in process.communicate(timeout=30)[0]
        assert process.returncode == 1
