import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline, CubicSpline, PPoly, make_lsq_spline, make_smoothing_spline

from fitd import Fit

SPLINE = {"model": "spline", "x": "x", "y": "y"}
KINDS = [{}, {"smoothing": 0.3}, {"smoothing": 0}, {"degree": 1}, {"degree": 2}, {"ends": "not-a-knot"}]
KINDS += [{"knots": 2, "degree": degree} for degree in (1, 2, 3)] + [{"knots": [3, 4, 9], "smoothing": 0}]
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
samples = st.builds(
    lambda seed, count: scatter(np.random.default_rng(seed), count), st.integers(0, 10**6), st.integers(5, 60)
)


def scatter(rng, count):
    x = np.cumsum(rng.uniform(0.05, 1, count))
    return {"x": x, "y": np.sin(x) + rng.normal(0, 0.2, count), "w": rng.uniform(0.2, 5, count)}


def fitted(data, **options):
    fit = Fit(**{**SPLINE, **options})
    fit.update(data)
    return fit.result()


def assert_smooth(result, derivatives):
    curve = PPoly(result.coef, result.breaks)
    for order in range(derivatives + 1):
        pieces = curve.derivative(order).c
        np.testing.assert_allclose(
            np.polyval(pieces, np.diff(curve.x))[:-1], pieces[-1, 1:], atol=1e-8, rtol=1e-9
        )


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@seeded
@given(samples, st.integers(2, 60), st.sampled_from(["natural", "not-a-knot", [0.5, -2]]))
def test_interpolating_cubics_agree_with_scipy(data, count, ends):
    x, y = data["x"][:count], data["y"][:count]
    result = fitted({"x": x[::-1], "y": y[::-1]}, smoothing=0, ends=ends, min_samples=2)
    wanted = CubicSpline(x, y, bc_type=ends if isinstance(ends, str) else [(1, slope) for slope in ends])
    assert result.breaks == x.tolist()
    np.testing.assert_allclose(result.coef, wanted.c, atol=1e-9, rtol=1e-9)
    assert_smooth(result, 2)


@seeded
@given(samples, st.sampled_from([1, 2]))
def test_lower_degrees_pass_through_the_samples(data, degree):
    result = fitted(data, degree=degree)
    np.testing.assert_allclose(result.predict(data["x"]), data["y"], atol=1e-10)
    assert (len(result.coef), result.smoothing, degree == 1 or result.coef[0][0] == 0) == (
        degree + 1,
        0,
        True,
    )
    assert_smooth(result, degree - 1)


@seeded
@given(samples, st.floats(-6, 4))
def test_smoothing_agrees_with_scipy(data, exponent):
    result = fitted(data, weight="w", smoothing=10**exponent)
    wanted, at = make_smoothing_spline(*data.values(), lam=10**exponent), np.linspace(*result.x_range, 200)
    for order in range(3):
        np.testing.assert_allclose(result.predict(at, derivative=order), wanted(at, order), atol=1e-7)
    assert [result.value, result.rate] == pytest.approx(
        [float(wanted(at[-1], order)) for order in (0, 1)], abs=1e-7
    )
    assert_smooth(result, 2)


def dense_fit(data, breaks, degree, smoothing, at):
    """The penalised fit at some x, its variance and its edf, by dense algebra on scipy's B-splines."""
    basis = BSpline(np.pad(breaks, degree, "edge"), np.eye(len(breaks) + degree - 1), degree)
    gaps, terms = np.diff(breaks), basis(data["x"]) * np.sqrt(data["w"])[:, None]
    nodes, shares = np.polynomial.legendre.leggauss(3)
    bends = basis((breaks[:-1, None] + gaps[:, None] * (nodes + 1) / 2).ravel(), 2)
    inverse = np.linalg.inv(
        terms.T @ terms + smoothing * bends.T * np.outer(gaps / 2, shares).ravel() @ bends
    )
    coef = inverse @ terms.T @ (data["y"] * np.sqrt(data["w"]))
    return (
        basis(at) @ coef,
        np.sum(basis(at) @ inverse * basis(at), axis=1),
        np.trace(inverse @ terms.T @ terms),
    )


