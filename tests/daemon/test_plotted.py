"""The control operation `samples`."""

import asyncio
import math

import numpy as np
import pytest

from fitd.fits.frame_fitting import make_fitting
from fitd.fits.plotted import samples_of
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.samples.batch import Batch
from fitd_client import Control, ControlError, aio

TREND = {"model": "polynomial", "y": "y"}
WINDOWS = [
    {},
    {"window": 50},
    {"window": "50s"},
    {"window": "9 messages"},
    {"half_life": 9},
    {"half_life": "9s"},
]


class Driven:
    def __init__(self, **options):
        self.fitting = make_fitting("f", "run", parse_fit(options), Limits(), self)

    def send(self, *records, topics=None):
        self.fitting.ingest(Batch(list(records), topics or [b"k"] * len(records), None, (0.0, 0.0), None))
        return self

    def series(self, times, **fields):
        return self.send(*({"t": t, "y": 2 * t, **fields} for t in times))

    def samples(self, key="k", limit=1000):
        reply = samples_of(self.fitting, self.fitting.keys.slots[key], limit)
        return {name: np.asarray(part).tolist() for name, part in reply.items()}

    def complain(self, *_):
        pass

    result_due = keys_touched = complain


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_only_the_rows_that_count_are_shown(window):
    fit = Driven(**TREND, **window, weight="w", when="y != 6").series([1, 2], w=1)
    fit.fitting.reset(0)
    assert fit.samples()["t"] == []
    fit.send({"t": [1, 2, 3, 4, 5, 6], "y": [2, math.nan, 6, 8, 1e141, 1e130], "w": [1, 1, 1, -1, 1, 1e30]})
    fit.series([7], w=2)
    named = {"x_names": ["t"], "y_name": "y", "x_is_time": True}
    assert fit.samples() == {"t": [1, 7], "x": [1, 7], "y": [2, 14], "n": 2, **named}
    fit.fitting.remove(0)
    assert fit.send({"t": 8, "y": 0, "w": 1}, topics=[b"new"]).samples("new")["t"] == [8]


@pytest.mark.parametrize("window", [{"window": "20s"}, {"half_life": "10s"}], ids=str)
def test_strays_and_an_old_clock_are_not_shown(window):
    fit = Driven(**TREND, **window).series([100, 101, 115.5, 103, 102])
    assert fit.samples()["t"] == [100, 101, 102, 103]
    assert fit.series([110, 116]).samples()["t"][-5:] == [101, 102, 103, 110, 116]
    assert fit.series([1, 2, 3, 4]).samples()["t"] == [1, 2, 3, 4]


@pytest.mark.parametrize("window", [4, "4s", "4 messages"])
def test_a_tumbling_window_shows_the_samples_of_its_result(window):
    fit = Driven(**TREND, window=window, tumbling=True).series([0, 1])
    assert fit.samples()["t"] == [0, 1]
    shown = fit.series([2, 3, 4, 5, 6, 7, 8, 7.5]).samples()
    assert (shown["t"], shown["n"]) == ([4, 5, 6, 7], 4)


def test_a_long_window_is_thinned_from_end_to_end():
    t = np.arange(200_001.0)
    shown = Driven(**TREND, window=100_001).send({"t": t, "y": t}).samples(limit=5)
    assert (shown["t"], shown["n"]) == ([100_000, 125_000, 150_000, 175_000, 200_000], 100_001)
    shown = Driven(**TREND).send({"t": t, "y": t}).samples(limit=100_000)
    assert (shown["t"], shown["n"]) == (t[-8192:].tolist(), 200_001)


def test_a_watched_key_fills_up_among_many():
    fit, topics = Driven(**TREND, half_life=100), [b"%d" % i for i in range(10_000)]
    for t in range(12):
        fit.send(*[{"t": t, "y": t}] * len(topics), topics=topics)
        fit.fitting.watched.note(7, 0.0)
    assert fit.samples("7")["t"] == list(range(12))
    assert fit.samples("8")["t"] in [list(range(start, 12)) for start in range(8, 12)]


def test_points_are_in_the_frame_of_the_result():
    pose = {"pose": ["px", "py", "h"]}
    first = {"t": 0, "p": [[1, 0], [2, 0]], "px": 0, "py": 0, "h": 0}
    second = {"t": 1, "p": [[1, 0]], "px": 5, "py": 1, "h": math.pi / 2}
    for options, wanted in [
        ({"model": "line", **pose}, [[1, 0], [2, 0], [5, 2]]),
        ({"model": "line", **pose, "frame": "sensor", "window": 9}, [[-1, 4], [-1, 3], [1, 0]]),
        ({"model": "edges", **pose}, [[5, 2]]),
        ({"model": "edges", **pose, "frame": "sensor"}, [[1, 0]]),
    ]:
        fit = Driven(points="p", **options).send(first, second)
        np.testing.assert_allclose(fit.samples()["points"], wanted, atol=1e-14)
        assert fit.samples()["n"] == len(fit.samples()["t"]) == len(wanted)
        fit.fitting.reset(0)
        assert fit.samples() == {"t": [], "points": [], "n": 0}


def test_every_model_through_the_clients(daemon):
    curves = {
        "polynomial": {"x": "a"},
        "linear": {"x": ["t", "a**2"]},
        "harmonic": {"period": 7, "half_life": 99},
        "sinusoid": {"window": 40},
        "formula": {"formula": "c*a + d*t", "start": {"c": 1, "d": 1}, "window": 40},
        "spline": {"window": 20, "tumbling": True},
    }
    fits = {
        name: {"model": name, "y": ["a", "y"][name == "formula" :], **more} for name, more in curves.items()
    }
    live = daemon({**fits, "plane": {"model": "plane", "points": ["t", "a", "y"]}})
    t, (a, y) = np.arange(20.0), np.random.default_rng(0).normal(size=(2, 20))
    live.send("k", {"t": t.tolist(), "a": a.tolist(), "y": y.tolist()})
    live.settle()
    inputs = {"polynomial": a, "linear": np.c_[t, a**2], "formula": np.c_[t, a]}
    with Control(live.endpoint("control")) as control:
        for name in curves:
            shown = control.samples(name, "k/y")
            np.testing.assert_array_equal(shown.x, inputs.get(name, t))
            np.testing.assert_array_equal(shown.y, y)
            assert (shown.n, shown.y_name, shown.x_is_time) == (20, "y", name not in inputs)
        assert control.samples("linear", "k/a").x_names == ["t", "a**2"]
        with pytest.raises(ControlError, match="name one fit and key"):
            control.samples("linear")
        with pytest.raises(ControlError, match=r"limit: .*100000"):
            control.samples("plane", limit=10**6)

    async def ask():
        async with aio.Control(live.endpoint("control")) as control:
            return await control.samples("plane", limit=2)

    np.testing.assert_array_equal(asyncio.run(ask()).points, np.c_[t, a, y][[0, -1]])
