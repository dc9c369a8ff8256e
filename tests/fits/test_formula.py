import numpy as np
import pytest
from scipy.optimize import curve_fit

from fitd import Fit

EPOCH = 1_700_000_000
X = np.linspace(0.1, 10, 80)
DECAY = {"formula": "a*exp(-b*x)", "start": {"a": 1, "b": 1}}


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def fitted(data, **options):
    fit = Fit(model="formula", y="y", **options)
    fit.update(data)
    return fit.result()


FAMILIES = [
    ("a*exp(-b*x) + c", lambda x, a, b, c: a * np.exp(-b * x) + c, [3, 0.4, 0.1], [1, 1, 0]),
    ("a*x/(b + x)", lambda x, a, b: a * x / (b + x), [5, 2], [1, 1]),
    ("a*x**b", lambda x, a, b: a * x**b, [2, 0.7], [1, 1]),
    ("a*log(x + b)", lambda x, a, b: a * np.log(x + b), [2, 0.05], [1, 3]),
    ("a/(1 + exp(b*(c - x)))", lambda x, a, b, c: a / (1 + np.exp(b * (c - x))), [4, 1.5, 6], [1, 1, 5]),
]


@pytest.mark.parametrize("option", [None, "weight", "sigma"])
@pytest.mark.parametrize(("formula", "function", "truth", "start"), FAMILIES)
def test_agrees_with_scipy(formula, function, truth, start, option, rng):
    sigma = rng.uniform(0.02, 0.1, len(X)) if option else np.ones(len(X))
    y = function(X, *truth) + rng.normal(0, sigma if option else 0.05, len(X))
    precise = {"method": "trf", "jac": "cs", "xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    coef, cov = curve_fit(function, X, y, truth, sigma, absolute_sigma=option == "sigma", **precise)
    data = {"x": X, "y": y, "weight": sigma**-2, "sigma": sigma}
    options = {option: option} if option else {}
    result = fitted(data, formula=formula, start=dict(zip("abc", start, strict=False)), **options)
    assert result.status == "ok"
    assert result.coef == pytest.approx(coef, rel=1e-6)
    assert np.array(result.cov) == pytest.approx(cov, rel=1e-6)
    assert result.predict(X) == pytest.approx(function(X, *coef), abs=1e-6)
    assert result.rate == pytest.approx(function(10 + 1e-20j, *coef).imag * 1e20, rel=1e-5)


def test_a_linear_formula_has_the_statistics_of_linear(rng):
    data = {"x": X, "u": rng.normal(size=80), "y": X + rng.normal(size=80), "w": rng.uniform(0, 2, 80)}
    data["w"][::9] = 0
    linear = Fit(model="linear", x=["x", "u"], y="y", weight="w")
    linear.update(data)
    wanted = linear.result()
    result = fitted(data, formula="b*x + c*u + a", start={"a": 0, "b": 0, "c": 0}, weight="w")
    for name in ("coef", "stderr", "residual_std", "r2", "n_eff", "rank", "loglik", "aic", "bic", "value"):
        assert result[name] == pytest.approx(wanted[name], rel=1e-7), name
    assert result.intervals([[1, 2]]).prediction == pytest.approx(wanted.intervals([[1, 2]]).prediction)


@pytest.mark.parametrize(("origin", "a"), [(EPOCH, 3), ("latest", 3 * np.exp(-2))])
def test_time_counts_from_the_origin(origin, a):
    data = {"t": EPOCH + np.arange(81) / 8, "y": 3 * np.exp(-np.arange(81) / 40)}
    result = fitted(data, formula="a*exp(-b*t)", start={"a": 1, "b": 0.1}, origin=origin)
    assert result.coef == pytest.approx([a, 0.2], rel=1e-9)
    assert result.predict(EPOCH + 5) == pytest.approx(3 / np.e)


def test_a_parameter_that_is_a_time_since_1970():
    t = np.arange(80) / 8
    data = {"t": EPOCH + t, "y": 2 * np.exp(-((t - 4.25) ** 2))}
    result = fitted(data, formula="a*exp(-(t - at)**2)", start={"a": 1, "at": EPOCH + 5})
    assert result.status == "ok"
    assert result.coef == pytest.approx([2, EPOCH + 4.25], rel=0, abs=1e-5)


def test_parameters_that_the_samples_do_not_fix(rng):
    data = {"x": X, "y": 6 * X + 1 + rng.normal(0, 0.1, 80)}
    result = fitted(data, formula="a*b*x + c", start={"a": 1, "b": 2, "c": 0})
    assert (result.status, result.rank) == ("undetermined", 2)
    assert [error is None for error in result.stderr] == [True, True, False]
    assert result.predict(2.0) == pytest.approx(13, abs=0.1)
    flat = fitted({"x": X, "y": 5}, formula="a*exp(-b*x) + c", start={"a": 1, "b": 1, "c": 0})
    assert flat.status == "undetermined"
    dead = fitted({"x": X, "y": 0}, **DECAY)
    assert (dead.status, dead.coef[0]) == ("undetermined", 0)


def test_a_failure_passes():
    fit = Fit(model="formula", formula="a*log(x) + b", start={"a": 1, "b": 0}, y="y", window=80)
    fit.update({"x": X - 1, "y": X})
    assert (fit.result().status, fit.result().coef) == ("failed", None)
    fit.update({"x": X, "y": 2 * np.log(X) + 1})
    assert fit.result().coef == pytest.approx([2, 1])


def test_a_spike_leaves_no_mark():
    fit, y = Fit(model="formula", y="y", window=80, **DECAY), 3 * np.exp(-0.2 * X)
    for place in (0, 40, 79):
        fit.update({"x": X, "y": np.where(np.arange(80) == place, 1e15, y)})
        assert "nan" not in str(dict(fit.result()))
        fit.update({"x": X, "y": y})
        assert fit.result().coef == pytest.approx([3, 0.2], rel=1e-9)


def test_follows_a_drift_out_of_reach_of_start_and_jumps_back():
    fit = Fit(model="formula", formula="a*sin(b*x)", start={"a": 1, "b": 1}, y="y", window=80)
    for b in (*np.arange(1, 3, 0.1), 1):
        fit.update({"x": X, "y": 2 * np.sin(b * X)})
        assert fit.result().coef == pytest.approx([2, b])


def test_intervals_cover_95_percent(rng):
    fit, hits = Fit(model="formula", y="y", window=80, **DECAY), []
    for _ in range(400):
        fit.update({"x": X, "y": 3 * np.exp(-0.5 * X) + rng.normal(0, 0.1, 80)})
        _, _, (low, high), (lowest, highest) = fit.result().intervals(2.0)
        hits.append([low < 3 / np.e < high, lowest < 3 / np.e + rng.normal(0, 0.1) < highest])
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"start": {"a": 1, "b": 1, "c": 1}}, "start: the formula has no 'c'"),
        ({"start": {"a": 1, "b": 1, "x": 1}}, "formula: reads no field"),
        ({"start": {}}, "start: "),
        ({"formula": "a*x^b"}, "formula: .*column 4"),
        ({"formula": "a*y + b"}, "formula: reads 'y'"),
        ({"formula": "a*x + b*u", "origin": 3}, "origin: "),
        ({"loss": "l1"}, "loss: "),
        ({"ridge": 1}, "ridge: needs a model that is linear"),
        ({"method": "tls"}, "method: needs a model that is linear"),
        ({"window": 1}, "can't fix 2 parameters"),
    ],
)
def test_refusals(options, fault):
    with pytest.raises(ValueError, match=fault):
        Fit(model="formula", y="y", **{**DECAY, **options})


@pytest.mark.parametrize("sigma", ["e", 0.2])
def test_prediction_intervals_with_sigma_are_those_of_the_linear_fit(sigma):
    data = {"x": [1, 2, 3, 4], "y": [1, 2.1, 2.9, 4], "e": [0.1, 0.2, 0.3, 0.4]}
    curve = Fit(model="formula", formula="a + b*x", start={"a": 0, "b": 1}, y="y", sigma=sigma, loss=2)
    line = Fit(model="linear", x="x", y="y", sigma=sigma)
    curve.update(data)
    line.update(data)
    assert curve.result().intervals([5]).prediction == pytest.approx(line.result().intervals([5]).prediction)
