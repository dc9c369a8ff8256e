"""Whole processes, from their launch. fitd's modules are compiled to bytecode first, as pip does."""

import compileall
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import zmq

import fitd
import fitd_client
from harness import SOCKETS, Comparison, race

FITD = [sys.executable, "-m", "fitd"]
FITS = """
fit.curve = {topic = "curve", model = "polynomial", degree = 1, x = "x", y = "y", window = 3}
fit.edge = {topic = "edge", model = "line", points = ["x", "y"], half_life = "1s"}
"""
SAMPLES = {"x": [0, 1, 2], "y": [1, 3, 5]}
# The packages that this daemon loads, and no others. Neither side's time includes its exit.
IMPORTS = """
import msgpack, msgspec, numba, numpy, platformdirs, scipy, structlog, uvloop, zmq.asyncio, zmq.auth
from pydantic import BaseModel, Field
print(flush=True)
"""
SCRIPT = """
import sys, numpy, pandas
table = pandas.read_csv(sys.argv[1])
print(numpy.polyfit(table.x, table.y, 1)[::-1].tolist())
"""


def import_dependencies():
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", IMPORTS], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        return time.perf_counter() - start


def first_result(environment=None):
    """The sensor is waiting with its samples, and both clients redial every few milliseconds."""
    with TemporaryDirectory() as folder, zmq.Context() as context:
        (config := Path(folder, "fitd.toml")).write_text(SOCKETS + FITS)
        context.setsockopt(zmq.RECONNECT_IVL, 5)
        with context.socket(zmq.PUSH) as sensor, context.socket(zmq.SUB) as subscriber:
            subscriber.subscribe("")
            subscriber.rcvtimeo, sensor.linger = 120_000, 0
            subscriber.connect(f"ipc://{folder}/out")
            sensor.connect(f"ipc://{folder}/in")
            sensor.send_multipart([b"curve", msgpack.packb(SAMPLES)])
            start = time.perf_counter()
            with subprocess.Popen([*FITD, "run", config], stderr=subprocess.DEVNULL, env=environment) as run:
                try:
                    result, seconds = subscriber.recv_multipart()[1], time.perf_counter() - start
                finally:
                    run.terminate()
    np.testing.assert_allclose(msgpack.unpackb(result)["coef"], [1, 2])
    return seconds


def tiny_file():
    def check(ours, theirs):
        np.testing.assert_allclose(json.loads(ours)["coef"], json.loads(theirs))

    with TemporaryDirectory() as folder:
        (table := Path(folder, "tiny.csv")).write_text("x,y\n0,1\n1,3\n2,5.5\n")
        commands = (
            [*FITD, "fit", table, "--model", "polynomial", "--x", "x", "--y", "y", "--json"],
            [sys.executable, "-c", SCRIPT, table],
        )
        ours, peer = race(*(partial(subprocess.check_output, command) for command in commands), check)
    return Comparison("a file of 3 rows, whole process", "`fitd fit`", ours, "pandas, numpy `polyfit`", peer)


def compare(rng):
    for package in (fitd, fitd_client):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    rounds = [(first_result(), import_dependencies()) for _ in range(6)]
    ours, peer = map(min, zip(*rounds, strict=True))
    yield Comparison(
        "a warm start, to the first result", "`fitd run`", ours, "importing its packages", peer, 1 / 1.5
    )
    yield tiny_file()
    with TemporaryDirectory() as cache:
        cold = first_result(os.environ | {"NUMBA_CACHE_DIR": cache})
    yield Comparison("a first start, compiling", "`fitd run`", cold, "(the time allowed)", 15, 1)
