"""Regressions under other losses than squares, against scipy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog

from fitd import Fit
from fitd.numerics import m_estimates
from fitd.options import OptionError

LOSSES = ["l1", 1.5, 3, "max", "huber", "tukey"]
NORMS = {"huber": sm.robust.norms.HuberT(), "tukey": sm.robust.norms.TukeyBiweight()}
EPOCH = 1_700_000_000

each_loss = pytest.mark.parametrize("loss", LOSSES)
huber_and_tukey = pytest.mark.parametrize("loss", NORMS)


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def fitted(loss, data, **options):
    fit = Fit(**{"model": "polynomial", "x": "x", "y": "y", "loss": loss, **options})
    fit.update(data)
    return fit.result()


def parabola(rng, count=200):
    x = rng.uniform(-3, 5, count)
    return {"x": x, "y": 20 + 3 * x + 0.5 * x**2 + 0.1 * rng.standard_t(3, count)}


def powers(x, degree):
    return np.vander(x, degree + 1, increasing=True)


def by_linprog(loss, terms, y):
    """The coefficients, and the least norm."""
    n, k = terms.shape
    slack = np.eye(n) if loss == "l1" else np.ones((n, 1))
    costs = [0] * k + [1] * slack.shape[1]
    found = linprog(costs, np.block([[terms, -slack], [-terms, -slack]]), np.r_[y, -y], bounds=(None, None))
    return found.x[:k], found.fun


@pytest.mark.parametrize(
    ("loss", "x", "y", "coef"),
    [
        ("l1", range(5), [1, 3, 50, 7, 9], [1, 2]),
        ("max", range(3), [0, 1, 4], [-0.5, 2]),
        ("tukey", range(6), [4] * 6, [4, 0]),
    ],
)
def test_small_cases(loss, x, y, coef):
    assert fitted(loss, {"x": x, "y": y}, window=9).coef == pytest.approx(coef, abs=1e-13)


@pytest.mark.parametrize("loss", ["l1", "max"])
@pytest.mark.parametrize("degree", [0, 1, 2, 5])
def test_vertices_agree_with_linprog(loss, degree, rng):
    data = parabola(rng, 151)
    coef, _ = by_linprog(loss, powers(data["x"], degree), data["y"])
    assert fitted(loss, data, degree=degree).coef == pytest.approx(coef, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize(("loss", "order"), [("l1", 1), ("max", np.inf)])
def test_ties_reach_the_least_norm(loss, order, rng):
    for count in rng.integers(12, 80, 25):
        x, y = rng.permutation(count) % 6.0, rng.integers(0, 3, count) * 1.0
        result = fitted(loss, {"x": x, "y": y}, degree=2)
        least = by_linprog(loss, powers(x, 2), y)[1]
        assert np.linalg.norm(y - result.predict(x), order) == pytest.approx(least, rel=1e-10)


@pytest.mark.parametrize("p", [1.001, 1.1, 1.5, 2.5, 10, 300])
def test_no_nearby_fit_has_a_smaller_p_norm(p, rng):
    data = parabola(rng)
    terms, coef = powers(data["x"], 2), np.array(fitted(p, data, degree=2).coef)
    nearby = coef + rng.normal(size=(300, 3)) * np.logspace(-7, -2, 300)[:, None]
    least = np.linalg.norm(data["y"] - terms @ coef, p)
    assert np.linalg.norm(data["y"] - nearby @ terms.T, p, axis=1).min() >= least * (1 - 1e-12)


def test_a_huge_p_is_the_max_norm(rng):
    data = parabola(rng)
    assert fitted(1e30, data, degree=2).coef == pytest.approx(fitted("max", data, degree=2).coef, abs=1e-6)


@huber_and_tukey
@pytest.mark.parametrize("count", [31, 400])
def test_agrees_with_statsmodels(loss, count, rng):
    data = parabola(rng, count)
    data["y"][::15] += 3
    theirs = sm.RLM(data["y"], powers(data["x"], 2), NORMS[loss]).fit(conv="coefs", tol=1e-12, maxiter=500)
    ours = fitted(loss, data, degree=2)
    assert ours.coef == pytest.approx(theirs.params, rel=1e-7)
    assert ours.residual_std == pytest.approx(theirs.scale, rel=1e-6)
    assert np.array(ours.cov) == pytest.approx(theirs.bcov_scaled, rel=1e-5)


@each_loss
def test_the_fields_are_those_of_least_squares(loss, rng):
    data = parabola(rng)
    result, plain = fitted(loss, data, degree=2), fitted(2, data, degree=2)
    assert list(result) == list(plain)
    assert [result[name] for name in ("n", "n_eff", "rank", "x_range")] == [200, 200, 3, plain.x_range]
    assert [result.loglik, result.aic, result.bic] == [None] * 3
    assert result.predict(data["x"]) == pytest.approx(powers(data["x"], 2) @ result.coef)
    assert result.r2 == pytest.approx(
        1 - np.mean((data["y"] - result.predict(data["x"])) ** 2) / data["y"].var()
    )
    if loss == "max":
        assert [*result.stderr, result.cov, result.residual_std, result.intervals(0).stderr] == [None] * 6
    else:
        assert result.intervals(0).stderr == pytest.approx(result.stderr[0])


@each_loss
def test_weights_scale_the_residuals(loss, rng):
    data, w = parabola(rng), rng.uniform(0.1, 10, 200)
    w[::10], data["y"][::10] = 0, 1e9
    root = np.sqrt(w[w > 0])
    scaled = {"one": root, "x": root * data["x"][w > 0], "y": root * data["y"][w > 0]}
    expected = fitted(loss, scaled, model="linear", x=["one", "x"], intercept=False)
    result = fitted(loss, {**data, "w": w}, weight="w")
    assert result.coef == pytest.approx(expected.coef, rel=1e-6)
    assert loss == "max" or result.stderr == pytest.approx(expected.stderr, rel=1e-4)


@each_loss
def test_epoch_time_loses_nothing(loss, rng):
    x = np.arange(-199, 1) / 8
    y = 20 + 3 * x + 0.5 * x**2 + rng.normal(0, 0.1, 200)
    result = fitted(loss, {"t": EPOCH + x, "y": y}, x="t", degree=2)
    assert result.coef == pytest.approx(fitted(loss, {"x": x, "y": y}, degree=2).coef, rel=1e-11)


@each_loss
def test_collinear_inputs_are_undetermined(loss, rng):
    data = parabola(rng)
    result = fitted(loss, {**data, "u": 2 * data["x"]}, model="linear", x=["x", "u"])
    constant, slope = fitted(loss, data).coef
    assert (result.status, result.rank, result.stderr[1:]) == ("undetermined", 2, [None, None])
    assert result.coef == pytest.approx([constant, slope / 5, 2 * slope / 5], rel=1e-6)


@each_loss
def test_windows_that_fix_nothing(loss):
    data = {"x": [0, 0, 0, 0], "y": [1, 2, 3, 5], "w": [0, 0, 0, 0]}
    for options in ({}, {"weight": "w"}, {"model": "linear", "intercept": False}):
        assert fitted(loss, data, **options).status == "undetermined"


@each_loss
def test_the_past_leaves_no_mark(loss, rng):
    data, fit = parabola(rng), Fit(model="polynomial", x="x", y="y", loss=loss, window=200)
    for _ in range(3):
        fit.update({"x": rng.normal(size=77), "y": rng.normal(0, 1e6, 77)})
        fit.result()
    fit.update(data)
    assert {**fit.result(), "run": 0, "seq": 0, "t": 0} == {**fitted(loss, data), "run": 0, "seq": 0, "t": 0}


@each_loss
def test_noise_free_data(loss, rng):
    for x in (np.arange(50.0), rng.uniform(-3, 5, 300), np.r_[np.zeros(40), 1:20]):
        for coef in ([0, 0, 0], [4, 0, 0], [0, 2, 0], [0.1, -0.7, 0.3]):
            result = fitted(loss, {"x": x, "y": powers(x, 2) @ coef}, degree=2)
            assert result.ok
            assert result.coef == pytest.approx(coef, abs=1e-11)


@pytest.mark.parametrize("loss", ["l1", "huber", "tukey"])
@pytest.mark.parametrize("coef", [[4, 0], [1, 2]])
@pytest.mark.parametrize("outlier", [500, 1e15])
def test_outliers_in_noise_free_data(loss, coef, outlier):
    x = np.arange(60.0)
    y = np.where(x % 7 == 3, outlier, powers(x, 1) @ coef)
    assert fitted(loss, {"x": x, "y": y}).coef == pytest.approx(coef, abs=1e-11)


@huber_and_tukey
@pytest.mark.parametrize(("level", "quantum"), [(0.3, 1), (20.02, 0.1), (1002, 16)])
def test_quantised_readings_all_count(loss, level, quantum, rng):
    y = quantum * np.round(level / quantum + rng.normal(0, 0.3, 500))
    spoiled = np.r_[y, 1e15, level + 37.3 * quantum]
    result = fitted(loss, {"x": np.arange(502), "y": spoiled}, degree=0)
    assert result.coef[0] == pytest.approx(y.mean(), abs=0.03 * quantum)
    assert result.stderr[0] == pytest.approx(y.std() / np.sqrt(500), rel=0.2)


@huber_and_tukey
@pytest.mark.parametrize("degree", [1, 3, 8])
def test_a_curve_does_not_settle_on_the_commonest_level(loss, degree, rng):
    for _ in range(20):
        data = {"x": np.arange(200), "y": np.round(rng.normal(0.3, 0.35, 200))}
        assert fitted(loss, data, degree=degree).predict(data["x"]).mean() == pytest.approx(
            data["y"].mean(), abs=0.08
        )


@each_loss
def test_another_basis_gives_the_same_curve(loss, rng):
    data = parabola(rng)
    result = fitted(loss, data, degree=2, basis="chebyshev")
    assert np.polynomial.chebyshev.cheb2poly(result.coef) == pytest.approx(fitted(loss, data, degree=2).coef)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("outlier", [30, 1e15])
def test_tukey_survives_30_percent_at_one_end(column, outlier, rng):
    for _ in range(10):
        data = parabola(rng)
        data[column][np.argsort(data["x"])[-60:]] -= outlier
        result = fitted("tukey", data, degree=2)
        assert result.ok
        assert np.abs((np.array(result.coef) - [20, 3, 0.5]) / result.stderr).max() < 7
        assert max(result.stderr) < 0.1


@pytest.mark.parametrize("loss", ["l1", "huber", "tukey"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_real_step_is_followed(loss, noise, rng):
    y = np.repeat([10, 50], 80) + rng.normal(0, noise, 160)
    fit = Fit(model="polynomial", degree=0, x="x", y="y", loss=loss, window=40)
    trace = fit.trace({"x": np.arange(160), "y": y})
    assert trace.ok[1:].all()
    assert trace.value[20:88] == pytest.approx(10, abs=0.2)
    assert trace.value[112:] == pytest.approx(50, abs=0.2)


@pytest.mark.parametrize("loss", ["l1", 1.5, 3, "huber", "tukey"])
@pytest.mark.parametrize("known", [False, True])
def test_intervals_cover_95_percent(loss, known, rng):
    windows, count = 300 if isinstance(loss, str) else 150, 100
    x, sigma = rng.uniform(-1, 1, windows * count), rng.uniform(0.5, 2, windows * count)
    noise = rng.normal(size=len(x)) if known or loss == 3 else rng.standard_t(4, len(x))
    options = {"sigma": "sigma"} if known else {"weight": "w"}
    fit = Fit(model="polynomial", x="x", y="y", loss=loss, window=count, tumbling=True, **options)
    results = fit.update({"x": x, "y": 1 + 2 * x + sigma * noise, "sigma": sigma, "w": 7 / sigma**2})
    low, high = np.array([result.intervals([-0.6, 0.6]).confidence for result in results]).T
    truth = np.array([[-0.2], [2.2]])
    assert len(results) == windows
    assert 0.91 < np.mean((low < truth) & (truth < high)) < 0.985


@each_loss
def test_a_long_window(loss, rng):
    x = rng.uniform(-3, 5, 100_000)
    result = fitted(loss, {"x": x, "y": 20 + 3 * x + rng.uniform(-0.1, 0.1, len(x))})
    assert result.coef == pytest.approx([20, 3], abs=2e-3)


def test_a_fit_that_does_not_converge_fails_and_recovers(rng, monkeypatch):
    fit = Fit(model="polynomial", x="x", y="y", loss="huber", window=200)
    with monkeypatch.context() as patch:
        patch.setattr(m_estimates, "_MOST_STEPS", 1)
        result = fit.update(parabola(rng)) or fit.result()
    assert (result.status, result.ok, result.coef) == ("failed", False, None)
    fit.update(parabola(rng))
    assert fit.result().ok


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"loss": "hubr"}, "did you mean huber"),
        ({"loss": 0.5}, "at least 1"),
        ({"loss": True}, "at least 1"),
        ({"loss": "l1", "half_life": 10}, "use a window"),
    ],
)
def test_refusals(options, complaint):
    with pytest.raises(OptionError, match=complaint):
        Fit(model="polynomial", y="y", **options)
