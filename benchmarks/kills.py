"""Kill a daemon at random moments. Each restart must open a whole checkpoint, and hold the exact fits.

Usage: kills.py [KILLS [SEED]]. Each daemon is a fork of this process, which saves importing numba each time.
"""

import multiprocessing
import os
import random
import signal
import sys
import time
from fractions import Fraction
from pathlib import Path

import msgpack
import zmq

from fitd.config import load_config
from fitd.service.checkpoints import read_checkpoint
from fitd.service.daemon import serve
from fitd.service.kernels import load_kernels

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import oracle
from live import LiveDaemon, toml

TREND = {"model": "polynomial", "degree": 2, "x": "x", "y": "y"}
WINDOWS = {  # the options, and the same window as the oracle takes it
    "all": ({}, ("all",)),
    "count": ({"window": 100}, ("sliding", 100)),
    "seconds": ({"window": "70s"}, ("sliding", 70, "seconds")),
    "tumbling": ({"window": 25, "tumbling": True}, ("tumbling", 25)),
    "fading": ({"half_life": 2}, ("fading", 2)),
}
BALLAST = 100_000  # rows in one more fit, so that a write lasts long enough to be hit
TOLERANCE = 1e-12


def sample(number):
    rng = random.Random(number)
    return {"t": 1_800_000_000 + number, "x": rng.uniform(-9, 9), "y": rng.gauss(0, 1)}


class Victim(LiveDaemon):
    def start(self):
        self.context = zmq.Context()
        self.child = multiprocessing.get_context("fork").Process(target=self._serve)
        self.child.start()
        self.control, self.input = self.connect(zmq.REQ, "control"), None
        self.sent = self.counters()["messages"]

    def connect(self, kind, name):
        self.context.reconnect_ivl = 5
        return super().connect(kind, name)

    def _serve(self):
        with (self.folder / "log").open("a") as log:
            os.dup2(log.fileno(), 2)
        serve(load_config(self.config))

    def ask(self, op, **arguments):
        self.control.send(msgpack.packb({"op": op, **arguments}))
        reply = msgpack.unpackb(self.control.recv())
        assert reply["ok"], reply
        return reply

    def kill(self):
        os.kill(self.child.pid, signal.SIGKILL)
        self.child.join()
        self.context.destroy(linger=0)


class Trial:
    def __init__(self, seed):
        fits = {name: {**TREND, **options, "topic": name} for name, (options, _) in WINDOWS.items()}
        fits["ballast"] = {**TREND, "topic": "ballast", "window": BALLAST}
        self.live = Victim(fits, sections={"state": {"dir": "state", "every": "1ms"}})
        self.live.config.write_text(toml(self.live.sections))
        load_kernels(load_config(self.live.config))
        self.rng, self.state = random.Random(seed), self.live.folder / "state"
        self.windows = {name: oracle.Window(*window) for name, (_, window) in WINDOWS.items()}
        self.sent = dict.fromkeys(WINDOWS, 0)
        self.worst, self.mid_write, self.lossy = 0.0, 0, 0

    def begin(self):
        self.live.start()
        self.live.send("ballast", {"t": 0, "x": list(range(BALLAST)), "y": [0] * BALLAST})
        self.send(30)
        self.save()

    def send(self, count):
        for name, first in self.sent.items():
            for number in range(first, first + count):
                self.live.send(name, sample(number))
            self.sent[name] += count

    def save(self):
        self.live.settle()
        start = time.monotonic()
        self.live.ask("checkpoint")
        self.promised, self.write_seconds = dict(self.sent), time.monotonic() - start

    def kill(self):
        """While samples come, and half of the time just after a write has begun."""
        if self.rng.random() < 0.3:
            self.send(3)
            self.save()
        self.send(self.rng.randint(1, 10))
        if self.rng.random() < 0.5:
            self.await_write()
        for _ in range(self.rng.randint(1, 3)):
            time.sleep(self.rng.uniform(0, 0.4 * min(self.write_seconds, 0.1)))
            self.send(1)
        self.live.kill()
        self.mid_write += (self.state / "checkpoint.new").exists()

    def await_write(self):
        self.live.control.send(msgpack.packb({"op": "checkpoint"}))
        while not ((self.state / "checkpoint.new").exists() or self.live.control.poll(1)):
            assert self.live.child.is_alive()

    def restart(self):
        newest = self.state / "checkpoint"
        _, fits = read_checkpoint(newest if newest.exists() else newest.with_suffix(".old"))
        held = {name: int(fits[name]["windows"]["accepted"][0]) for name in WINDOWS}
        assert all(self.promised[name] <= held[name] <= self.sent[name] for name in WINDOWS)
        self.lossy += held != self.sent
        self.sent, self.promised = held, dict(held)
        self.live.start()
        assert self.live.ask("status")["checkpoint_complaint"] is None
        assert not list(self.state.glob("damaged-*"))
        results = {result["fit"]: result for result in self.live.results()}
        assert results["ballast"]["n"] == BALLAST
        for name in WINDOWS:
            self.judge(name, results[name])

    def judge(self, name, result):
        window = self.windows[name]
        for number in range(window.messages, self.sent[name]):
            window.take([sample(number)])
        held = window.contents()
        terms = [[Fraction(row["x"]) ** power for power in range(3)] for row in held.rows]
        exact = oracle.least_squares(terms, [row["y"] for row in held.rows], held.fades)
        error = oracle.error(result["coef"], exact, [1, 9, 81])
        assert (result["status"], result["n"]) == ("stale", held.count), (name, result)
        assert error < TOLERANCE, (name, error)
        self.worst = max(self.worst, error)


def main(kills=200, seed=0):
    trial = Trial(seed)
    try:
        trial.begin()
        for _ in range(kills):
            trial.kill()
            trial.restart()
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        trial.live.close()
    print(
        f"{kills} kills, {trial.mid_write} of them mid-write and {trial.lossy} with samples yet to be saved.",
        f"Every restart opened a whole checkpoint. The worst error of a fit was {trial.worst:.1e}.",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
