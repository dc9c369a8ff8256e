"""Stated uncertainty against simulation, statsmodels and the formulas for forgetting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fitd import Fit

TRIALS, ROWS, NOISE = 3000, 60, 0.05  # the share covered then has a standard error of 0.4%
WINDOWS = {
    "all": {},
    "last-12": {"window": 12},
    "last-2s": {"window": "2s"},
    "last-2-messages": {"window": "2 messages"},
    "each-25": {"window": 25, "tumbling": True},
    "each-3s": {"window": "3s", "tumbling": True},
    "each-2-messages": {"window": "2 messages", "tumbling": True},
    "half-life-4": {"half_life": 4},
    "half-life-1s": {"half_life": "1s"},
}
windows = pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
noises = pytest.mark.parametrize(
    "noise", [{}, {"weight": "w"}, {"sigma": "s"}], ids=["even", "weight", "sigma"]
)


def simulate(options, **columns):
    """The result of each trial, which is a row of each column and a key of one fit."""
    fit = Fit(**options, by="trial")
    columns["trial"], columns["t"] = np.mgrid[:TRIALS, :ROWS]
    columns["t"] = columns["t"] / 8
    for start in range(0, ROWS, 10):
        fit.update({name: column[:, start : start + 10].ravel() for name, column in columns.items()})
    results = list(fit.results().values())
    assert [result.status for result in results] == ["ok"] * TRIALS
    return results


def deviations(rng, noise):
    """The last row's is always NOISE, as is that of the new sample which a prediction interval is for."""
    s = NOISE * (rng.uniform(0.5, 2, (TRIALS, ROWS)) if noise else np.ones((TRIALS, ROWS)))
    s[:, [47, 49, -1]] = NOISE  # the newest rows of the windows above
    return {"s": s, "w": (NOISE / s) ** 2}


def quantiles(freedoms):
    return stats.t.ppf(0.975, [np.inf if dof is None else dof for dof in freedoms])[:, None]


def assert_covers(hits):
    shares = np.mean(hits, axis=0)
    assert np.all((shares >= 0.93) & (shares <= 0.97)), shares


@windows
@noises
def test_regression_intervals_cover(window, noise):
    rng, coef = np.random.default_rng(1), [1.0, -2.0, 0.5]
    x, spread = rng.uniform(-1, 3, (TRIALS, ROWS)), deviations(rng, noise)
    y = np.polyval(coef[::-1], x) + rng.normal(0, spread["s"])
    options = {"model": "polynomial", "degree": 2, "x": "x", "y": "y", **window, **noise}
    results = simulate(options, x=x, y=y, **spread)
    misses = np.abs([np.subtract(result.coef, coef) / result.stderr for result in results])
    assert_covers(misses <= quantiles(result.local["dof"] for result in results))
    at = np.array([1.0, 4.0])
    intervals, truth = [result.intervals(at) for result in results], np.polyval(coef[::-1], at)
    for name, target in (("confidence", truth), ("prediction", truth + rng.normal(0, NOISE, (TRIALS, 2)))):
        bounds = np.array([getattr(each, name) for each in intervals])
        assert_covers((bounds[..., 0] <= target) & (target <= bounds[..., 1]))


@windows
@noises
def test_a_lines_cov_covers(window, noise):
    rng, angle, d = np.random.default_rng(2), 0.7, 4.0
    along, spread = rng.uniform(1, 6, (TRIALS, ROWS)), deviations(rng, noise)
    x = d * np.cos(angle) - along * np.sin(angle) + rng.normal(0, spread["s"])
    y = d * np.sin(angle) + along * np.cos(angle) + rng.normal(0, spread["s"])
    results = simulate({"model": "line", "points": ["x", "y"], **window, **noise}, x=x, y=y, **spread)
    # The offset midway along the line depends on the covariance of angle and d too.
    views = np.array([[1, 0], [0, 1], [-3.5, 1]])
    errors = np.array([[result.angle - angle, result.d - d] for result in results]) @ views.T
    variances = np.einsum("vi,nij,vj->nv", views, [result.cov for result in results], views)
    assert_covers(np.abs(errors) <= quantiles(result.dof for result in results) * np.sqrt(variances))


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    a, b, w = rng.normal(2, 1, 300), rng.normal(-1, 3, 300), rng.uniform(0.2, 5, 300)
    y = 1 + 2 * a - b + rng.normal(0, w**-0.5)
    return {"t": np.cumsum(rng.uniform(0.05, 0.2, 300)), "a": a, "b": b, "y": y, "w": w, "s": w**-0.5}


