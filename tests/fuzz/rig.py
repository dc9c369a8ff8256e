"""An engine with one fit and one well-behaved sender, and the checks that nothing else harms them."""

import asyncio
import json
import math
import tempfile
from collections import deque
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import msgpack
import numpy as np

from fitd.config import Input, load_config
from fitd.engine.control import OPERATIONS
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.engine.state import capture, restore
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.service.checkpoints import read_checkpoint
from fuzz.choices import dump, pack
from saving import write_checkpoint

CLEAN, OTHER, JOINED = b"s/clean", b"s/other", b"ref"
ROWS, ROUNDS = 12, 3
COLUMNS = ["t", "x", "y", "u", "w", "g"]
JOIN = {"ref": {"topic": "ref", "within": "1s", "keep": 40}}
XY, POINTS = {"x": "x", "y": "y"}, {"points": ["x", "u"]}

FITS = {
    "polynomial": {"model": "polynomial", "degree": 2, **XY, "weight": "w"},
    "sliding": {"model": "polynomial", "y": "y", "window": "5s", "alert": {"above": 9, "within": "1h"}},
    "tumbling": {"model": "polynomial", "y": ["y", "u"], "window": "2s", "tumbling": True},
    "fading": {"model": "polynomial", "degree": "auto", "y": "y", "half_life": "3s", "every": "2s"},
    "rate": {"model": "polynomial", "y": "y", "time": "stamp", "sample_rate": 4, "detect_change": "reset"},
    "nanoseconds": {"model": "polynomial", "y": "y", "time_unit": "ns", "window": "1s", "basis": "legendre"},
    "total": {"model": "polynomial", **XY, "method": "tls", "window": "2 messages"},
    "by": {"model": "linear", "x": ["x", "a.b"], "y": "y", "by": "g", "sigma": "w", "forgetting": 0.9},
    "lag": {"model": "linear", "x": ["x", "lag(y, 2)"], "y": "y", "when": 'mode == "run"', "ridge": 1},
    "join": {"model": "linear", "x": ["x"], "y": "ref.u", "join": JOIN, "window": 20, "missing": [-1]},
    **{
        loss: {"model": "polynomial", **XY, "loss": loss, "weight": "w", "window": 20}
        for loss in ("huber", "tukey", "l1", "max")
    },
    "p-norm": {"model": "polynomial", **XY, "loss": 1.5, "window": 20},
    "harmonic": {"model": "harmonic", "y": "y", "period": "2s", "alert": {"below": -9, "within": "9s"}},
    "spline": {"model": "spline", **XY, "weight": "w", "window": 20},
    "knots": {"model": "spline", **XY, "knots": 2, "smoothing": 1, "window": 12, "tumbling": True},
    "through": {"model": "spline", **XY, "smoothing": 0, "window": 20},
    "sinusoid": {"model": "sinusoid", **XY, "window": 24},
    "formula": {
        "model": "formula",
        "y": "y",
        "formula": "a*x + exp(b)",
        "start": {"a": 1, "b": 0},
        "window": 20,
    },
    "line": {"model": "line", "points": "p", "pose": ["pose[0]", "pose[1]", "pose[2]"], "frame": "sensor"},
    "robust-line": {"model": "line", **POINTS, "loss": "tukey", "window": 20},
    "york": {"model": "line", **POINTS, "sigma": ["w", 0.1], "window": 20},
    "plane": {"model": "plane", "points": ["x", "u", "y"], "half_life": 30},
    "edges": {"model": "edges", "points": "p", "time": "stamp", "pose": ["pose[0]", "pose[1]", "pose[2]"]},
    "scan": {"model": "edges", "ranges": "r", "time": "stamp", "coast": "9s"},
}
INPUTS = {
    "msgpack": {},
    "bytes": {"dtype": "<f4"},
    "json": {"format": "json"},
    "space": {"format": "json", "framing": "space"},
    "raw": {"format": "raw", "dtype": "<f8", "columns": COLUMNS},
}


def record(turn):
    """A message that suits every fit."""
    i = np.arange(ROWS) + turn * ROWS
    x, noise = i / 4, np.sin(i * i) / 1000
    u = 2 + x / 2 + noise
    columns = {"t": 1000 + x, "x": x, "y": np.sin(2 * x) + noise, "u": u, "w": 1 + i % 2 / 2, "g": x * 0}
    columns |= {"p": np.column_stack([x % 3, 2 + noise]), "r": 2 / np.cos(i % ROWS / 50) + noise}
    scan = {"angle_min": 0.0, "angle_increment": 0.02, "range_max": 30.0}
    singles = {"a": {"b": np.cos(i).tolist()}, "mode": "run", "stamp": 1000 + x[0].item(), "pose": [0.0] * 3}
    return {**{name: column.tolist() for name, column in columns.items()}, **singles, **scan, "seq": turn}