@seeded
@given(samples, st.sampled_from([2, 3]), st.sampled_from([0.7, [1, 1.5, 6, 100]]))
def test_knots_agree_with_dense_algebra(data, degree, knots):
    result = fitted(data, weight="w", degree=degree, knots=knots, smoothing=0.1)
    at = np.linspace(*result.x_range, 50)
    y, variance, edf = dense_fit(data, np.array(result.breaks), degree, 0.1, at)
    np.testing.assert_allclose(result.predict(at), y, atol=1e-8)
    np.testing.assert_allclose(result.intervals(at).stderr ** 2, result.residual_std**2 * variance, 1e-6)
    assert result.edf == pytest.approx(edf)
    assert_smooth(result, degree - 1)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_knots_without_a_penalty_agree_with_scipy(rng, degree):
    data = scatter(rng, 200)
    result = fitted(data, degree=degree, knots=5, smoothing=0)
    wanted = make_lsq_spline(data["x"], data["y"], np.pad(result.breaks, degree, "edge"), degree)
    np.testing.assert_allclose(result.predict(data["x"]), wanted(data["x"]), atol=1e-9)


def test_the_smoothing_spline_is_the_limit_of_many_knots(rng):
    data = scatter(rng, 12)
    coarse, fine = (fitted(data, weight="w", smoothing=0.05, **more) for more in ({}, {"knots": 0.004}))
    at = np.linspace(-1, 9, 100)
    np.testing.assert_allclose(coarse.intervals(at).confidence, fine.intervals(at).confidence, atol=5e-3)
    assert (coarse.edf, coarse.residual_std) == pytest.approx((fine.edf, fine.residual_std), 1e-6)


@pytest.mark.parametrize("options", [{}, {"knots": 0.5}, {"sigma": 0.2}])
def test_bands_cover_the_true_curve(rng, options):
    covered, at = [], np.linspace(0.5, 9.5, 40)
    for _ in range(150):
        x = rng.uniform(0, 10, 200)
        low, high = (
            fitted({"x": x, "y": np.sin(x) + rng.normal(0, 0.2, 200)}, **options).intervals(at).confidence.T
        )
        covered.append((low < np.sin(at)) & (np.sin(at) < high))
    assert 0.94 < np.mean(covered) < 0.99  # Bayesian bands err on the wide side for so smooth a truth


@pytest.mark.parametrize("scale", [1e-6, 1000])
@pytest.mark.parametrize("knots", [None, 0.5])
def test_the_choice_does_not_depend_on_the_unit_of_x(rng, scale, knots):
    data = scatter(rng, 100)
    plain = fitted(data, knots=knots)
    scaled = fitted({**data, "x": data["x"] * scale}, knots=knots and knots * scale)
    assert (scaled.smoothing, scaled.edf) == pytest.approx((plain.smoothing * scale**3, plain.edf), 1e-6)


def test_the_choice_is_steady_yet_follows_the_signal(rng):
    x = np.arange(3000) / 20
    y = np.sin(np.where(x < 100, x, 4 * x)) + rng.normal(0, 0.2, 3000)
    results = Fit(**SPLINE, window=400, every=10).update({"x": x, "y": y})
    logs = np.log([result.smoothing for result in results])
    assert np.abs(np.diff(logs[40:200])).max() < 0.1
    assert logs[-1] == pytest.approx(np.log(fitted({"x": x[-400:], "y": y[-400:]}).smoothing), abs=0.4)
    assert logs[-1] < logs[190] - 3


def test_knots_stay_on_their_grid_as_the_window_slides(rng):
    t = 1.8e9 + np.arange(5000) / 100 + 0.003
    fit = Fit(model="spline", y="y", knots="500ms", window="10s", every=777)
    for result in fit.update({"t": t, "y": np.sin(t) + rng.normal(0, 0.01, 5000)}):
        assert np.all(np.array(result.breaks) % 0.5 == 0)
        assert len(result.breaks) <= 22
        assert (result.value, result.predict(result.t - 3)) == pytest.approx(
            np.sin([result.t, result.t - 3]), abs=0.02
        )