def design(data, intercept=True):
    return np.column_stack([np.ones(300)] * intercept + [data["a"], data["b"]])


def fitted(data, **options):
    fit = Fit(**{"model": "linear", "x": ["a", "b"], "y": "y", **options})
    fit.update(data)
    return fit.result()


@pytest.mark.parametrize("count", [10, 150, 300])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_statistics_are_those_of_statsmodels(data, count, weighted, intercept):
    models = pytest.importorskip("statsmodels.regression.linear_model")
    result = fitted(data, window=count, intercept=intercept, **({"weight": "w"} if weighted else {}))
    terms, y = design(data, intercept)[-count:], data["y"][-count:]
    peer = (models.WLS(y, terms, data["w"][-count:]) if weighted else models.OLS(y, terms)).fit()
    expected = {
        "coef": peer.params,
        "stderr": peer.bse,
        "cov": peer.cov_params(),
        "residual_std": np.sqrt(peer.scale),
        "r2": peer.rsquared,
        "loglik": peer.llf,
        "aic": peer.aic,
        "bic": peer.bic,
        "n_eff": count,
        "rank": 2 + intercept,
    }
    for name, value in expected.items():
        assert_allclose(result[name], value, rtol=1e-10, err_msg=name)
    found, wanted = result.intervals(terms[:4, -2:], 0.9), peer.get_prediction(terms[:4], weights=1.0)
    assert_allclose(found.confidence, wanted.conf_int(alpha=0.1), rtol=1e-8)
    assert_allclose(found.prediction, wanted.conf_int(obs=True, alpha=0.1), rtol=1e-8)


def test_known_sigma_is_not_rescaled(data):
    terms, result = design(data), fitted(data, sigma="s")
    assert_allclose(result.cov, np.linalg.inv(terms.T * data["w"] @ terms), rtol=1e-11)
    assert_allclose(result.loglik, stats.norm.logpdf(data["y"], terms @ result.coef, data["s"]).sum())
    assert_allclose(fitted(data, sigma=3.0).cov, 9 * np.linalg.inv(terms.T @ terms), rtol=1e-11)


def test_rows_of_no_weight_give_no_freedom(data):
    data["w"][::3] = 0
    result, without = (
        fitted(data, weight="w"),
        fitted({k: v[data["w"] > 0] for k, v in data.items()}, weight="w"),
    )
    assert (result.n, without.n) == (300, 200)
    for name in ("coef", "cov", "residual_std", "n_eff", "aic"):
        assert_allclose(result[name], without[name], rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("degree", [1, 2, 5, 9])
def test_condition_of_a_polynomial(data, degree):
    terms = np.vander(data["a"] - data["a"].mean(), degree + 1)
    result = fitted(data, model="polynomial", x="a", degree=degree)
    assert result.condition == pytest.approx(np.linalg.cond(terms / np.linalg.norm(terms, axis=0)), rel=2e-3)


@pytest.mark.parametrize("apart", [1, 1e-4, 1e-9])
def test_condition_of_inputs_that_are_nearly_alike(data, apart):
    data["b"] = 1000 * (data["a"] + apart * data["b"])
    terms = design(data) - [0, data["a"].mean(), data["b"].mean()]
    expected = np.linalg.cond(terms / np.linalg.norm(terms, axis=0))
    assert fitted(data).condition == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("option", [{"forgetting": 0.95}, {"half_life": 7.5}, {"half_life": "2s"}], ids=str)
def test_the_formulas_under_forgetting(data, option, intercept):
    ages, terms, w, y = np.arange(300)[::-1], design(data, intercept), data["w"], data["y"]
    f = {0.95: 0.95**ages, 7.5: 2 ** (-ages / 7.5), "2s": 2 ** ((data["t"] - data["t"][-1]) / 2)}[
        next(iter(option.values()))
    ]
    inverse, h = np.linalg.inv(terms.T * (f * w) @ terms), terms.T * (f * f * w) @ terms
    coef = inverse @ (terms.T @ (f * w * y))
    variance = (f * w) @ (y - terms @ coef) ** 2 / (f.sum() - np.trace(inverse @ h))
    result = fitted(data, weight="w", intercept=intercept, **option)
    assert_allclose(result.coef, coef, rtol=1e-11)
    assert_allclose(result.n_eff, f.sum() ** 2 / (f @ f), rtol=1e-12)
    assert_allclose(result.residual_std**2, variance, rtol=1e-11)
    assert_allclose(result.cov, variance * inverse @ h @ inverse, rtol=1e-10)
