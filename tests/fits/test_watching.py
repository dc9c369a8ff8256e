"""Alerts, changes of the model, and robust weights under forgetting."""

import numpy as np
import pytest

from fitd import Fit

TREND = {"model": "polynomial", "y": "y"}
LINE = {**TREND, "x": "x"}
WINDOWS = [{}, {"window": 50}, {"window": "500s"}, {"half_life": 50}]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize(
    ("y", "alert", "wanted"),
    [
        ([80, 81, 82, 83, 84], {"above": 100, "within": "10s"}, (16, False)),
        ([80, 81, 82, 83, 84], {"below": 0, "within": "1h"}, (None, False)),
        ([80, 81, 82, 83, 84], {"above": 50, "within": "1s"}, (0, True)),
        ([0, -1, -4, -9, -16], {"above": 5, "below": -100, "within": "1min"}, (6, True)),
        ([1], {"above": 0, "within": "1s"}, (None, False)),
    ],
)
def test_alert(y, alert, wanted):
    fit = Fit(**TREND, degree=1 + (y[0] == 0), alert=alert)
    fit.update({"t": 1.8e9 + np.arange(len(y)), "y": y})
    assert (fit.result().time_to_limit, fit.result().alerting) == pytest.approx(wanted, abs=1e-9)


def changes(fit, y):
    """The samples at which a `change` event came."""
    return [round(r.t) for r in fit.update({"t": np.arange(len(y)), "y": y}) if "change" in r.events]


@pytest.mark.parametrize("window", WINDOWS)
def test_a_three_sigma_step_is_found_within_ten_samples_and_once(rng, window):
    found = []
    for sign in [1, -1] * 50:
        y = 0.01 * np.arange(330) + rng.normal(size=330) + 3 * sign * (np.arange(330) >= 300)
        fit = Fit(**TREND, **window, detect_change="report", every=1, fields=[])
        found.append([at for at in changes(fit, y) if at >= 300])
    assert sum(len(at) == 1 and at[0] < 310 for at in found) >= 96


@pytest.mark.parametrize("window", WINDOWS)
def test_under_one_false_alarm_in_ten_thousand(rng, window):
    fit = Fit(**TREND, **window, detect_change="report", every=200)
    assert len(changes(fit, rng.normal(size=500_000))) < 50


def test_lone_outliers_and_perfect_data_are_no_change(rng):
    y = rng.normal(size=1000)
    y[[300, 600]] = 50, -1e9
    for signal in (y, 0.1 * np.arange(1000), np.full(1000, 0.3)):
        assert changes(Fit(**TREND, window=100, detect_change="report", every=1), signal) == []


def test_reset_starts_afresh_after_the_change_however_the_rows_are_cut(rng):
    data = {"t": np.arange(400), "y": rng.normal(0, 0.1, 400) + 5 * (np.arange(400) >= 300)}
    whole, single = (Fit(**TREND, detect_change="reset") for _ in range(2))
    whole.update(data)
    for t, y in zip(*data.values(), strict=True):
        single.update({"t": t, "y": y})
    for result in (whole.result(), single.result()):
        assert (result.n, result.events) == (98, ["change"])
        np.testing.assert_allclose(
            result.coef, np.polyfit(data["t"][302:] - 399, data["y"][302:], 1)[::-1], 1e-9
        )


@pytest.mark.parametrize("loss", ["huber", "tukey"])
class TestRobustForgetting:
    def test_outliers_hardly_move_it(self, rng, loss):
        x = rng.uniform(-1, 1, 3000)
        y = 1 + 2 * x + rng.normal(0, 0.1, 3000)
        y[50::20] = 1e15
        trace = Fit(**LINE, half_life=100, loss=loss).trace({"x": x, "y": y})
        assert np.abs(trace.coef[200:] - [1, 2]).max() < 0.08

    @pytest.mark.parametrize(("noise", "quantum"), [(0.01, 1e-9), (0, 1e-9), (0.1, 1)])
    def test_it_follows_a_real_step(self, rng, loss, noise, quantum):
        y = np.round((np.repeat([4, 90], 600) + rng.normal(0, noise, 1200)) / quantum) * quantum
        trace = Fit(**LINE, half_life=30, loss=loss).trace({"x": rng.normal(size=1200), "y": y})
        np.testing.assert_allclose(trace.coef[[599, 1199]], [[4, 0], [90, 0]], atol=0.02)

    def test_intervals_cover(self, rng, loss):
        x = rng.normal(size=400_000)
        results = Fit(**LINE, half_life=40, loss=loss, every=200).update(
            {"x": x, "y": x + rng.normal(size=len(x))}
        )
        covered = [low < 1 < high for low, high in (r.intervals(1.0).confidence for r in results)]
        assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.parametrize(
    "model",
    [
        {"model": "harmonic", "period": 0.02},
        {"model": "sinusoid"},
        {"model": "formula", "formula": "a*sin(100*pi*t)", "start": {"a": 1}},
    ],
)
@pytest.mark.parametrize(("limit", "wanted"), [(0.5, 0.001 + 0.02 / 12), (1.1, None)])
def test_alert_sees_a_wave_far_shorter_than_within(model, limit, wanted):
    t = np.arange(60) / 1000
    fit = Fit(**model, y="y", alert={"above": limit, "within": "4095s"})
    fit.update({"t": t, "y": np.sin(100 * np.pi * t)})
    assert fit.result().time_to_limit == pytest.approx(wanted, abs=1e-6)