def assert_finite(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            assert_finite(item)
    else:
        assert not isinstance(value, float) or math.isfinite(value), value


def over_the_wire(reply):
    reply = msgpack.unpackb(msgpack.packb(reply, default=np.ndarray.tolist))
    assert_finite(reply)
    return reply


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def checkpoint_path():
    return Path(_folder().name, "checkpoint")


@cache
def _config():
    path = checkpoint_path().with_name("fitd.toml")
    path.write_text('input.in.bind = "ipc://in"\nfit.f = {model = "polynomial", y = "y"}')
    return load_config(path)


@cache
def _loop():
    return asyncio.new_event_loop()


class Rig:
    def __init__(self, fit, source="msgpack"):
        """Raises OptionError if the fit's options are refused."""
        self.fit, self.source, self._jobs = fit, source, deque()
        config = replace(
            _config(),
            inputs={"in": Input.parse({"bind": "ipc://in", **INPUTS[source]})},
            # With other options the clean key may never warm up, and so be evicted by right.
            limits=Limits(max_keys=6 if fit in FITS.values() else 1000),
            fits={"f": parse_fit({"topic": "s/", **fit})},
        )
        outside = Outside(
            send=lambda topic, payload: assert_finite(msgpack.unpackb(payload)),
            complain=lambda source, text: text.encode(),
            run_job=lambda *job: self._jobs.append(job),
        )
        self.engine = Engine(config, "run", outside)

    def encode(self, value):
        if self.source == "raw":
            return _interleaved(value)
        return dump(value) if self.source in ("json", "space") else pack(value)

    def play(self, turn, messages=(), apart=False):
        """These topics and payloads, and then the clean sender's. A message read alone takes short cuts."""
        clean = self.encode(record(turn))
        reference = self.encode({**record(turn), "seq": None})  # never taken for a duplicate
        ours = [(JOINED, reference), (CLEAN, clean)]
        for read in [*([message] for message in messages), ours] if apart else [[*messages, *ours]]:
            self._receive(turn, read)

    def _receive(self, turn, messages):
        if self.source == "space":
            messages = [(b"", b" ".join(message)) for message in messages]
        self.engine.sources["in"].receive(*map(list, zip(*messages, strict=True)), (2000.0 + turn,) * 2)
        self.settle()

    def settle(self):
        for _ in range(1000):
            self.engine.tick()
            if not (self.engine.publish(100) or self._jobs):
                return
            while self._jobs:
                task, finish = self._jobs.popleft()
                finish(task())
        raise AssertionError("the engine never comes to rest")

    def ask(self, op, request):
        """Raises ValueError if the request is refused."""
        return over_the_wire(_loop().run_until_complete(self._answer(op, request)))

    async def _answer(self, op, request):
        answer = asyncio.ensure_future(OPERATIONS[op](self.engine, request))
        for _ in range(100):
            await asyncio.sleep(0)
            self.settle()
            if answer.done():
                return answer.result()
        raise AssertionError("the request is never answered")

    def results(self):
        return {result["key"]: result for result in self.ask("get", {})["results"]}

    def clean_results(self):
        return {key: result for key, result in self.results().items() if key.startswith(CLEAN.decode())}

    def state(self):
        return {name: capture(feed) for name, feed in self.engine.feeds.items()}

    def restarted(self):
        twin = Rig(self.fit, self.source)
        restore(twin.engine, read_checkpoint(checkpoint_path())[1])
        return twin

    def check_state(self):
        """It can be reported, it comes back from a checkpoint, and it can go silent."""
        over_the_wire(self.engine.status())
        write_checkpoint(checkpoint_path(), self.state())
        twin = self.restarted()
        assert _counts(twin.results()) == _counts(self.results())
        twin.play(ROUNDS + 1)
        self.engine.outside.now += 1e6
        self.settle()


def _counts(results):
    return {key: (result["n"], result["t"]) for key, result in results.items()}


def _interleaved(value):
    try:
        return np.array([value[name] for name in COLUMNS], float).T.tobytes()
    except (LookupError, TypeError, ValueError):
        return msgpack.packb(value)


def check_beside(rig, rounds, apart=False):
    """Each round's messages leave the clean sender's fit as it is without them, to the last bit."""
    rig.play(0)
    for turn in range(1, ROUNDS + 1):
        rig.play(turn, rounds[turn - 1] if turn <= len(rounds) else (), apart)
    assert rig.clean_results() == undisturbed(json.dumps(rig.fit), rig.source)
    rig.check_state()


def played(fit, source="msgpack"):
    rig = Rig(fit, source)
    for turn in range(ROUNDS + 1):
        rig.play(turn)
    return rig


@lru_cache(maxsize=256)
def undisturbed(fit_json, source):
    return played(json.loads(fit_json), source).clean_results()


def compile_kernels():
    """So that a fuzzer doesn't take compiling for a hang."""
    for fit in FITS.values():
        played(fit).check_state()
