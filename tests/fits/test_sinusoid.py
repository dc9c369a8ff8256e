import re
import tomllib
from pathlib import Path

import msgpack
import numpy as np
import pytest
from scipy.optimize import curve_fit

from fitd import Fit

ROOT = Path(__file__).parent.parent.parent
EPOCH = 1_700_000_000


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def wave(x, amplitude, frequency, phase=0.4, offset=-1):
    return amplitude * np.sin(2 * np.pi * frequency * x + phase) + offset


def fitted(x, y, w=1.0, **options):
    fit = Fit(model="sinusoid", x="x", y="y", **options)
    fit.update({"x": x, "y": y, "w": w})
    return fit.result()


SAMPLINGS = {
    "even": lambda rng: np.arange(200.0),
    "jittered": lambda rng: np.arange(200) + rng.normal(0, 0.05, 200),
    "random": lambda rng: rng.uniform(0, 200, 200),
    "gapped": lambda rng: np.r_[0:60.0, 150:200.0],
    "repeated": lambda rng: np.repeat(np.arange(200.0), 3),
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("frequency", [0.002, 0.0061, 0.1, 0.25, 0.37, 0.49])
def test_finds_any_frequency_and_agrees_with_scipy(sampling, frequency, rng):
    x = SAMPLINGS[sampling](rng)
    y = wave(x, 2.5, frequency) + rng.normal(0, 0.05, len(x))
    coef, cov = curve_fit(wave, x, y, [2.5, frequency, 0.4, -1], xtol=1e-14, ftol=1e-14)
    result = fitted(x, y)
    assert result.status == "ok"
    assert result.coef == pytest.approx(coef, rel=1e-6)
    assert result.coef == [result.amplitude, result.frequency, result.phase, result.offset]
    assert result.stderr == pytest.approx(np.sqrt(np.diag(cov)), rel=1e-3)
    assert result.predict(x) == pytest.approx(wave(x, *coef), abs=1e-6)


@pytest.mark.parametrize("option", ["weight", "sigma"])
def test_weights_and_known_noise(option, rng):
    x, sigma = np.arange(100.0), rng.uniform(0.05, 0.5, 100)
    y = wave(x, 2, 0.11) + rng.normal(0, sigma)
    coef, cov = curve_fit(wave, x, y, [2, 0.11, 0.4, -1], sigma, absolute_sigma=option == "sigma")
    result = fitted(x, y, sigma if option == "sigma" else sigma**-2, **{option: "w"})
    assert result.coef == pytest.approx(coef, rel=1e-5)
    assert np.array(result.cov) == pytest.approx(cov, rel=1e-3, abs=1e-9)


def test_nanosecond_times_with_the_phase_at_the_newest():
    steps = np.arange(500) * 1001
    fit = Fit(model="sinusoid", y=["a", "b"], time_unit="ns", window=500)
    seconds = (steps - steps[-1]) / 1e9
    fit.update({"t": EPOCH * 10**9 + steps, "a": wave(seconds, 2, 1e5), "b": wave(seconds, -3, 2e4)})
    a, b = fit.results().values()
    assert a.coef == pytest.approx([2, 1e5, 0.4, -1], rel=1e-9)
    assert b.coef == pytest.approx([3, 2e4, 0.4 - np.pi, -1], rel=1e-9)
    assert (a.value, a.rate) == pytest.approx((wave(0, 2, 1e5), 4e5 * np.pi * np.cos(0.4)))


def test_a_sample_far_from_the_rest(rng):
    x = np.r_[-1e7, 0:200.0]
    result = fitted(x, wave(x, 2, 0.37) + rng.normal(0, 0.01, 201))
    assert result.frequency == pytest.approx(0.37, abs=1e-4)
    assert result.status == "undetermined"  # many counts of cycles fit the gap


def test_a_given_frequency_picks_a_weaker_tone_or_an_alias():
    x = np.arange(400.0)
    two = wave(x, 3, 0.1) + wave(x, 1.5, 0.3)
    assert fitted(x, two).frequency == pytest.approx(0.1, abs=1e-4)
    assert fitted(x, two, frequency=0.29).frequency == pytest.approx(0.3, abs=1e-4)
    assert fitted(x, wave(x, 3, 0.1), frequency=0.13).frequency == pytest.approx(0.1)
    assert fitted(x, wave(x, 3, 0.1), frequency=1e-9).frequency == pytest.approx(0.1)
    alias = fitted(x, wave(x, 3, 7.1), frequency=7.09)
    assert (alias.status, alias.frequency) == ("ok", pytest.approx(7.1))


def test_noise_is_no_tone(rng):
    for count in (5, 8, 30, 300):
        for _ in range(40):
            result = fitted(np.arange(count), rng.normal(size=count))
            assert (result.status, result.stderr) == ("undetermined", [None] * 4)


@pytest.mark.parametrize(
    ("x", "y", "w"),
    [(range(50), 0.1, 1), (range(50), range(50), 1), (3, range(50), 1), (range(50), range(50), 0)],
    ids=["flat", "ramp", "one x", "no weight"],
)
def test_what_fixes_no_tone(x, y, w):
    result = fitted(x, y, w, weight="w")
    assert result.status == "undetermined"
    assert not re.search(r"\b(nan|inf)\b", str(dict(result)))


def test_following_gives_what_a_new_search_would(rng):
    x = np.arange(900.0)
    y = np.where(x < 300, wave(x, 2, 0.1), wave(x, 2.5, 0.31)) + rng.normal(0, 0.1, 900)
    y[600] = 1e12
    fit = Fit(model="sinusoid", x="x", y="y", window=100)
    for stop in range(10, 901, 10):
        fit.update({"x": x[stop - 10 : stop], "y": y[stop - 10 : stop]})
        result, fresh = fit.result(), fitted(x[:stop], y[:stop], window=100)
        assert result.status == fresh.status
        assert result.coef == pytest.approx(fresh.coef, rel=1e-6)
    assert result.frequency == pytest.approx(0.31, abs=1e-3)
    memory = fit._fitting.save()["memory"]
    assert msgpack.unpackb(msgpack.packb(memory)) == memory != []


def test_intervals_cover_95_percent(rng):
    fit, x, hits = Fit(model="sinusoid", x="x", y="y", window=40), np.arange(40.0), []
    for _ in range(1500):
        fit.update({"x": x, "y": wave(x, 2, 0.13) + rng.normal(0, 0.3, 40)})
        result, truth = fit.result(), wave(45, 2, 0.13)
        _, _, (low, high), (lowest, highest) = result.intervals(45.0)
        near = abs(np.array(result.coef) - [2, 0.13, 0.4, -1]) < 2.028 * np.array(result.stderr)
        hits.append([*near, low < truth < high, lowest < truth + rng.normal(0, 0.3) < highest])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 6, abs=0.02)


@pytest.mark.parametrize(
    ("options", "fault"), [({"loss": "huber"}, "loss: .*squared"), ({"half_life": 9}, "use a window")]
)
def test_refusals(options, fault):
    with pytest.raises(ValueError, match=fault):
        Fit(model="sinusoid", y="y", **options)


def test_the_mains_recipe(data_dir, monkeypatch, capsys):
    page = (ROOT / "docs/recipes/mains.md").read_text()
    monkeypatch.chdir(data_dir)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    printed = capsys.readouterr().out
    assert "mean 50.009 Hz" in printed
    assert printed in page
    assert all(result.ok for result in names["results"])
    config = tomllib.loads((ROOT / "config/mains.toml").read_text())["fit"]["mains"]
    del config["topic"]
    assert repr(Fit(**config)) == repr(names["fit"])
