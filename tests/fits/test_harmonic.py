import tomllib
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm

from fitd import Fit

EPOCH = 1_800_000_000 - 1_800_000_000 % 604_800


def waves(x, *periods):
    return [part(2 * np.pi * x / period) for period in periods for part in (np.cos, np.sin)]


def test_days_and_weeks_in_epoch_time_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    t = np.sort(rng.integers(0, 2_000_000, 400)).astype(float)
    y = 3 * np.sin(2 * np.pi * t / 86400 + 0.4) + t / 1e6 + rng.normal(0, 0.1, 400)
    fit = Fit(model="harmonic", y="y", period=["1d", "7d"], harmonics=2, degree=1)
    fit.update({"t": EPOCH + t, "y": y})
    result = fit.result()

    def terms(at):
        return np.column_stack([at**0, at - t[-1], *waves(at, 86400, 43200, 604800, 302400)])

    wanted, ahead = sm.OLS(y, terms(t)).fit(), t[-1] + np.array([-1.0, 0, 1, 1e5])
    np.testing.assert_allclose([result.coef, result.stderr], [wanted.params, wanted.bse], 1e-7)
    assert (result.amplitude[0], result.phase[0]) == pytest.approx((3, 0.4), abs=0.02)
    forecast = wanted.get_prediction(terms(ahead))
    np.testing.assert_allclose(result.intervals(EPOCH + ahead).confidence, forecast.conf_int(), 1e-8)
    before, now, after, _ = forecast.predicted_mean
    assert (result.value, result.rate) == pytest.approx((now, (after - before) / 2), 1e-6)


def test_alert_follows_the_wave():
    fit = Fit(model="harmonic", y="y", period=12, alert={"above": 0.5, "within": "1min"})
    fit.update({"t": np.arange(24), "y": np.sin(2 * np.pi * np.arange(24) / 12)})
    assert fit.result().time_to_limit == pytest.approx(2, abs=1e-5)


def test_a_wave_that_comes_twice_is_refused():
    with pytest.raises(ValueError, match="period 12 comes twice"):
        Fit(model="harmonic", y="y", period=[24, 12], harmonics=2)


def test_the_co2_recipe(data_dir):
    year, ppm = np.loadtxt(data_dir / "co2_weekly_mlo.txt", usecols=(3, 4), unpack=True)
    fit = Fit(**tomllib.loads((Path(__file__).parents[2] / "config/co2.toml").read_text())["fit"]["co2"])
    fit.update({"decimal": year, "ppm": ppm})
    year, ppm = year[ppm > 0][-520:], ppm[ppm > 0][-520:]
    terms = np.column_stack([np.vander(year - year[-1], 3, increasing=True), *waves(year % 1, 1, 0.5)])
    np.testing.assert_allclose(fit.result().coef, np.linalg.lstsq(terms, ppm)[0], 1e-9)


@pytest.mark.parametrize("loss", ["tukey", "l1"])
def test_a_robust_loss_passes_over_outliers(loss):
    y = 1 + 2 * np.sin(2 * np.pi * np.arange(60) / 12)
    y[::7] = 99
    fit = Fit(model="harmonic", y="y", period=12, loss=loss)
    fit.update({"t": np.arange(60), "y": y})
    assert (fit.result().coef, fit.result().amplitude) == (
        pytest.approx([1, 0, 2], abs=1e-7),
        pytest.approx([2]),
    )