@pytest.mark.parametrize("options", KINDS, ids=str)
class TestEveryKind:
    def test_it_goes_straight_on_beyond_the_data(self, rng, options):
        result = fitted(scatter(rng, 30), **options)
        for end, away in zip(result.x_range, (-5, 5), strict=True):
            line = result.predict(end) + away * result.predict(end, derivative=1)
            assert (result.predict(end + away), result.predict(end + away, derivative=2)) == pytest.approx(
                (line, 0)
            )

    @pytest.mark.parametrize("slope", [0, 2])
    @pytest.mark.parametrize(
        "x",
        [
            [5, 0, 3, 3, 3, 9, 1, 12],
            [0, 2**-40, 1, 2, 2 + 2**-40, 3, 4, 5, 5 + 2**-40],
            [0, 1, 2, 3, 50_000, 50_001, 50_002],
            1.8e9 + np.arange(40) / 4,
        ],
        ids=["repeated", "nearly-repeated", "gap", "epoch"],
    )
    def test_awkward_x_gives_the_right_line(self, options, x, slope):
        x = np.array(x, float)
        result, at = (
            fitted({"x": x, "y": 3 + slope * (x - x.min())}, **options),
            np.linspace(x.min(), x.max(), 7),
        )
        assert result.status == "ok"
        np.testing.assert_allclose(result.predict(at), 3 + slope * (at - x.min()), 1e-7)

    def test_too_few_points_and_one_x(self, options):
        assert fitted({"x": 1, "y": 1}, **options).status == "warming_up"
        result = fitted({"x": 1, "y": [1, 2, 3, 4, 5]}, **options)
        assert (result.status, result.coef, result.value) == ("undetermined", None, 3)

    def test_a_spike_is_never_nan_and_leaves_no_trace(self, rng, options):
        data, fit = scatter(rng, 40), Fit(**SPLINE, **options, window=40)
        for spike in ({"x": 1e15, "y": 1e15}, {"x": -1e139, "y": 0.0}):
            fit.update(scatter(rng, 20))
            fit.update(spike)
            assert "nan" not in str(dict(fit.result())).lower()
        fit.update(data)
        wanted = fitted(data, **{**options, "smoothing": fit.result().smoothing})
        assert fit.result().coef == wanted.coef


def test_nearly_repeated_x_smooths_like_repeated_x(rng):
    x, y = np.repeat(np.arange(20.0), 3), rng.normal(size=60)
    tied, near = (fitted({"x": x + gap * np.tile([0, 1, 2], 20), "y": y}, smoothing=1) for gap in (0, 1e-13))
    np.testing.assert_allclose(
        near.intervals(x + 0.4).prediction, tied.intervals(x + 0.4).prediction, atol=1e-9
    )
    np.testing.assert_allclose(near.predict(x, derivative=2), tied.predict(x, derivative=2), atol=1e-9)


def test_two_y_give_a_path_in_the_plane():
    t = np.linspace(0, 6, 60)
    fit = Fit(model="spline", y=["east", "north"], smoothing=0)
    fit.update({"t": t, "east": np.cos(t), "north": np.sin(t)})
    assert np.hypot(*(result.predict(t[5:-5] + 0.05) for result in fit.results().values())) == pytest.approx(
        1, 1e-5
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"half_life": 9}, "use a window"),
        ({"ends": "not-a-knot", "smoothing": 1}, "ends: only a cubic through the samples"),
        ({"degree": 1, "smoothing": "auto"}, "only with knots"),
        ({"knots": [2, 1]}, "rising order"),
    ],
)
def test_what_makes_no_sense_is_refused(options, reason):
    with pytest.raises(ValueError, match=reason):
        Fit(**SPLINE, **options)


def test_through_the_daemon_and_a_restart(daemon, rng):
    live, data = (
        daemon({"f": {**SPLINE, "window": "50 messages"}, "g": {**SPLINE, "window": 30, "tumbling": True}}),
        scatter(rng, 30),
    )
    results, wanted = live.subscribe("fit/f/"), fitted(data)
    live.send("a", {name: column.tolist() for name, column in data.items()})
    published = results.next()
    assert (published["coef"], published["local"]) == (wanted.coef, wanted.local)
    assert (
        live.ask("predict", fit="f", x=[2, 99])["confidence"] == wanted.intervals([2, 99]).confidence.tolist()
    )
    assert (
        live.ask("predict", fit="f", x=[2], derivative=1)["y"] == wanted.predict([2], derivative=1).tolist()
    )
    live.stop()
    assert [result["coef"] for result in live.start().results()] == [wanted.coef] * 2


def test_the_imu_recipe(data_dir):
    options = tomllib.loads((Path(__file__).parents[2] / "config/imu.toml").read_text())["fit"]["tilt"]
    table, fit = pd.read_csv(data_dir / "imu.csv").head(2500), Fit(**options)
    fit.update(table)
    result, window = fit.result(), table.tail(fit.result().n)
    data = {
        "x": window[options["time"]].to_numpy(),
        "y": window[options["y"]].to_numpy(),
        "w": np.ones(result.n),
    }
    wanted, _, _ = dense_fit(data, np.array(result.breaks), 3, result.smoothing, data["x"])
    np.testing.assert_allclose(result.predict(data["x"]), wanted, atol=1e-9)
